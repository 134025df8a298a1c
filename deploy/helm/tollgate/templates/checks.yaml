{{- /* Values that would render, and then be wrong or unsafe. */ -}}
{{- with .Values.redis }}
{{- $_ := required "set redis.url or redis.urlSecret: without Redis, each replica would have limits of its own" (or .url .urlSecret) }}
{{- if and .url .urlSecret }}{{ fail "set redis.url or redis.urlSecret, not both" }}{{ end }}
{{- if and .url (not (regexMatch "^(?i)(rediss?|unix)://" .url)) }}{{ fail "redis.url must start with redis:// or rediss://" }}{{ end }}
{{- if regexMatch "://[^@]*:.*@|[?&]password=" .url }}
{{- fail "redis.url holds a password, which would show in the pod's arguments; use redis.passwordSecret or redis.urlSecret" }}
{{- end }}
{{- end }}

{{- with .Values.database }}
{{- if and .url .urlSecret }}{{ fail "set database.url or database.urlSecret, not both" }}{{ end }}
{{- $hasDatabase := or .url .urlSecret }}
{{- if and $.Values.admin.tokenSecret (not $hasDatabase) }}
{{- fail "admin.tokenSecret needs a database for the accounts: set database.url to postgres://USER@HOST/DATABASE, and database.passwordSecret" }}
{{- end }}
{{- $hasPostgresSecret := or .passwordSecret .caSecret .clientCertSecret }}
{{- if regexMatch "^(?i)sqlite:" .url }}
{{- if gt (int $.Values.replicas) 1 }}
{{- fail "pods cannot share a SQLite file: set replicas to 1, or database.url to postgres://USER@HOST/DATABASE" }}
{{- end }}
{{- if not .volumeClaim }}
{{- fail "a SQLite file would be lost with its pod: set database.volumeClaim to a PersistentVolumeClaim, or database.url to postgres://USER@HOST/DATABASE" }}
{{- end }}
{{- $path := regexReplaceAll "^(?i)sqlite:(//)?" .url "" | clean }}
{{- if not (hasPrefix "/var/lib/tollgate/" $path) }}
{{- fail "the SQLite file must be on the volume: set database.url to sqlite:/var/lib/tollgate/tollgate.db" }}
{{- end }}
{{- if $hasPostgresSecret }}{{ fail "SQLite takes no password or certificate: remove the Secrets under database" }}{{ end }}
{{- else }}
{{- if and .url (not (regexMatch "^(?i)postgres(ql)?://" .url)) }}{{ fail "database.url must start with postgres:// or sqlite:" }}{{ end }}
{{- if regexMatch "://[^@]*:.*@|[?&](ssl)?password=" .url }}
{{- fail "database.url holds a password, which would show in the pod's arguments; use database.passwordSecret or database.urlSecret" }}
{{- end }}
{{- if .volumeClaim }}{{ fail "database.volumeClaim is for SQLite: remove it, or set database.url to sqlite:/var/lib/tollgate/tollgate.db" }}{{ end }}
{{- if and $hasPostgresSecret (not $hasDatabase) }}{{ fail "the Secrets under database need database.url or database.urlSecret" }}{{ end }}
{{- if and .caSecret (regexMatch "[?&]sslmode=(disable|allow|prefer)" .url) }}
{{- fail "the sslmode in database.url checks no certificate, so database.caSecret would do nothing; take sslmode out" }}
{{- end }}
{{- end }}
{{- end }}

{{- with .Values.webhook }}
{{- if and .url .urlSecret }}{{ fail "set webhook.url or webhook.urlSecret, not both" }}{{ end }}
{{- if and .url (not (regexMatch "^(?i)https?://" .url)) }}{{ fail "webhook.url must start with https:// or http://" }}{{ end }}
{{- if regexMatch "[@?]" .url }}
{{- fail "webhook.url may hold a password or a token, which would show in the pod's arguments; use webhook.urlSecret" }}
{{- end }}
{{- if or .url .urlSecret }}
{{- if not .signingSecret }}{{ fail "webhooks are signed: set webhook.signingSecret" }}{{ end }}
{{- if not (or $.Values.database.url $.Values.database.urlSecret) }}{{ fail "webhooks need a database: set database.url" }}{{ end }}
{{- else if .signingSecret }}
{{- fail "webhook.signingSecret needs webhook.url or webhook.urlSecret" }}
{{- end }}
{{- end }}

{{- if regexMatch "[:@][^/]*$" .Values.image.repository }}
{{- fail "image.repository holds a tag or a digest; put that in image.tag" }}
{{- end }}

{{- if and .Values.grpc.clientCASecret (not .Values.grpc.tlsSecret) }}
{{- fail "grpc.clientCASecret needs grpc.tlsSecret too" }}
{{- end }}

{{- $own := dict "rules" "rules" "redis-url" "redis.url" "redis-mode" "redis.mode" "database-url" "database.url" "database-password-file" "database.passwordSecret" "admin-token" "admin.tokenSecret" "admin-read-token" "admin.readTokenSecret" "webhook-url" "webhook.url" "webhook-secret" "webhook.signingSecret" }}
{{- range $flag, $_ := .Values.settings }}
{{- if not (regexMatch "^[a-z]+(-[a-z]+)*$" $flag) }}{{ fail (printf "settings.%s: spell it as docs/settings.md does, such as shadow-mode" $flag) }}{{ end }}
{{- if hasKey $own $flag }}{{ fail (printf "settings.%s: set %s instead" $flag (get $own $flag)) }}{{ end }}
{{- if or (hasSuffix "-addr" $flag) (eq $flag "metrics-path") }}{{ fail (printf "settings.%s: the chart's listeners are fixed" $flag) }}{{ end }}
{{- end }}
