apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backups.db.kubewright.dev
spec:
  group: db.kubewright.dev
  scope: Namespaced
  names: { kind: Backup, plural: backups, singular: backup }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Phase, type: string, jsonPath: .status.phase }
      schema:
        openAPIV3Schema:
          description: One backup of a Database.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [database, destination]
              x-kubernetes-validations: [{ rule: self == oldSelf, message: a Backup cannot be changed }]
              properties:
                database: { type: string, description: The name of the Database. }
                destination: { type: string, description: The URL to write it to. }
            status:
              type: object
              properties:
                observedGeneration: { type: integer, format: int64 }
                phase: { type: string, enum: [Running, Succeeded, Failed] }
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
