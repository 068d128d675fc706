apiVersion: v1
kind: Service
metadata:
  name: turnstop
  labels: { app.kubernetes.io/name: turnstop }
spec:
  selector: { app.kubernetes.io/name: turnstop }
  ports:
    - { name: https, port: 7411, targetPort: https }
