apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: wikiparq-prometheus
    files: [alerts.yml, scrape.yml=kubernetes.yml]
    options: {disableNameSuffixHash: true}
