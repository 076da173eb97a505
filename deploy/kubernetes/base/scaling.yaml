apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {name: worker}
  minReplicaCount: 0
  maxReplicaCount: 32
  pollingInterval: 15
  # The queue runs empty between stages. This delays the step to zero, and the window below delays the others.
  cooldownPeriod: 600
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 300}
  triggers:
    - type: rabbitmq
      metadata:
        # Only the management API counts unacknowledged jobs. Over AMQP the queue looks empty while the last ones run.
        protocol: http
        excludeUnacknowledged: "false"
        queueName: wikiparq.jobs.v3
        mode: QueueLength
        # Jobs for each worker: its threads. While a source is fetched, a coordinator queues only twice that for each
        # worker, so a higher value would keep the workers few.
        value: "2"
      authenticationRef: {name: broker}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: broker
spec:
  secretTargetRef:
    - {parameter: host, name: wikiparq-broker, key: management-url}
