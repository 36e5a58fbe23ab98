// Reads and edits `metadata.managedFields`, the server's record of which writer set which field. Pure.
import { getOrCreate } from "../../core/collections.js";
import { digest, isObject, type JsonObject, own, valueAt } from "../../core/json.js";
import type { ObjectMeta } from "../../resource/metadata.js";

/**
 * A tree of fields. A key is `f:<name>` for a field, `k:<json>` for a list item by its keys, `v:<json>` for a member
 * of a set, or `.` for the node itself. A leaf stands for its whole value.
 */
export interface FieldSet {
  readonly [key: string]: FieldSet;
}

export interface ManagerEntry extends JsonObject {
  readonly manager?: string;
  readonly operation?: "Apply" | "Update";
  readonly apiVersion?: string;
  readonly subresource?: string;
  readonly fieldsV1?: FieldSet;
}

export function entriesOf(metadata: ObjectMeta): readonly ManagerEntry[] {
  return metadata.managedFields ?? [];
}

export function isApplyOf(manager: string, entry: ManagerEntry): boolean {
  return entry.manager === manager && entry.operation === "Apply" && !entry.subresource;
}

/** What this manager last applied and still owns. */
export function appliedFields(manager: string, metadata: ObjectMeta): FieldSet | undefined {
  return entriesOf(metadata).find((entry) => isApplyOf(manager, entry))?.fieldsV1;
}

export function isLeaf(set: FieldSet): boolean {
  return Object.keys(set).length === 0;
}

export function ownsNode(set: FieldSet): boolean {
  return isLeaf(set) || "." in set;
}

/** Undefined if nothing is left. */
export function subtract(set: FieldSet, taken: FieldSet | undefined): FieldSet | undefined {
  if (!taken) return set;
  const children = Object.entries(set).flatMap(([key, child]) => {
    const rest = key === "." ? undefined : subtract(child, own(taken, key));
    return rest ? [[key, rest] as const] : [];
  });
  const keepsNode = ownsNode(set) && !ownsNode(taken);
  if (children.length === 0) return keepsNode ? {} : undefined;
  return Object.fromEntries(keepsNode ? [[".", {}], ...children] : children);
}

/** All that either of two writers owns. */
export function joined(a: FieldSet, b: FieldSet): FieldSet {
  // A leaf stands for the node itself, which a node with members says by ".".
  const join = (x: FieldSet | undefined, y: FieldSet | undefined): FieldSet => {
    if (!x || !y) return x ?? y ?? {};
    return isLeaf(x) === isLeaf(y) ? joined(x, y) : { ".": {}, ...x, ...y };
  };
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, join(own(a, key), own(b, key))]));
}

/** Finds the node of `list` for an item. A key that the item lacks is one that the server fills in, such as a port's protocol. */
export function nodeFinder(list: FieldSet | undefined): (item: unknown) => FieldSet | undefined {
  const keyOfItem = memberFinder(list);
  return (item) => {
    const key = keyOfItem(item);
    return key === undefined ? undefined : own(list, key);
  };
}

/** The same, but it finds the node's key. Making one takes time in proportion to the list, and a call does not. */
export function memberFinder(list: FieldSet | undefined): (item: unknown) => string | undefined {
  const members = Object.keys(list ?? {});
  const parsed = (prefix: string): (readonly [unknown, string])[] =>
    members.filter((key) => key.startsWith(prefix)).map((key) => [JSON.parse(key.slice(2)) as unknown, key] as const);
  const byValue = new Map(parsed("v:").map(([value, key]) => [identityOf(value), key]));
  const keyed = parsed("k:");
  const names = [...new Set(keyed.flatMap(([identity]) => Object.keys(identity as JsonObject)))];
  // One index for each choice of keys that items come with.
  const indexes = new Map<string, Map<string, string>>();
  const find = (item: unknown, given: readonly string[]): string | undefined => {
    const index = getOrCreate(
      indexes,
      JSON.stringify(given),
      () => new Map(keyed.toReversed().map(([identity, key]) => [identityBy(given, identity), key])),
    );
    return index.get(identityBy(given, item));
  };
  return (item) => {
    if (keyed.length === 0 || !isObject(item)) return byValue.get(identityOf(item));
    return find(item, keysGivenIn(item, names));
  };
}

/** Those of a list's keys for which the item has a value. */
export function keysGivenIn(item: unknown, keys: readonly string[]): string[] {
  return keys.filter((key) => (valueAt(item, [key]) ?? undefined) !== undefined);
}

/** A text that two items share if they agree in these keys. */
export function identityBy(keys: readonly string[], item: unknown): string {
  return JSON.stringify(keys.map((key) => valueAt(item, [key])));
}

/** A text that only equal values share. */
export function identityOf(value: unknown): string {
  return typeof value === "object" ? `#${digest(value)}` : JSON.stringify(value);
}

/** How the server tells a list's items apart. */
export type ListType = { readonly is: "keyed"; readonly keys: readonly string[] } | { readonly is: "set" | "atomic" };

/** `nodes` are the list's nodes in every writer's set. If nobody owns it, items with names are taken to go by them. */
export function listTypeOf(nodes: readonly FieldSet[], items: readonly unknown[]): ListType {
  const member = nodes.flatMap((node) => Object.keys(node)).find((key) => key !== ".");
  if (member?.startsWith("k:")) return { is: "keyed", keys: Object.keys(JSON.parse(member.slice(2)) as JsonObject) };
  if (member) return { is: "set" };
  const areNamed = nodes.length === 0 && items.every((item) => isObject(item) && "name" in item);
  return areNamed ? { is: "keyed", keys: ["name"] } : { is: "atomic" };
}
