// One spelling for each meaning, so that a file and the server's copy of it compare as equal.
import { compareText, digest, isObject, type JsonObject, own } from "../../runtime/core/json.js";
import type { JsonSchema } from "../../runtime/schema/schema.js";
import type { Place } from "../crd/place.js";
import { INT_OR_STRING } from "./shape.js";

/** Checks a keyword's value. Gives its normal form, or undefined if it says no more than its absence would. */
type Reader = (value: unknown, place: Place) => unknown;

const flag: Reader = (value, place) => place.flag(value) || undefined;
const text: Reader = (value, place) => place.matching(value, /^/, "It must be text: quote it.") || undefined;

const number: Reader = (value, place) => {
  if (!Number.isFinite(value)) throw place.error(value, "It must be a number, without quotes.");
  return value;
};

function unless(implied: unknown, read: Reader): Reader {
  return (value, place) => (value === implied ? undefined : read(value, place));
}

/** A list whose order means nothing. */
function unordered(read: Reader): Reader {
  return (value, place) => {
    const items = place.list(value).map((item, index) => read(item, place.at(index)));
    const keyed = items.map((item) => ({ item, key: sortKeyOf(item) }));
    return items.length > 0 ? keyed.sort((a, b) => compareText(a.key, b.key)).map(({ item }) => item) : undefined;
  };
}

/** Equal exactly for equal JSON values. */
export function sortKeyOf(value: unknown): string {
  return typeof value === "object" && value !== null ? `{${digest(value)}` : JSON.stringify(value);
}

const names = unordered((value, place) => place.matching(value, /^/, "It must be text: quote it."));

const properties: Reader = (value, place) => {
  const fields = Object.entries(place.object(value)).map(([key, field]) => [key, normalSchema(field, place.at(key))]);
  return fields.length > 0 ? Object.fromEntries(fields) : undefined;
};

const rule: Reader = (value, place) => {
  const raw = place.object(value);
  const expression = place.at("rule").matching(raw.rule, /\S/, "It must be a CEL expression, as text.");
  return { ...withoutZeroValues(raw), rule: expression.trim() };
};

const READERS: Readonly<Record<string, Reader>> = {
  description: () => undefined,
  type: text,
  format: text,
  pattern: text,
  nullable: flag,
  enum: unordered((value) => value),
  minimum: number,
  maximum: number,
  exclusiveMinimum: flag,
  exclusiveMaximum: flag,
  multipleOf: number,
  minLength: unless(0, number),
  maxLength: number,
  minItems: unless(0, number),
  maxItems: number,
  minProperties: unless(0, number),
  maxProperties: number,
  uniqueItems: flag,
  required: names,
  properties,
  items: normalSchema,
  additionalProperties: (value, place) => (typeof value === "boolean" ? value : normalSchema(value, place)),
  allOf: unordered(normalSchema),
  anyOf: unordered(normalSchema),
  oneOf: unordered(normalSchema),
  not: normalSchema,
  "x-kubernetes-int-or-string": flag,
  "x-kubernetes-preserve-unknown-fields": flag,
  "x-kubernetes-embedded-resource": flag,
  "x-kubernetes-list-type": unless("atomic", text),
  "x-kubernetes-list-map-keys": names,
  "x-kubernetes-map-type": unless("granular", text),
  "x-kubernetes-validations": unordered(rule),
};

/** Without what Go leaves out when it writes a struct. */
export function withoutZeroValues(object: JsonObject): JsonObject {
  const isZero = (value: unknown): boolean => !value || (Array.isArray(value) && value.length === 0);
  return Object.fromEntries(Object.entries(object).filter(([, value]) => !isZero(value)));
}

function repeatsIntOrString({ anyOf, [INT_OR_STRING]: isIntOrString }: JsonObject): boolean {
  if (!isIntOrString || !Array.isArray(anyOf)) return false;
  const types = anyOf.map((branch) => (isObject(branch) && Object.keys(branch).length === 1 ? branch.type : ""));
  return types.sort().join() === "integer,string";
}

/** The schema with no descriptions, no keywords at their defaults, and its unordered lists sorted. */
export function normalSchema(value: unknown, place: Place): JsonSchema {
  const raw = place.object(value, "It must be a schema, such as {type: string}.");
  const keywords = Object.entries(raw).flatMap(([keyword, given]): [string, unknown][] => {
    if (given === null || given === undefined) return [];
    const read = own(READERS, keyword);
    const normal = read ? read(given, place.at(keyword)) : given;
    return normal === undefined ? [] : [[keyword, normal]];
  });
  const schema = Object.fromEntries(keywords);
  if (repeatsIntOrString(schema)) delete schema.anyOf;
  return schema;
}
