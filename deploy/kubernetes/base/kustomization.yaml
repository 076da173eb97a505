apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: wikiparq
resources:
  - namespace.yaml
  - worker.yaml
  - scaling.yaml
  - coordinator.yaml
  - monitor.yaml
  - ../../grafana
  - ../../prometheus
images:
  - {name: wikiparq, newTag: 0.3.0}
configMapGenerator:
  - name: wikiparq
    literals:
      - AWS_REGION=us-east-1
      # `publish` needs it, and the home folder is read-only.
      - HF_XET_CACHE=/cache/xet
      - WIKIPARQ_LOG_FORMAT=json
      - WIKIPARQ_METRICS=0.0.0.0:9100
      - WIKIPARQ_STORE=s3://wikiparq
