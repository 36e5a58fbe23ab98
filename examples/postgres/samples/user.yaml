apiVersion: postgres.kubewright.dev/v1
kind: User
metadata:
  name: shop
spec:
  name: shop
  database: orders
  privileges: [CONNECT, CREATE]
