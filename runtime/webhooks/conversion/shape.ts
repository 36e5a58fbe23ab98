// A schema, arranged so that one pass copies and prunes a value. Every conversion makes several such copies.
import { type JsonObject, setKey } from "../../core/json.js";
import { OBJECT_HEADER } from "../../schema/prune.js";
import { type JsonSchema, mapValuesOf } from "../../schema/schema.js";

export interface Shape {
  readonly fields: ReadonlyMap<string, Shape>;
  /** Of every other key. Undefined if those are pruned. */
  readonly others: Shape | undefined;
  readonly items: Shape | undefined;
  readonly isNullable: boolean;
  /** The fields that have a default. */
  readonly defaulted: readonly string[];
  /** Whether anything at any depth has one. */
  readonly holdsDefaults: boolean;
}

const NO_FIELDS: Shape = {
  fields: new Map(),
  others: undefined,
  items: undefined,
  isNullable: true,
  defaulted: [],
  holdsDefaults: false,
};
const ANYTHING: Shape = {
  ...NO_FIELDS,
  get others() {
    return ANYTHING;
  },
  get items() {
    return ANYTHING;
  },
};

/** It follows `prune`. `inherited`: a list that preserves unknown fields does so for its items. */
function shapeOf(schema: JsonSchema, inherited = false): Shape {
  const preserves = inherited || schema["x-kubernetes-preserve-unknown-fields"] === true;
  const declared = Object.entries(schema.properties ?? {});
  const header = schema["x-kubernetes-embedded-resource"] ? OBJECT_HEADER : [];
  const fields = new Map([
    ...declared.map(([key, it]) => [key, shapeOf(it)] as const),
    ...header.map((key) => [key, ANYTHING] as const),
  ]);
  const values = mapValuesOf(schema);
  const undeclared = typeof schema.additionalProperties === "boolean" ? NO_FIELDS : preserves ? ANYTHING : undefined;
  // A null in a map keeps its key if a default is about to take its place.
  const others = values
    ? shapeOf({ ...values, nullable: values.nullable || values.default !== undefined })
    : undeclared;
  const items = schema.items ? shapeOf(schema.items, preserves) : preserves ? ANYTHING : undefined;
  const defaulted = declared.flatMap(([key, it]) => (it.default === undefined ? [] : key));
  const holdsDefaults = defaulted.length > 0 || [...fields.values(), others, items].some((it) => it?.holdsDefaults);
  return { fields, others, items, isNullable: schema.nullable === true, defaulted, holdsDefaults };
}

/** Of a resource without its `apiVersion`, `kind` and `metadata`. */
export function bodyShapeOf(schema: JsonSchema): Shape {
  const shape = shapeOf(schema);
  return { ...shape, defaulted: shape.defaulted.filter((key) => !OBJECT_HEADER.includes(key)) };
}

interface Copying {
  /** With no shape for undeclared fields, they are pruned. */
  readonly undeclared: Shape | undefined;
  readonly keysOf: (value: object) => string[];
}

const PRUNED: Copying = { undeclared: undefined, keysOf: Object.keys };
const KEPT: Copying = { undeclared: ANYTHING, keysOf: Object.keys };
const SORTED: Copying = { undeclared: undefined, keysOf: (value) => Object.keys(value).sort() };

/** A copy as JSON, without the nulls that the server would drop. */
function copyOf(value: unknown, shape: Shape, how: Copying): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => copyOf(item, shape.items ?? NO_FIELDS, how) ?? null);
  if (value instanceof Date) return value.toJSON();
  const copy: JsonObject = {};
  for (const key of how.keysOf(value)) {
    const item = (value as JsonObject)[key];
    const field = shape.fields.get(key) ?? shape.others ?? how.undeclared;
    if (!field || item === undefined || Number.isNaN(item) || (item === null && !field.isNullable)) continue;
    setKey(copy, key, copyOf(item, field, how));
  }
  return copy;
}

export function bodyOf(object: JsonObject, shape: Shape, undeclared: "prune" | "keep" = "prune"): JsonObject {
  const { apiVersion: _apiVersion, kind: _kind, metadata: _metadata, ...body } = object;
  return copyOf(body, shape, undeclared === "keep" ? KEPT : PRUNED) as JsonObject;
}

/** A pruned copy for a converter. Its keys are sorted, as the server sorts them, so no result depends on their order. */
export function sortedBodyOf(body: JsonObject, shape: Shape): JsonObject {
  return copyOf(body, shape, SORTED) as JsonObject;
}

export function lacksDefaults(value: unknown, shape: Shape | undefined): boolean {
  if (!shape?.holdsDefaults || typeof value !== "object" || value === null) return false;
  if (Array.isArray(value)) return value.some((item) => lacksDefaults(item, shape.items));
  if (shape.defaulted.some((key) => !Object.hasOwn(value, key))) return true;
  return Object.entries(value).some(([key, item]) => lacksDefaults(item, shape.fields.get(key) ?? shape.others));
}
