// What `managedFields` say of a server-side apply that went through other versions.
import { formatPath, isObject, type JsonObject, own, valueAt } from "../../core/json.js";
import type { Path } from "../../schema/schema.js";
import { identityIn } from "./losses.js";

function entriesOf(object: JsonObject): JsonObject[] {
  const entries = valueAt(object, ["metadata", "managedFields"]);
  return Array.isArray(entries) ? entries.filter(isObject) : [];
}

function appliesOf(object: JsonObject): JsonObject[] {
  return entriesOf(object).filter(({ operation }) => operation === "Apply");
}

/** Whether a manager now applies at this version for the first time. What only its old version has is meant to go. */
export function hasMovedManager(object: JsonObject, old: JsonObject): boolean {
  const managersAt = (it: JsonObject, isHere: boolean): string[] =>
    appliesOf(it)
      .filter(({ apiVersion }) => (apiVersion === object.apiVersion) === isHere)
      .map(({ manager, subresource }) => JSON.stringify([manager, subresource]));
  const elsewhere = new Set(managersAt(old, false));
  return managersAt(object, true).some((it) => elsewhere.has(it));
}

function itemsByKeys(list: unknown, names: readonly string[]): Map<string, unknown> {
  return new Map(Array.isArray(list) ? list.map((item) => [identityIn(item, names), item]) : []);
}

function vanishedItems(fields: unknown, sides: readonly [now: unknown, old: unknown], path: Path): string[] {
  if (!isObject(fields)) return [];
  let lists: Map<string, unknown>[] | undefined;
  return Object.entries(fields).flatMap(([key, inner]) => {
    const name = key.slice(2);
    if (key.startsWith("f:")) {
      const [now, old] = sides.map((it) => (isObject(it) ? own(it, name) : undefined));
      return vanishedItems(inner, [now, old], [...path, name]);
    }
    if (!key.startsWith("k:")) return [];
    const keys = JSON.parse(name) as JsonObject;
    const names = Object.keys(keys);
    lists ??= sides.map((it) => itemsByKeys(it, names));
    const [now, old] = lists.map((items) => items.get(identityIn(keys, names)));
    if (old === undefined) return [];
    return now === undefined ? `${formatPath(path)}[${name}]` : vanishedItems(inner, [now, old], path);
  });
}

/**
 * The stored items of map lists that a manager applies at this version, and that the object has lost.
 * An apply can lose only a stored item, and only at another manager's version. Any other absence is a mutator's doing.
 */
export function lostAppliedItems(object: JsonObject, old: JsonObject): string[] {
  if ([object, old].flatMap(entriesOf).every(({ apiVersion }) => apiVersion === object.apiVersion)) return [];
  return appliesOf(object)
    .filter(({ apiVersion }) => apiVersion === object.apiVersion)
    .flatMap(({ fieldsV1 }) =>
      vanishedItems({ ...(fieldsV1 as JsonObject), "f:metadata": undefined }, [object, old], []),
    );
}
