# It has no `replicas`, because KEDA sets them.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: wikiparq-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: wikiparq-worker}
    spec:
      serviceAccountName: wikiparq
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, seccompProfile: {type: RuntimeDefault}}
      # Longer than a job: scaling in stops busy workers too, and they finish the jobs in hand.
      terminationGracePeriodSeconds: 600
      containers:
        - name: worker
          image: wikiparq
          command: [wikiparq-worker]
          envFrom: [{configMapRef: {name: wikiparq}}, {secretRef: {name: wikiparq-s3, optional: true}}]
          env:
            - {name: WIKIPARQ_AMQP, valueFrom: {secretKeyRef: {name: wikiparq-broker, key: url}}}
            # With no CPU limit, a pod sees every core of its node. Keep `value` in scaling.yaml the same.
            - {name: WIKIPARQ_THREADS, value: "2"}
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {memory: 2Gi}
          ports: [{name: metrics, containerPort: 9100}]
          readinessProbe: {httpGet: {path: /healthz, port: metrics}}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5, failureThreshold: 6}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
