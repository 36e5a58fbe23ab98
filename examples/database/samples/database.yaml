apiVersion: db.kubewright.dev/v2
kind: Database
metadata:
  name: orders
spec:
  image: registry.example.com/engine:1
  storage: 10Gi
  parameters:
    max_connections: "100"
