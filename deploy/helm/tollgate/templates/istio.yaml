{{- /* The files are those of envoy/istio/, with this release's values put in. */ -}}
{{- $name := include "tollgate.name" . }}
{{- $istio := .Values.istio }}
{{- range $kind, $proxy := include "tollgate.proxies" . | fromYaml }}
{{- $filter := $.Files.Get (printf "files/%s.yaml" $kind)
  | replace "tollgate.tollgate.svc.cluster.local" (printf "%s.%s.svc.%s" $name $.Release.Namespace $istio.clusterDomain)
  | replace "domain: api" (printf "domain: %s" (quote $istio.domain))
  | replace "failure_mode_deny: true" (printf "failure_mode_deny: %t" $istio.failClosed)
  | replace "header: x-tokens-used" (printf "header: %s" (quote $istio.cost.header))
  | replace "descriptor_value: tokens" (printf "descriptor_value: %s" (quote $istio.cost.scope))
  | replace "local trusted_hops = 0" (printf "local trusted_hops = %d" (int $istio.sidecar.trustedHops))
  | fromYaml }}
{{- $_ := set $filter.metadata "name" (printf "%s-%s" $name $kind) }}
{{- $_ = set $filter.metadata "namespace" $proxy.namespace }}
{{- $_ = set $filter.metadata "labels" (include "tollgate.labels" $ | fromYaml) }}
{{- $_ = set $filter.spec.workloadSelector "labels" $proxy.labels }}
---
{{ toYaml $filter }}
{{- end }}
