apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: items.bench.kubewright.dev }
spec:
  group: bench.kubewright.dev
  scope: Namespaced
  names: { kind: Item, plural: items }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [revision]
              properties:
                revision: { type: integer }
                entries:
                  type: array
                  items:
                    type: object
                    properties: { name: { type: string }, value: { type: string }, weight: { type: integer } }
            status:
              type: object
              properties: { stamp: { type: string }, revision: { type: integer } }
    - name: v2
      served: true
      storage: false
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [serial]
              properties:
                serial: { type: integer }
                entries:
                  type: array
                  items:
                    type: object
                    properties: { name: { type: string }, value: { type: string }, weight: { type: integer } }
            status:
              type: object
              properties: { stamp: { type: string }, revision: { type: integer } }
