# For a cluster that has neither RabbitMQ nor S3. Each is one pod with one volume.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: wikiparq
resources:
  - ../base
  - ../../servers
  - rabbitmq.yaml
  - storage.yaml
configMapGenerator:
  - name: wikiparq
    behavior: merge
    literals:
      - AWS_EC2_METADATA_DISABLED=true
      - AWS_ENDPOINT_URL=http://storage:8333
