# Scrapes `PORT=9464 node examples/dist/prometheus.js`.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: leasehold-example
    static_configs:
      - targets: ['127.0.0.1:9464']
