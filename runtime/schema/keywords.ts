import { formatPath, isObject, own } from "../core/json.js";
import { shown } from "./faults.js";
import type { JsonSchema, Path } from "./schema.js";

type Reader = (value: unknown, path: Path) => unknown;

function refuse(value: unknown, path: Path, expected: string): never {
  throw new TypeError(`${formatPath(path)} is ${shown(value)}. It must be ${expected}.`);
}

const kept =
  (expected: string, fits: (value: unknown) => boolean): Reader =>
  (value, path) =>
    fits(value) ? value : refuse(value, path, expected);
const listOf =
  (read: Reader): Reader =>
  (value, path) =>
    Array.isArray(value) ? value.map((item, index) => read(item, [...path, index])) : refuse(value, path, "a list");
const oneOf = (...words: string[]): Reader => kept(`one of ${words.join(", ")}`, (it) => words.includes(it as string));

const anything: Reader = (value) => value;
const text = kept("text, in quotes", (it) => typeof it === "string");
const flag = kept("true or false, without quotes", (it) => typeof it === "boolean");
const number = kept("a number, without quotes", Number.isFinite);
const count = kept("a whole number, without quotes", Number.isInteger);
const rule = kept("a mapping with a rule", (it) => isObject(it) && typeof it.rule === "string");

const KEYWORDS: Readonly<Record<keyof JsonSchema, Reader>> = {
  type: text,
  nullable: flag,
  default: anything,
  enum: listOf(anything),
  format: text,
  pattern: text,
  minLength: count,
  maxLength: count,
  minimum: number,
  maximum: number,
  exclusiveMinimum: flag,
  exclusiveMaximum: flag,
  multipleOf: number,
  items: readKeywords,
  minItems: count,
  maxItems: count,
  required: listOf(text),
  minProperties: count,
  maxProperties: count,
  allOf: listOf(readKeywords),
  anyOf: listOf(readKeywords),
  oneOf: listOf(readKeywords),
  not: readKeywords,
  properties: (value, path) =>
    isObject(value)
      ? Object.fromEntries(Object.entries(value).map(([key, it]) => [key, readKeywords(it, [...path, key])]))
      : refuse(value, path, "a mapping"),
  additionalProperties: (value, path) => (typeof value === "boolean" ? value : readKeywords(value, path)),
  "x-kubernetes-int-or-string": flag,
  "x-kubernetes-preserve-unknown-fields": flag,
  "x-kubernetes-embedded-resource": flag,
  "x-kubernetes-list-type": oneOf("atomic", "set", "map"),
  "x-kubernetes-list-map-keys": listOf(text),
  "x-kubernetes-map-type": oneOf("granular", "atomic"),
  "x-kubernetes-validations": listOf(rule),
};

/** A schema with only the keywords that have an effect. It throws if one has the wrong type. `path` is for that message. */
export function readKeywords(raw: unknown, path: Path): JsonSchema {
  if (!isObject(raw)) return refuse(raw, path, "a schema, such as {type: string}");
  const schema: Record<string, unknown> = {};
  for (const [keyword, value] of Object.entries(raw)) {
    const read = own<Reader>(KEYWORDS, keyword);
    if (read && value !== null) schema[keyword] = read(value, [...path, keyword]);
  }
  return schema;
}
