# The demo's Prometheus, in docker-compose.yml.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: tollgate
    static_configs:
      - targets: ["tollgate-1:8080", "tollgate-2:8080"]

  - job_name: envoy
    metrics_path: /stats/prometheus
    static_configs:
      - targets: ["envoy:9902"]
