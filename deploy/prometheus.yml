# Add these to Prometheus's own prometheus.yml. docs/running.md has the steps.
rule_files:
  - /etc/prometheus/prometheus-alerts.yml

scrape_configs:
  - job_name: mailflock
    # If posting needs a token, so does /metrics. Otherwise leave these two lines out.
    authorization:
      credentials_file: /etc/prometheus/mailflock.token
    static_configs:
      - targets: ["127.0.0.1:8425"]
