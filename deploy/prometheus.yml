# For a Prometheus on Compose's network. Elsewhere, list the web servers under `static_configs`.
global:
  scrape_interval: 10s
  evaluation_interval: 10s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: seckill
    dns_sd_configs: [{names: [web], type: A, port: 8000}]
