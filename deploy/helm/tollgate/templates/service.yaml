apiVersion: v1
kind: Service
metadata:
  {{- include "tollgate.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "tollgate.selector" . | nindent 4 }}
  # Istio takes a port's protocol from its appProtocol, or else from its name.
  ports:
    - {name: grpc, port: 8081, targetPort: grpc, appProtocol: grpc}
    - {name: http, port: 8080, targetPort: http, appProtocol: http}
    - {name: http-metrics, port: 9090, targetPort: metrics, appProtocol: http}
    {{- if .Values.admin.tokenSecret }}
    - {name: http-admin, port: 8090, targetPort: admin, appProtocol: http}
    {{- end }}
