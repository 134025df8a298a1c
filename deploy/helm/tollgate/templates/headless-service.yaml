{{- /* Its name resolves to each ready pod, so an Envoy outside a mesh can spread its calls over all of them. */ -}}
{{- $name := printf "%s-headless" (include "tollgate.name" . | trunc 54 | trimSuffix "-") -}}
apiVersion: v1
kind: Service
metadata:
  {{- set (include "tollgate.metadata" . | fromYaml) "name" $name | toYaml | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "tollgate.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 8081, targetPort: grpc, appProtocol: grpc}
