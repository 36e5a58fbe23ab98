apiVersion: db.kubewright.dev/v1
kind: Backup
metadata:
  name: orders-monday
spec:
  database: orders
  destination: s3://backups/orders/monday
