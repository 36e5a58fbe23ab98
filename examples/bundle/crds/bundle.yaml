apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bundles.bundle.kubewright.dev
spec:
  group: bundle.kubewright.dev
  scope: Namespaced
  names: { kind: Bundle, plural: bundles, singular: bundle }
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
          description: A list of manifests, which are applied with the rights of a ServiceAccount or of a kubeconfig.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [objects]
              x-kubernetes-validations:
                - { rule: "has(self.account) != has(self.target)", message: give either account or target }
              properties:
                account:
                  type: string
                  description: The name of a ServiceAccount in this namespace.
                  minLength: 1
                  maxLength: 253
                target:
                  type: string
                  description: The name of a Secret in this namespace. The objects go to the cluster of the kubeconfig in its key `value`.
                  minLength: 1
                  maxLength: 253
                objects:
                  type: array
                  description: Whole manifests, in any order. One that is taken off the list is deleted.
                  maxItems: 5000
                  items: { type: object, x-kubernetes-preserve-unknown-fields: true }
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
