import { digest, isObject, own } from "../core/json.js";
import { identityOf } from "./counterpart.js";
import { type PlacedFault, shown } from "./faults.js";
import type { JsonSchema } from "./schema.js";
import { findNodes } from "./walk.js";

function hasUniqueItems(schema: JsonSchema): boolean {
  return schema["x-kubernetes-list-type"] === "set" || schema["x-kubernetes-list-type"] === "map";
}

function identify(item: unknown, keys: readonly string[] | undefined): string {
  if (keys) return identityOf(item, keys);
  return typeof item === "object" ? digest(item) : JSON.stringify(item);
}

function describe(item: unknown, keys: readonly string[] | undefined): string {
  if (!keys || !isObject(item)) return shown(item);
  return keys.map((key) => `${key}: ${shown(own(item, key) ?? null)}`).join(", ");
}

/** The items of sets and map lists that repeat an earlier one. */
export function duplicateItems(resource: unknown, root: JsonSchema): PlacedFault[] {
  const found: PlacedFault[] = [];
  for (const { value, schema, path } of findNodes(resource, root, hasUniqueItems)) {
    const keys = schema["x-kubernetes-list-type"] === "map" ? schema["x-kubernetes-list-map-keys"] : undefined;
    const firstAt = new Map<string, number>();
    for (const [index, item] of Array.isArray(value) ? value.entries() : []) {
      const identity = identify(item, keys);
      const first = firstAt.get(identity);
      if (first === undefined) firstAt.set(identity, index);
      else {
        const message = `Duplicate value: ${describe(item, keys)}: the same as item ${first}`;
        found.push({ path: [...path, index], severity: "error", message });
      }
    }
  }
  return found;
}
