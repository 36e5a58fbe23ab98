import { isObject, valueAt } from "../../runtime/core/json.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";

export interface Condition {
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
  readonly message?: string;
  /** The generation that it is about, if the status tells. */
  readonly observedGeneration: number | undefined;
}

export function conditionsOf(object: StoredObject): Condition[] {
  const listed = valueAt(object, ["status", "conditions"]);
  const observedGeneration = valueAt(object, ["status", "observedGeneration"]);
  return (Array.isArray(listed) ? listed : [])
    .filter(isObject)
    .map((it) => ({ observedGeneration, ...it }) as Condition);
}

export function isCurrent({ observedGeneration }: Condition, { metadata }: StoredObject): boolean {
  return observedGeneration === undefined || observedGeneration === metadata.generation;
}
