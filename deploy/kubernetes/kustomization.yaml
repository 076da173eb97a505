# For a cluster that has RabbitMQ and S3. standalone/ brings its own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [base]
