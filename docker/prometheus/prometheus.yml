global:
  scrape_interval: 10s
  scrape_timeout: 9s # A server takes about 4 s to find that its database is frozen.
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: earmark
    static_configs:
      # Each name must be in EARMARK_ALLOWED_HOSTS, or its scrapes get 400.
      - targets: ["earmark-1:8765", "earmark-2:8765"]
