// Whether a change to an object replaces running pods. Pure.
import { isObject, jsonEqual, valueAt } from "../../runtime/core/json.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";
import type { Entry } from "../../tooling/simulation/simulated-server.js";

/** A new template in one of these is only for the pods to come. */
const KEEP_THEIR_PODS = ["CronJob", "Job", "PodTemplate", "ReplicaSet", "ReplicationController"];

const isPod = ({ apiVersion, kind }: StoredObject): boolean => apiVersion === "v1" && kind === "Pod";

/** A custom kind can have them anywhere in its spec. */
function podTemplatesIn(value: unknown): unknown[] {
  if (Array.isArray(valueAt(value, ["spec", "containers"]))) return [value];
  return isObject(value) || Array.isArray(value) ? Object.values(value).flatMap(podTemplatesIn) : [];
}

/** What its pods are started again for. */
function causesOf(object: StoredObject): unknown {
  const spec = valueAt(object, ["spec"]);
  if (isPod(object)) return (valueAt(spec, ["containers"]) as { image: string }[]).map(({ image }) => image);
  return [podTemplatesIn(spec), valueAt(spec, ["restartAt"]) ?? null];
}

function isHeld(object: StoredObject): boolean {
  const at = (...path: string[]): unknown => valueAt(object, ["spec", ...path]);
  return at("updateStrategy", "type") === "OnDelete" || at("paused") === true || at("replicas") === 0;
}

/** Whether its status counts pods of an older template. */
function hasOutdatedPods(object: StoredObject): boolean {
  const count = (...keys: string[]): number =>
    Number(keys.map((key) => valueAt(object, ["status", key])).find(Boolean) ?? 0);
  return count("updatedReplicas", "updatedNumberScheduled") < count("replicas", "currentNumberScheduled");
}

export function restarts({ live, now, deleted }: Entry): boolean {
  if (!live || !now) return false;
  const hasPods = isPod(live) || podTemplatesIn(valueAt(live, ["spec"])).length > 0;
  if (deleted === "with-dependents" && hasPods) return valueAt(live, ["spec", "replicas"]) !== 0;
  if (KEEP_THEIR_PODS.includes(now.kind) || isHeld(now)) return false;
  // A rollout that was held goes ahead, though the template is the same.
  return !jsonEqual(causesOf(live), causesOf(now)) || (isHeld(live) && hasOutdatedPods(live));
}
