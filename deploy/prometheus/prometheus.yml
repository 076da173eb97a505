# For compose.yaml. The alerts and dashboards go by these job names.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # Docker's DNS answers a service's name with every one of its containers.
  - job_name: wikiparq-worker
    dns_sd_configs: [{names: [worker], type: A, port: 9100, refresh_interval: 5s}]

  # A container of `compose run` answers to this name only with --use-aliases.
  - job_name: wikiparq-coordinator
    dns_sd_configs: [{names: [coordinator], type: A, port: 9100, refresh_interval: 5s}]

  - job_name: wikiparq-monitor
    static_configs: [{targets: ["monitor:9100"]}]

  # /metrics would add all queues together.
  - job_name: wikiparq-rabbitmq
    metrics_path: /metrics/per-object
    static_configs: [{targets: ["rabbitmq:15692"]}]
