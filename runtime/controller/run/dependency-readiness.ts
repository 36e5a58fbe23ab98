// Whether an object that a run requires is ready. Pure.
import { type Condition, findCondition } from "../../resource/conditions.js";
import type { StoredObject } from "../../resource/metadata.js";
import { rolloutStatus, type RolloutWorkload } from "../../workloads/rollout-status.js";

const WORKLOADS = ["apps/v1 Deployment", "apps/v1 StatefulSet", "apps/v1 DaemonSet", "batch/v1 Job"];

interface WithStatus {
  readonly status?: { readonly observedGeneration?: number; readonly conditions?: readonly Partial<Condition>[] };
}

/** Undefined if it is ready. `ready` is a condition's type, or true for the kind's usual sign. */
export function whyNotReady(object: StoredObject, ready: true | string): string | undefined {
  const { generation, deletionTimestamp } = object.metadata;
  if (deletionTimestamp) return "it is being deleted";
  if (ready === true && WORKLOADS.includes(`${object.apiVersion} ${object.kind}`)) {
    const { state, message } = rolloutStatus(object as RolloutWorkload);
    return state === "complete" ? undefined : message;
  }
  const type = ready === true ? "Ready" : ready;
  const { status } = object as WithStatus;
  const condition = findCondition({ status }, type);
  if (!condition) return `it has no condition ${type}`;
  const observed = condition.observedGeneration ?? status?.observedGeneration;
  if (observed !== undefined && observed !== generation) return "its controller has not seen the latest change";
  // The message is left out, as two objects that require each other would make it grow for ever.
  return condition.status === "True"
    ? undefined
    : `${type} is ${condition.status}${condition.reason ? ` (${condition.reason})` : ""}`;
}
