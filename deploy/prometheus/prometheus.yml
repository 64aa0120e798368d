global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: streamsed
    authorization:
      credentials_file: /run/secrets/read_token
    static_configs:
      - targets: ["streamsed:8765"]
