# Add these to Prometheus's own prometheus.yml. docs/running.md has the steps.
rule_files:
  - /etc/prometheus/prometheus-alerts.yml

scrape_configs:
  - job_name: mailflock
    # If the service has tokens, /metrics needs one. Leave these two lines out if it has none.
    authorization:
      credentials_file: /etc/prometheus/mailflock.token
    static_configs:
      - targets: ["127.0.0.1:8425"]
