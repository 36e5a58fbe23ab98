apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tenants.example.kubewright.dev
spec:
  group: example.kubewright.dev
  scope: Cluster
  names: { kind: Tenant, plural: tenants, singular: tenant }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          description: A team, with a namespace and a quota for each of its environments.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [environments]
              properties:
                environments:
                  description: Each gets the namespace `<tenant>-<environment>`. Removing one deletes its namespace.
                  type: array
                  minItems: 1
                  x-kubernetes-list-type: set
                  items: { type: string, pattern: "^[a-z0-9]{1,16}$" }
                maxPods: { type: integer, minimum: 0, default: 10, description: The most pods in each namespace. }
            status:
              type: object
              properties:
                observedGeneration: { type: integer, format: int64 }
                account: { type: string, description: The tenant's billing account. }
                namespaces: { type: array, items: { type: string } }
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
