# For a Prometheus in Kubernetes, which must be allowed to list and watch the pods of wikiparq's namespace.
scrape_configs:
  - job_name: wikiparq
    scrape_interval: 15s
    kubernetes_sd_configs: [{role: pod, namespaces: {names: [wikiparq]}}]
    relabel_configs:
      - action: keep
        source_labels: [__meta_kubernetes_pod_container_port_name, __meta_kubernetes_pod_phase]
        regex: metrics;Running
      # The alerts and dashboards go by the jobs wikiparq-worker, wikiparq-monitor and so on.
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name]
        target_label: job
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: instance
      - source_labels: [job]
        regex: wikiparq-rabbitmq
        target_label: __metrics_path__
        replacement: /metrics/per-object
