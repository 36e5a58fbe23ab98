apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.postgres.kubewright.dev
spec:
  group: postgres.kubewright.dev
  scope: Namespaced
  names: { kind: Database, plural: databases, singular: database }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status' }
        - { name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason' }
      schema:
        openAPIV3Schema:
          description: A database on the PostgreSQL server.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [name]
              properties:
                name:
                  type: string
                  description: Its name on the server.
                  maxLength: 63
                  pattern: '^[^\x00]+$'
                  x-kubernetes-validations:
                    - { rule: size(bytes(self)) <= 63, message: PostgreSQL keeps only 63 bytes of a name }
                connectionLimit:
                  type: integer
                  format: int32
                  minimum: -1
                  default: -1
                  description: How many connections it takes at once. -1 sets no limit.
            status:
              type: object
              properties:
                observedGeneration: { type: integer, format: int64 }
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
