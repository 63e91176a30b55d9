rule_files: [rules.yaml]

scrape_configs:
  - job_name: tracegrade
    scrape_interval: 30s
    # With tokens set, give the read token:
    # authorization: {credentials_file: /etc/prometheus/tracegrade-token}
    static_configs:
      - targets: ["127.0.0.1:4318"] # every process, whatever its roles
