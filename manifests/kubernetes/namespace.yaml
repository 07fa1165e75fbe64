apiVersion: v1
kind: Namespace
metadata:
  name: trellis
  labels:
    pod-security.kubernetes.io/enforce: restricted
