// On an update, the server pairs each value with its old self: by key in objects, and by the map keys in map lists.
import { isObject, jsonEqual, own } from "../core/json.js";
import type { JsonSchema } from "./schema.js";

/** What a value was before the update. */
export interface Counterpart {
  /** Undefined on a create, for a new field, and inside a list whose items cannot be paired. */
  readonly old: unknown;
  /** Whether the value, or a list that holds it, is as it was. The server then lets a fault in it stand. */
  readonly isUnchanged: boolean;
}

export const NO_COUNTERPART: Counterpart = { old: undefined, isUnchanged: false };

export function counterpartOf(value: unknown, old: unknown): Counterpart {
  return old === undefined ? NO_COUNTERPART : { old, isUnchanged: jsonEqual(value, old) };
}

export function fieldCounterpart(parent: Counterpart, key: string, value: unknown): Counterpart {
  const old = isObject(parent.old) ? own(parent.old, key) : undefined;
  return parent.isUnchanged ? { old, isUnchanged: true } : counterpartOf(value, old);
}

/** Equal for two items of a map list exactly if they have the same keys. */
export function identityOf(item: unknown, keys: readonly string[]): string {
  return JSON.stringify(keys.map((key) => (isObject(item) && Object.hasOwn(item, key) ? [item[key]] : [])));
}

/** Finds the counterpart of each item of a list, in constant time. */
export function itemCounterparts(parent: Counterpart, schema: JsonSchema): (item: unknown) => Counterpart {
  const { old, isUnchanged } = parent;
  if (schema["x-kubernetes-list-type"] !== "map" || !Array.isArray(old)) return () => ({ old: undefined, isUnchanged });
  const keys = schema["x-kubernetes-list-map-keys"] ?? [];
  // Of two old items with one identity, the first counts.
  const olds = new Map<string, unknown>(old.toReversed().map((item) => [identityOf(item, keys), item]));
  return (item) => {
    const found = olds.get(identityOf(item, keys));
    return isUnchanged ? { old: found, isUnchanged } : counterpartOf(item, found);
  };
}
