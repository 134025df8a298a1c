apiVersion: 1
providers:
  - name: tollgate
    type: file
    options: {path: /etc/grafana/dashboards}
