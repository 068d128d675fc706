apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: turnstop
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: turnstop }
