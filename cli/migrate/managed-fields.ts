// Moves entries of `managedFields` from versions that are no longer served to one that is. Pure.
// A deleted entry would leave all its fields without an owner, so that no apply could remove them. A moved one keeps
// every field that has the same path in both versions, and the others are reported.
import { type FieldSet, isLeaf, type ManagerEntry } from "../../runtime/controller/children/field-sets.js";
import { isObject, jsonEqual, own } from "../../runtime/core/json.js";
import { fieldOf, type JsonSchema } from "../../runtime/schema/schema.js";
import type { Target } from "./target.js";

/** A field that a manager had applied, and that has no such path in the new version. */
export interface Disowned {
  readonly manager: string;
  readonly path: string;
}

export interface Cleaned {
  readonly entries: readonly ManagerEntry[];
  readonly disowned: readonly Disowned[];
}

type Destination = Pick<Target, "kind" | "schema" | "servedApiVersions">;

const ANYTHING: JsonSchema = { "x-kubernetes-preserve-unknown-fields": true };

function hasKeysOf(list: JsonSchema, keysText: string): boolean {
  const keys: unknown = JSON.parse(keysText);
  const declared = list["x-kubernetes-list-map-keys"] ?? [];
  return isObject(keys) && jsonEqual(Object.keys(keys).sort(), [...declared].sort());
}

/** Undefined if the schema has no place for this key of a field set. */
function schemaAt(schema: JsonSchema, key: string, isRoot: boolean): JsonSchema | undefined {
  const [type, name] = [key.slice(0, 2), key.slice(2)];
  if (key === "." || schema === ANYTHING) return ANYTHING;
  if (type === "k:") return hasKeysOf(schema, name) ? schema.items : undefined;
  if (type === "v:") return schema["x-kubernetes-list-type"] === "set" ? schema.items : undefined;
  const isResource = isRoot || schema["x-kubernetes-embedded-resource"];
  if (isResource && ["apiVersion", "kind", "metadata"].includes(name)) return ANYTHING;
  const isOpen = schema["x-kubernetes-preserve-unknown-fields"] || schema.additionalProperties === true;
  return fieldOf(schema, name) ?? (isOpen ? ANYTHING : undefined);
}

/** `kept` is undefined if nothing is, since an empty set would stand for the whole value. */
function fit(set: FieldSet, schema: JsonSchema, path: string): { kept: FieldSet | undefined; lost: string[] } {
  if (isLeaf(set)) return { kept: set, lost: [] };
  const parts = Object.entries(set).map(([key, below]) => {
    const inner = schemaAt(schema, key, path === "");
    const innerPath = key.startsWith("f:") ? `${path}${path && "."}${key.slice(2)}` : `${path}[*]`;
    return { key, ...(inner ? fit(below, inner, innerPath) : { kept: undefined, lost: [innerPath] }) };
  });
  const kept = parts.flatMap((part) => (part.kept ? [[part.key, part.kept] as const] : []));
  return { kept: kept.length > 0 ? Object.fromEntries(kept) : undefined, lost: parts.flatMap(({ lost }) => lost) };
}

function union(first: FieldSet | undefined, second: FieldSet | undefined): FieldSet {
  if (!first || !second) return first ?? second ?? {};
  if (isLeaf(first) !== isLeaf(second)) return { ".": {}, ...first, ...second };
  const keys = Object.keys({ ...first, ...second });
  return Object.fromEntries(keys.map((key) => [key, union(own(first, key), own(second, key))]));
}

/** The server keeps only one of several entries that agree in these. */
function withoutTwins(entries: readonly ManagerEntry[]): ManagerEntry[] {
  const byIdentity = new Map<string, ManagerEntry>();
  for (const entry of entries) {
    const identity = JSON.stringify([entry.manager, entry.operation, entry.subresource, entry.apiVersion]);
    const twin = byIdentity.get(identity);
    byIdentity.set(identity, twin ? { ...entry, fieldsV1: union(twin.fieldsV1, entry.fieldsV1) } : entry);
  }
  return [...byIdentity.values()];
}

/** Undefined if every entry is of a served version. */
export function cleanEntries(entries: readonly ManagerEntry[], to: Destination): Cleaned | undefined {
  const isServed = ({ apiVersion }: ManagerEntry): boolean => to.servedApiVersions.includes(String(apiVersion));
  if (entries.every(isServed)) return undefined;
  const moves = entries.map((entry): Cleaned => {
    if (isServed(entry)) return { entries: [entry], disowned: [] };
    const { kept, lost } = fit(entry.fieldsV1 ?? {}, to.schema, "");
    // Only an apply removes what its manager has stopped sending.
    const paths = entry.operation === "Apply" ? [...new Set(lost)] : [];
    return {
      entries: kept ? [{ ...entry, apiVersion: to.kind.apiVersion, fieldsV1: kept }] : [],
      disowned: paths.map((path) => ({ manager: entry.manager ?? "", path })),
    };
  });
  return {
    entries: withoutTwins(moves.flatMap((move) => move.entries)),
    disowned: moves.flatMap((move) => move.disowned),
  };
}
