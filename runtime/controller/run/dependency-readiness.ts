// Whether an object that a run requires is ready. Pure.
import type { StoredObject } from "../../resource/metadata.js";
import { conditionReadiness } from "../../workloads/object-readiness.js";
import { hasRollout, rolloutStatus, type RolloutWorkload } from "../../workloads/rollout-status.js";

/** Undefined if it is ready. `ready` is a condition's type, or true for the kind's usual sign. */
export function whyNotReady(object: StoredObject, ready: true | string): string | undefined {
  if (object.metadata.deletionTimestamp) return "it is being deleted";
  const { state, message } =
    ready === true && hasRollout(object)
      ? rolloutStatus(object as RolloutWorkload)
      : conditionReadiness(object, ready === true ? "Ready" : ready);
  return state === "complete" ? undefined : message;
}
