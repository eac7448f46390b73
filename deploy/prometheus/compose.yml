global: {scrape_interval: 15s, evaluation_interval: 15s}
rule_files: [rules.yml]
scrape_configs:
  - job_name: flinch
    authorization: {credentials_file: /run/secrets/metrics-token}
    static_configs: [{targets: ["gateway:8000"]}]
