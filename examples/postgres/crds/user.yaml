apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: users.postgres.kubewright.dev
spec:
  group: postgres.kubewright.dev
  scope: Namespaced
  names: { kind: User, plural: users, singular: user }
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
          description: A role that can log in to one Database. Its credentials are in a Secret of the same name as the User.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [name, database]
              properties:
                name:
                  type: string
                  description: The role's name on the server.
                  maxLength: 63
                  pattern: '^[^\x00]+$'
                  x-kubernetes-validations:
                    - { rule: size(bytes(self)) <= 63, message: PostgreSQL keeps only 63 bytes of a name }
                    - { rule: "!self.startsWith('pg_') && !(self in ['public', 'none'])", message: PostgreSQL reserves this name }
                    - { rule: self == oldSelf, message: "it cannot be changed, as a new role would not own the old one's tables" }
                database:
                  type: string
                  description: The name of a Database in this namespace.
                  minLength: 1
                  maxLength: 253
                  x-kubernetes-validations: [{ rule: self == oldSelf, message: a User cannot move to another Database }]
                privileges:
                  type: array
                  description: What it may do in the database. CREATE lets it make schemas, and so tables.
                  x-kubernetes-list-type: set
                  minItems: 1
                  items: { type: string, enum: [CONNECT, CREATE, TEMPORARY] }
                  default: [CONNECT]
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
