global:
  scrape_interval: 5s
  evaluation_interval: 5s
rule_files:
  - rules/*.yml
alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]
scrape_configs:
  - job_name: tlsync
    static_configs:
      - targets: ["tlsync:19638"]
