// What `managedFields` say of a server-side apply that went through other versions.
import { isObject, type JsonObject, jsonEqual, own, valueAt } from "../../core/json.js";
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

/** A field or an item that a manager owns. */
interface Owned {
  /** Such as `spec.ports[{"name":"web"}].port`. */
  readonly place: string;
  readonly isItem: boolean;
  /** What each of some objects has there. */
  readonly values: readonly unknown[];
}

/** Each comes before those within it. */
function ownedIn(fields: unknown, sides: readonly unknown[], parent: string): Owned[] {
  if (!isObject(fields)) return [];
  let lists: Map<string, unknown>[] | undefined;
  function itemsAt(keys: JsonObject): unknown[] {
    const names = Object.keys(keys);
    lists ??= sides.map((it) => itemsByKeys(it, names));
    return lists.map((items) => items.get(identityIn(keys, names)));
  }
  return Object.entries(fields).flatMap(([key, inner]) => {
    const [name, isItem] = [key.slice(2), key.startsWith("k:")];
    if (!isItem && !key.startsWith("f:")) return [];
    const place = isItem ? `${parent}[${name}]` : `${parent}${parent && "."}${name}`;
    const values = isItem
      ? itemsAt(JSON.parse(name) as JsonObject)
      : sides.map((it) => (isObject(it) ? own(it, name) : undefined));
    return [{ place, isItem, values }, ...ownedIn(inner, values, place)];
  });
}

/** Of these entries, those at the version of the first side count. */
function ownedBy(entries: readonly JsonObject[], sides: readonly JsonObject[]): Owned[] {
  return entries
    .filter(({ apiVersion }) => apiVersion === sides[0]?.apiVersion)
    .flatMap(({ fieldsV1 }) => ownedIn({ ...(fieldsV1 as JsonObject), "f:metadata": undefined }, sides, ""));
}

/**
 * The stored items of map lists that a manager applies at this version, and that the object has lost.
 * An apply can lose only a stored item, and only at another manager's version. Any other absence is a mutator's doing.
 */
export function lostAppliedItems(object: JsonObject, old: JsonObject): string[] {
  if ([object, old].flatMap(entriesOf).every(({ apiVersion }) => apiVersion === object.apiVersion)) return [];
  return ownedBy(appliesOf(object), [object, old])
    .filter(({ isItem, values: [now, stored] }) => isItem && now === undefined && stored !== undefined)
    .map(({ place }) => place);
}

/** Whether this write is an apply that may have given fields up, on its way through that other version. */
export function isApplyThrough(object: JsonObject, old: JsonObject, apiVersion: string): boolean {
  const fieldsOf = (it: JsonObject): unknown[] =>
    appliesOf(it).flatMap((entry) => (entry.apiVersion === object.apiVersion ? [entry.fieldsV1] : []));
  return entriesOf(object).some((it) => it.apiVersion === apiVersion) && !jsonEqual(fieldsOf(object), fieldsOf(old));
}

/**
 * The fields that an apply has given up, and that are still there although no manager has them.
 * `shown` is the object with only what the other version shows, which a manager there may own.
 */
export function abandonedFields(object: JsonObject, old: JsonObject, shown: JsonObject): string[] {
  const owned = new Set(ownedBy(entriesOf(object), [object]).map(({ place }) => place));
  return ownedBy(appliesOf(old), [object, old, shown])
    .filter(({ place, values: [now] }) => now !== undefined && !owned.has(place))
    .filter(
      ({ values: [now, stored, seen] }) => jsonEqual(now, stored) && (isObject(now) ? !seen : !jsonEqual(now, seen)),
    )
    .map(({ place }) => place);
}
