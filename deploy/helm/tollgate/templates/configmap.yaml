{{- if not .Values.rulesConfigMap -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tollgate.metadata" . | nindent 2 }}
data:
  rules.yaml: {{ required "set rules or rulesConfigMap" .Values.rules | toJson }}
{{- end }}
