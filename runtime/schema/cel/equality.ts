// `==`, `in` and the `+` of lists. The left side decides: a set or a map list ignores order only when it is there.
import { isObject, jsonEqual, own } from "../../core/json.js";
import { identityOf } from "../counterpart.js";
import type { JsonSchema } from "../schema.js";
import type { Budget } from "./budget.js";
import { fail, giveUp } from "./failures.js";
import { escapeName } from "./field-names.js";
import { hasTypedFormat, listFrom, toJson } from "./from-json.js";
import { compare, compareQuantities, compareVersions } from "./order.js";
import { type Ip, is, itemsOf, type List, listOf, type Mapping, numberIn, typeOf, type Value } from "./values.js";

/** What makes two items of a set or a map list the same item. Undefined for a list that is neither. */
function identifierFor(schema: JsonSchema, budget: Budget): ((item: unknown) => string) | undefined {
  const paid = (identity: string): string => {
    budget.spendOnText(identity.length);
    return identity;
  };
  if (schema["x-kubernetes-list-type"] === "map") {
    // The server looks for each key under its escaped name, and so does not find one such as `namespace`.
    const keys = (schema["x-kubernetes-list-map-keys"] ?? []).map(escapeName);
    return (item) => paid(identityOf(item, keys));
  }
  if (schema["x-kubernetes-list-type"] !== "set") return undefined;
  const { items = {} } = schema;
  // For these the server compares typed items with raw ones, and its answer depends on how they were written.
  if (hasTypedFormat(items) || ["number", "object", "array"].includes(items.type ?? "")) {
    giveUp("it compares or adds sets of items other than plain strings, integers and booleans");
  }
  return (item) => paid(JSON.stringify(item));
}

function listsEqual(a: List, b: List, budget: Budget): boolean {
  if (a.size !== b.size) return false;
  if (a.size === 0) return true;
  const identify = a.source && identifierFor(a.source.schema, budget);
  if (!identify) return itemsOf(a, budget).every((item, index) => equals(item, b.at(index), budget));
  const indexes = new Map(a.source.json.map((item, index) => [identify(item), index]));
  return itemsOf(b, budget).every((item) => {
    const index = indexes.get(identify(toJson(item)));
    return index !== undefined && equals(a.at(index), item, budget);
  });
}

function sameJson(a: unknown, b: unknown, budget: Budget): boolean {
  budget.spendOnText(JSON.stringify([a, b]).length);
  return jsonEqual(a, b);
}

function bothAbsentOrEqual(a: Value | undefined, b: Value | undefined, budget: Budget): boolean {
  return a === undefined || b === undefined ? a === b : equals(a, b, budget);
}

function mappingsEqual(a: Mapping, b: Mapping, budget: Budget): boolean {
  if (a.keys().length !== b.keys().length) return false;
  budget.spend(a.keys().length);
  const { source } = a;
  if (!source) return a.keys().every((key) => bothAbsentOrEqual(a.find(key), b.find(key), budget));
  return Object.entries(source.json).every(([key, field]) => {
    if (source.declares(key)) return bothAbsentOrEqual(a.find(key), b.find(key), budget);
    // A field that rules cannot see still counts, if both sides have it.
    const other = own(b.source?.json ?? fail("no such overload"), key);
    return other === undefined || sameJson(field, other, budget);
  });
}

function sameIp(a: Ip, b: Ip): boolean {
  return a.width === b.width && a.bits === b.bits;
}

export function equals(a: Value, b: Value, budget: Budget): boolean {
  budget.spend(1);
  if (typeof a === "string") budget.spendOnText(typeof b === "string" ? Math.min(a.length, b.length) : 0);
  if (typeof a === "string" || typeof a === "boolean" || a === null || b === null) return a === b;
  if (numberIn(a) !== undefined && numberIn(b) !== undefined) return compare(a, b) === 0;
  if (typeof a === "bigint" && (typeof b === "string" || typeof b === "boolean")) return false;
  if (is(a, "list") && is(b, "list")) return listsEqual(a, b, budget);
  if (is(a, "map") && is(b, "map")) return mappingsEqual(a, b, budget);
  if (is(a, "optional") && is(b, "optional")) return bothAbsentOrEqual(a.value, b.value, budget);
  if (is(a, "unknown") && is(b, "unknown")) return sameJson(a.json, b.json, budget);
  if (is(a, "type") && is(b, "type")) return a.of === b.of;
  if (is(a, "format") && is(b, "format")) return a.accepts === b.accepts;
  if (is(a, "ip") && is(b, "ip")) return sameIp(a, b);
  if (is(a, "cidr") && is(b, "cidr")) return sameIp(a.ip, b.ip) && a.prefixLength === b.prefixLength;
  if (is(a, "semver") && is(b, "semver")) return compareVersions(a, b) === 0;
  if (is(a, "quantity") && is(b, "quantity")) {
    return b.isComputed ? fail("no such overload") : compareQuantities(a, b) === 0;
  }
  if (is(a, "url") && is(b, "url")) {
    if (a.scheme !== b.scheme || a.host !== b.host || a.path !== b.path || a.query !== b.query) return false;
    return a.text === b.text || giveUp("it compares URLs that differ only in their user, fragment or spelling");
  }
  if (typeOf(a) !== typeOf(b)) giveUp(`it compares a value of type ${typeOf(a)} with one of type ${typeOf(b)}`);
  if (is(a, "bytes")) budget.spendOnText(a.length);
  return compare(a, b) === 0;
}

export function contains(list: List, wanted: Value, budget: Budget): boolean {
  for (let index = 0; index < list.size; index++) {
    const item = list.at(index);
    if (list.source ? equals(item, wanted, budget) : equals(wanted, item, budget)) return true;
  }
  return false;
}

/** For a set this is the union. For a map list it is a merge, in which the right side wins. */
export function concatenate(a: List, b: List, budget: Budget): List {
  if (!a.source) return a.size === 0 ? b : listOf([...itemsOf(a, budget), ...itemsOf(b, budget)]);
  const { json, schema } = a.source;
  budget.spend(json.length);
  const added = itemsOf(b, budget).map(toJson);
  const identify = identifierFor(schema, budget);
  if (!identify) return listFrom([...json, ...added], schema);
  const items = [...json];
  const indexes = new Map(json.map((item, index) => [identify(item), index]));
  for (const item of added) {
    const identity = identify(item);
    const index = indexes.get(identity) ?? items.length;
    items[index] = item;
    // The server does not merge the right side's objects with each other.
    if (!isObject(item)) indexes.set(identity, index);
  }
  return listFrom(items, schema);
}
