// Refuses mistakes in `takesOver`. Pure.
import { isObject } from "../../core/json.js";

const NAMESPACE = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
const LEASE_NAME = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
/** They write again whatever is removed, such as a Deployment's revision or a claim's volume. */
const KUBERNETES_MANAGERS = ["kube-controller-manager", "kube-scheduler", "kube-apiserver", "kubelet"];

const matches = (pattern: RegExp, value: unknown): boolean => typeof value === "string" && pattern.test(value);

function isLease(lease: unknown): boolean {
  if (!isObject(lease)) return matches(LEASE_NAME, lease);
  const { name, namespace, ...stray } = lease;
  const isPlaced = namespace === undefined || matches(NAMESPACE, namespace);
  return matches(LEASE_NAME, name) && isPlaced && Object.keys(stray).length === 0;
}

export function findTakesOverMistake(controller: string, takesOver: unknown = {}): string | undefined {
  const shape = "takesOver takes { fieldManagers, lease }";
  if (!isObject(takesOver)) return shape;
  const { fieldManagers = [], lease, ...stray } = takesOver;
  if (Object.keys(stray).length > 0) return shape;
  if (!Array.isArray(fieldManagers) || !fieldManagers.every((name) => matches(/^.{1,128}$/, name))) {
    return "takesOver.fieldManagers takes a list of names, as kubectl get --show-managed-fields prints them";
  }
  if (fieldManagers.includes(`kubewright-${controller}`)) return "it cannot take over from its own field manager";
  const builtIn = KUBERNETES_MANAGERS.find((name) => fieldManagers.includes(name));
  if (builtIn) return `it cannot take over from ${builtIn}, which is Kubernetes itself`;
  if (lease !== undefined && !isLease(lease)) return "takesOver.lease takes a Lease's name, or { name, namespace }";
  return undefined;
}
