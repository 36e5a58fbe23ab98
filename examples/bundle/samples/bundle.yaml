apiVersion: bundle.kubewright.dev/v1
kind: Bundle
metadata:
  name: shop
spec:
  account: deployer
  objects:
    - apiVersion: apps/v1
      kind: Deployment
      metadata: { name: shop }
      spec:
        selector: { matchLabels: { app: shop } }
        template:
          metadata: { labels: { app: shop } }
          spec:
            containers:
              - name: app
                image: nginx:1.27
                envFrom: [{ configMapRef: { name: shop } }]
    - apiVersion: v1
      kind: ConfigMap
      metadata: { name: shop }
      data: { GREETING: hello }
