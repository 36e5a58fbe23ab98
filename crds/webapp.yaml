apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: webapps.example.kubewright.dev
spec:
  group: example.kubewright.dev
  scope: Namespaced
  names: { kind: WebApp, plural: webapps, singular: webapp }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status' }
        - { name: Replicas, type: integer, jsonPath: .status.readyReplicas }
      schema:
        openAPIV3Schema:
          description: A web application, served by a Deployment behind a Service.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image, configName]
              properties:
                image: { type: string, description: The container image to run. }
                replicas: { type: integer, minimum: 0, default: 1, description: How many pods to run. }
                configName:
                  type: string
                  description: The ConfigMap that holds the environment. The pods restart when it changes.
            status:
              type: object
              properties:
                observedGeneration: { type: integer, format: int64 }
                readyReplicas: { type: integer, description: How many pods are ready. }
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: { type: string }
                      status: { type: string, enum: ["True", "False", "Unknown"] }
                      reason: { type: string }
                      message: { type: string, maxLength: 32768 }
                      lastTransitionTime: { type: string, format: date-time }
                      observedGeneration: { type: integer, format: int64 }
