apiVersion: example.kubewright.dev/v1
kind: Tenant
metadata:
  name: acme
spec:
  environments: [dev, prod]
