{{- /* Values that would render, and then be wrong or unsafe. */ -}}
{{- with .Values.redis }}
{{- $_ := required "set redis.url or redis.urlSecret: without Redis, each replica would have limits and accounts of its own" (or .url .urlSecret) }}
{{- if and .url .urlSecret }}{{ fail "set redis.url or redis.urlSecret, not both" }}{{ end }}
{{- if and .url (not (regexMatch "^(?i)(rediss?|unix)://" .url)) }}{{ fail "redis.url must start with redis:// or rediss://" }}{{ end }}
{{- if regexMatch "://[^@]*:.*@|[?&]password=" .url }}
{{- fail "redis.url holds a password, which would show in the pod's arguments; use redis.passwordSecret or redis.urlSecret" }}
{{- end }}
{{- end }}

{{- if regexMatch "[:@][^/]*$" .Values.image.repository }}
{{- fail "image.repository holds a tag or a digest; put that in image.tag" }}
{{- end }}

{{- if and .Values.grpc.clientCASecret (not .Values.grpc.tlsSecret) }}
{{- fail "grpc.clientCASecret needs grpc.tlsSecret too" }}
{{- end }}

{{- $own := dict "rules" "rules" "redis-url" "redis.url" "redis-mode" "redis.mode" "admin-token" "admin.tokenSecret" "admin-read-token" "admin.readTokenSecret" }}
{{- range $flag, $_ := .Values.settings }}
{{- if not (regexMatch "^[a-z]+(-[a-z]+)*$" $flag) }}{{ fail (printf "settings.%s: spell it as docs/settings.md does, such as shadow-mode" $flag) }}{{ end }}
{{- if hasKey $own $flag }}{{ fail (printf "settings.%s: set %s instead" $flag (get $own $flag)) }}{{ end }}
{{- if or (hasSuffix "-addr" $flag) (eq $flag "metrics-path") }}{{ fail (printf "settings.%s: the chart's listeners are fixed" $flag) }}{{ end }}
{{- end }}
