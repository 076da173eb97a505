apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: wikiparq-servers
    files: [rabbitmq.conf, storage.sh]
