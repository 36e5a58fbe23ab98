import { crd } from "../support/files.js";

const text = { type: "string" };
export const properties = {
  size: { type: "integer" },
  derived: text,
  suspend: { type: "boolean" },
  manual: { type: "boolean" },
  priorityClassName: text,
  lockedName: { ...text, "x-kubernetes-validations": [{ rule: "self == oldSelf" }] },
};
const group = "specs.kubewright.dev";
const spec = { type: "object", properties, required: ["size", "lockedName"] };
export const THING_CRD = crd({ group, root: { type: "object", properties: { spec } } });
const { kind, plural } = THING_CRD.spec.names;
export const Thing = { apiVersion: `${group}/v1`, kind, plural, scope: "Namespaced" };
