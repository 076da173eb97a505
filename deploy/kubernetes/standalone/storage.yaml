apiVersion: v1
kind: Service
metadata:
  name: storage
spec:
  selector: {app.kubernetes.io/name: wikiparq-storage}
  ports: [{name: s3, port: 8333}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: storage
spec:
  serviceName: storage
  selector:
    matchLabels: {app.kubernetes.io/name: wikiparq-storage}
  template:
    metadata:
      labels: {app.kubernetes.io/name: wikiparq-storage}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: seaweedfs
          image: chrislusf/seaweedfs:4.18
          command: [sh, /etc/wikiparq/storage.sh]
          envFrom: [{secretRef: {name: wikiparq-s3}}]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 8Gi}
          ports: [{name: s3, containerPort: 8333}]
          readinessProbe: {exec: {command: [sh, /etc/wikiparq/storage.sh, ready]}, timeoutSeconds: 5}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: config, mountPath: /etc/wikiparq}, {name: data, mountPath: /data}]
      volumes: [{name: config, configMap: {name: wikiparq-servers}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      # The two releases that are kept, and the next one at its peak.
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Ti}}}
