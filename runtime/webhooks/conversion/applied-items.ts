// What `managedFields` say of a server-side apply that went through other versions.
import { formatPath, isObject, type JsonObject, own, valueAt } from "../../core/json.js";
import type { Path } from "../../schema/schema.js";
import { identityIn } from "./losses.js";

function appliesOf(object: JsonObject): JsonObject[] {
  const entries = valueAt(object, ["metadata", "managedFields"]);
  return Array.isArray(entries) ? entries.filter(isObject).filter(({ operation }) => operation === "Apply") : [];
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

function absentItems(fields: unknown, value: unknown, path: Path): string[] {
  if (!isObject(fields)) return [];
  let items: Map<string, unknown> | undefined;
  return Object.entries(fields).flatMap(([key, inner]) => {
    const name = key.slice(2);
    if (key.startsWith("f:")) {
      return absentItems(inner, isObject(value) ? own(value, name) : undefined, [...path, name]);
    }
    if (!key.startsWith("k:")) return [];
    const keys = JSON.parse(name) as JsonObject;
    const names = Object.keys(keys);
    items ??= new Map(Array.isArray(value) ? value.map((item) => [identityIn(item, names), item]) : []);
    const item = items.get(identityIn(keys, names));
    return item === undefined ? `${formatPath(path)}[${name}]` : absentItems(inner, item, path);
  });
}

/** The items of map lists that a manager has applied at this version, and that the object lacks. */
export function absentAppliedItems(object: JsonObject): string[] {
  return appliesOf(object)
    .filter(({ apiVersion }) => apiVersion === object.apiVersion)
    .flatMap(({ fieldsV1 }) => absentItems({ ...(fieldsV1 as JsonObject), "f:metadata": undefined }, object, []));
}
