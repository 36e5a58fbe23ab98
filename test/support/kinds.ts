export * from "../fixtures/kinds/src/generated/argoproj.io/v1alpha1/index.js";
export * from "../fixtures/kinds/src/generated/test.kubewright.dev/v1/index.js";
