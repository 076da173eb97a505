apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: wikiparq-dashboards
    files: [wikiparq-cluster.json=dashboards/cluster.json, wikiparq-release.json=dashboards/release.json]
    options:
      disableNameSuffixHash: true
      # The label that the sidecar of Grafana's Helm chart looks for.
      labels: {grafana_dashboard: "1"}
