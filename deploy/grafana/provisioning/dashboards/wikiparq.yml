apiVersion: 1
providers:
  - name: wikiparq
    type: file
    folder: wikiparq
    options: {path: /etc/grafana/dashboards}
