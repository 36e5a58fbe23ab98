import { isObject, valueAt } from "../../runtime/core/json.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";

export interface Condition {
  readonly type: string;
  readonly status: string;
  readonly reason?: string | undefined;
  readonly message?: string | undefined;
  /** The generation that it is about, if the status tells. */
  readonly observedGeneration: number | undefined;
}

/** A CRD may give a condition's fields any type. */
function asText(value: unknown): string | undefined {
  if (value === undefined || value === null) return undefined;
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function conditionsOf(object: StoredObject): Condition[] {
  const listed = valueAt(object, ["status", "conditions"]);
  const ofWholeStatus = valueAt(object, ["status", "observedGeneration"]);
  return (Array.isArray(listed) ? listed : []).filter(isObject).flatMap((it) => {
    const [type, status = "Unknown", reason, message] = [it.type, it.status, it.reason, it.message].map(asText);
    const observedGeneration = [it.observedGeneration, ofWholeStatus].find((value) => typeof value === "number");
    return type ? { type, status, reason, message, observedGeneration } : [];
  });
}

export function isCurrent({ observedGeneration }: Condition, { metadata }: StoredObject): boolean {
  return observedGeneration === undefined || observedGeneration === metadata.generation;
}
