apiVersion: postgres.kubewright.dev/v1
kind: Database
metadata:
  name: orders
spec:
  name: orders
