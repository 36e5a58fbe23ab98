apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.db.kubewright.dev
spec:
  group: db.kubewright.dev
  scope: Namespaced
  names: { kind: Database, plural: databases, singular: database }
  versions:
    - name: v1
      served: true
      storage: false
      deprecated: true
      deprecationWarning: db.kubewright.dev/v1 Database is deprecated. Use v2, where replicas is called instances.
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status' }
        - { name: Primary, type: string, jsonPath: .status.primary }
      schema:
        openAPIV3Schema:
          description: A replicated database, with one primary.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image, storage]
              properties:
                image: { type: string, description: The engine's container image. }
                replicas: { type: integer, minimum: 1, default: 2, description: "How many pods to run, the primary included." }
                storage: { type: string, description: "The size of each pod's volume, such as 10Gi. It can only grow." }
                parameters:
                  type: object
                  additionalProperties: { type: string }
                  description: The engine's settings. The pods restart one by one when they change.
                failoverAfterSeconds:
                  type: integer
                  minimum: 0
                  default: 30
                  description: How long the primary may be unready before a replica takes its place.
                paused: { type: boolean, description: "While true, the operator changes nothing." }
            status:
              type: object
              properties:
                observedGeneration: { type: integer, format: int64 }
                primary: { type: string, description: The pod that takes writes. }
                primaryLostAt: { type: string, format: date-time, description: Since when that pod has been unready. }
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
    - name: v2
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status' }
        - { name: Primary, type: string, jsonPath: .status.primary }
      schema:
        openAPIV3Schema:
          description: A replicated database, with one primary.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image, storage]
              properties:
                image: { type: string, description: The engine's container image. }
                instances: { type: integer, minimum: 1, default: 2, description: "How many pods to run, the primary included." }
                storage: { type: string, description: "The size of each pod's volume, such as 10Gi. It can only grow." }
                parameters:
                  type: object
                  additionalProperties: { type: string }
                  description: The engine's settings. The pods restart one by one when they change.
                failoverAfterSeconds:
                  type: integer
                  minimum: 0
                  default: 30
                  description: How long the primary may be unready before a replica takes its place.
                priorityClassName: { type: string, description: The PriorityClass of the pods. }
                paused: { type: boolean, description: "While true, the operator changes nothing." }
            status:
              type: object
              properties:
                observedGeneration: { type: integer, format: int64 }
                primary: { type: string, description: The pod that takes writes. }
                primaryLostAt: { type: string, format: date-time, description: Since when that pod has been unready. }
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
