global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: flinch
    # For a gateway that has keys or FLINCH_METRICS_TOKEN, put that token in a file and name it here:
    # authorization: {credentials_file: /etc/prometheus/flinch-metrics-token}
    static_configs:
      - targets: ["127.0.0.1:8000"] # each replica, never a load balancer
