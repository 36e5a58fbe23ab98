// What the API server keeps an update from changing, for built-in kinds other than Pod.
import { own, valueAt } from "../../../core/json.js";
import { type Kind, resourceName } from "../../../resource/kind.js";
import type { ImmutableField, Sides } from "./fields.js";

const inSpec = (keys: string): string[] => keys.split(" ").map((key) => `spec.${key}`);

/** A path that ends in `?` can be set once. */
const PATHS: Readonly<Record<string, readonly string[]>> = {
  "jobs.batch": inSpec(
    "selector completions completionMode podFailurePolicy successPolicy backoffLimitPerIndex managedBy",
  ),
  "deployments.apps": inSpec("selector"),
  "replicasets.apps": inSpec("selector"),
  "daemonsets.apps": inSpec("selector"),
  "statefulsets.apps": inSpec("selector serviceName volumeClaimTemplates podManagementPolicy"),
  "controllerrevisions.apps": ["data"],
  services: inSpec("clusterIP? healthCheckNodePort?"),
  persistentvolumeclaims: inSpec(
    "accessModes selector volumeMode dataSource dataSourceRef storageClassName? volumeName?",
  ),
  persistentvolumes: inSpec("volumeMode csi nfs hostPath local iscsi fc nodeAffinity?"),
  nodes: inSpec("podCIDR? podCIDRs? providerID?"),
  resourcequotas: inSpec("scopes"),
  secrets: ["type"],
  "rolebindings.rbac.authorization.k8s.io": ["roleRef"],
  "clusterrolebindings.rbac.authorization.k8s.io": ["roleRef"],
  "storageclasses.storage.k8s.io": ["provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"],
  "volumeattributesclasses.storage.k8s.io": ["driverName", "parameters"],
  "volumeattachments.storage.k8s.io": ["spec"],
  "csidrivers.storage.k8s.io": inSpec("attachRequired volumeLifecycleModes"),
  "priorityclasses.scheduling.k8s.io": ["value", "preemptionPolicy"],
  "runtimeclasses.node.k8s.io": ["handler"],
  "ingressclasses.networking.k8s.io": inSpec("controller"),
  "endpointslices.discovery.k8s.io": ["addressType"],
  "resourceclaims.resource.k8s.io": ["spec"],
  "resourceclaimtemplates.resource.k8s.io": ["spec"],
};

const SCHEDULING = ["nodeSelector", "tolerations", "affinity", "schedulingGates"];

/** A suspended Job that has never started can change its pods' metadata, and where they will run. */
function jobTemplatePaths({ old, mutated }: Sides): string[] {
  if (valueAt(old, ["spec", "suspend"]) !== true || valueAt(old, ["status", "startTime"])) return inSpec("template");
  const keys = [old, mutated].flatMap((it) => Object.keys(valueAt(it, ["spec", "template", "spec"]) ?? {}));
  const fixed = [...new Set(keys)].filter((key) => !SCHEDULING.includes(key));
  return [...fixed, "affinity.podAffinity", "affinity.podAntiAffinity"].map((key) => `spec.template.spec.${key}`);
}

/** Those that only the state of the stored object fixes. */
function pathsByState(resource: string, sides: Sides): string[] {
  const { old } = sides;
  if (resource === "jobs.batch") return jobTemplatePaths(sides);
  if (resource === "services") {
    return valueAt(old, ["spec", "type"]) === "LoadBalancer" ? inSpec("loadBalancerClass") : [];
  }
  const isSealed = ["secrets", "configmaps"].includes(resource) && valueAt(old, ["immutable"]) === true;
  return isSealed ? ["immutable", "data", "binaryData", "stringData"] : [];
}

export function builtInImmutables(kind: Kind, sides: Sides): ImmutableField[] {
  const resource = resourceName(kind);
  return [...(own(PATHS, resource) ?? []), ...pathsByState(resource, sides)].map((text) => ({
    path: text.replace("?", "").split("."),
    fixes: text.endsWith("?") ? "value" : "change",
  }));
}
