apiVersion: v1
kind: Namespace
metadata:
  name: wikiparq
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# Give this the role that may use the bucket, and no keys are needed. It has no rights in Kubernetes.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: wikiparq
automountServiceAccountToken: false
