apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-config
data:
  GREETING: hello
---
apiVersion: example.kubewright.dev/v1
kind: WebApp
metadata:
  name: shop
spec:
  image: nginx:1.29
  replicas: 2
  configName: shop-config
