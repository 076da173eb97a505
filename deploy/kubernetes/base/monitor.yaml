# A coordinator comes and goes. This serves the release's state from the store, for the dashboards and alerts.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: monitor
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: wikiparq-monitor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: wikiparq-monitor}
    spec:
      serviceAccountName: wikiparq
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: monitor
          image: wikiparq
          args: [status, --metrics, $(WIKIPARQ_METRICS)]
          envFrom:
            - configMapRef: {name: wikiparq}
            - secretRef: {name: wikiparq-s3, optional: true}
            - secretRef: {name: wikiparq-hub, optional: true}
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {memory: 2Gi}
          ports: [{name: metrics, containerPort: 9100}]
          readinessProbe: {httpGet: {path: /healthz, port: metrics}}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: cache, mountPath: /cache}]
      volumes: [{name: cache, emptyDir: {}}]
