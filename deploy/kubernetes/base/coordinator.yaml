# One list, so that the two can share their pod. A new pod resumes where the last one stopped.
apiVersion: v1
kind: List
items:
  - apiVersion: batch/v1
    kind: Job
    metadata:
      name: release
    spec:
      backoffLimit: 6
      # A Job cannot be changed, so a finished one must not stand in the way of the next `apply`.
      ttlSecondsAfterFinished: 3600
      template:
        metadata: &labels
          labels: {app.kubernetes.io/name: wikiparq-coordinator}
        spec: &pod
          restartPolicy: Never
          serviceAccountName: wikiparq
          enableServiceLinks: false
          securityContext: {runAsNonRoot: true, runAsUser: 10001, seccompProfile: {type: RuntimeDefault}}
          containers:
            - &coordinator
              name: coordinator
              image: wikiparq
              args: [release, latest]
              envFrom:
                - configMapRef: {name: wikiparq}
                - secretRef: {name: wikiparq-s3, optional: true}
                - secretRef: {name: wikiparq-hub, optional: true}
              env: [{name: WIKIPARQ_AMQP, valueFrom: {secretKeyRef: {name: wikiparq-broker, key: url}}}]
              resources:
                requests: {cpu: 500m, memory: 1Gi}
                limits: {memory: 4Gi}
              ports: [{name: metrics, containerPort: 9100}]
              securityContext:
                {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
              volumeMounts: [{name: cache, mountPath: /cache}]
          volumes: [{name: cache, emptyDir: {}}]

  - apiVersion: batch/v1
    kind: CronJob
    metadata:
      name: weekly-release
    spec:
      # Saturday, which leaves the week's dump some days to appear.
      schedule: 0 3 * * 6
      timeZone: Etc/UTC
      concurrencyPolicy: Forbid
      startingDeadlineSeconds: 86400
      jobTemplate:
        spec:
          backoffLimit: 6
          template:
            metadata: *labels
            spec:
              <<: *pod
              containers:
                - <<: *coordinator
                  command: [tini, -g, --, sh, -c]
                  args: [wikiparq release latest && wikiparq prune --keep 2 --yes]
