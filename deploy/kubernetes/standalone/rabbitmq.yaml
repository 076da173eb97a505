apiVersion: v1
kind: Service
metadata:
  name: rabbitmq
spec:
  selector: {app.kubernetes.io/name: wikiparq-rabbitmq}
  ports: [{name: amqp, port: 5672}, {name: management, port: 15672}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rabbitmq
spec:
  serviceName: rabbitmq
  selector:
    matchLabels: {app.kubernetes.io/name: wikiparq-rabbitmq}
  template:
    metadata:
      labels: {app.kubernetes.io/name: wikiparq-rabbitmq}
    spec:
      automountServiceAccountToken: false
      # The service's name would give the pod RABBITMQ_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: rabbitmq
          image: rabbitmq:4.2.5-management
          env:
            - {name: RABBITMQ_DEFAULT_USER, value: wikiparq}
            - {name: RABBITMQ_DEFAULT_PASS, valueFrom: {secretKeyRef: {name: wikiparq-broker, key: password}}}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            # Keep the watermark in servers/rabbitmq.conf well below this.
            limits: {memory: 2Gi}
          ports: [{name: amqp, containerPort: 5672}, {name: metrics, containerPort: 15692}]
          readinessProbe: {tcpSocket: {port: amqp}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/rabbitmq/conf.d/20-wikiparq.conf, subPath: rabbitmq.conf}
            # Not the folder above: fsGroup would let the group read the Erlang cookie there, which Erlang refuses.
            - {name: data, mountPath: /var/lib/rabbitmq/mnesia}
      volumes: [{name: config, configMap: {name: wikiparq-servers}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
