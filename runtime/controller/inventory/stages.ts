// The order in which objects of any kinds are applied and deleted. Pure.
import { groupBy } from "../../core/collections.js";

/** `<group>/<kind>`, with which a child's key begins. */
export function groupKindOf(childKey: string): string {
  return childKey.split("/", 2).join("/");
}

export const CRD = "apiextensions.k8s.io/CustomResourceDefinition";
export const NAMESPACE = "/Namespace";
export const CLAIM = "/PersistentVolumeClaim";

const rbac = (kind: string): string => `rbac.authorization.k8s.io/${kind}`;
const CLASSES = "classes";
const OTHERS = "others";

/** What others need comes first. Admission comes last, or it would judge objects before its own pods exist. */
const ORDER: readonly (readonly string[])[] = [
  [CRD, NAMESPACE],
  [rbac("ClusterRole"), CLASSES],
  [rbac("ClusterRoleBinding")],
  ["/ResourceQuota", "/LimitRange", "/ServiceAccount", rbac("Role")],
  [rbac("RoleBinding")],
  ["/ConfigMap", "/Secret", "/Service", "/PersistentVolume", CLAIM, "networking.k8s.io/NetworkPolicy"],
  ["/Pod", "apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "apps/ReplicaSet", "batch/Job", "batch/CronJob"],
  [OTHERS],
  [
    "admissionregistration.k8s.io/MutatingWebhookConfiguration",
    "admissionregistration.k8s.io/ValidatingWebhookConfiguration",
    "admissionregistration.k8s.io/ValidatingAdmissionPolicyBinding",
  ],
];

const STAGES = new Map(ORDER.flatMap((kinds, stage) => kinds.map((kind) => [kind, stage] as const)));

function stageOf(childKey: string): number {
  const groupKind = groupKindOf(childKey);
  return STAGES.get(groupKind) ?? STAGES.get(groupKind.endsWith("Class") ? CLASSES : OTHERS) ?? 0;
}

export function inStages<T>(items: readonly T[], keyOf: (item: T) => string, stageFor = stageOf): T[][] {
  const stages = groupBy(items, (item) => stageFor(keyOf(item)));
  return [...stages].sort(([a], [b]) => a - b).map(([, members]) => members);
}

/**
 * The reverse, and each stage waits until the one before it has gone. So a custom resource still has its operator, and
 * that its rights. A custom class goes right after the other custom resources, and a claim together with its pods.
 */
export function inDeletionStages(childKeys: readonly string[]): string[][] {
  const others = STAGES.get(OTHERS) ?? 0;
  const stageFor = (key: string): number => {
    const groupKind = groupKindOf(key);
    if (groupKind.endsWith("Class")) return 0.5 - others;
    return -(stageOf(key) === others - 1 ? others - 2 : stageOf(key));
  };
  return inStages(childKeys, (key) => key, stageFor);
}
