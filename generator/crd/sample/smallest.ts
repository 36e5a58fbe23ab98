// The smallest value that a schema's own keywords suggest. Rules and choices are left to the search.
import type { JsonObject } from "../../../runtime/core/json.js";
import { formatExample } from "../../../tooling/samples/format-examples.js";
import { textMatching } from "../../../tooling/samples/pattern-text.js";
import { textFaults } from "../../../runtime/schema/scalars.js";
import type { JsonSchema } from "../../../runtime/schema/schema.js";
import type { ArraySchema, ObjectSchema, ScalarSchema, Schema } from "../model.js";
import { keywordsOf } from "./keywords.js";

/** A schema cannot make a sample longer than this in any direction. */
export const MAX_REPEATS = 64;
const MAX_VALUES = 5000;

export const GUESSES =
  "example example.com example.com/example https://example.com oci://example.com/example Example 1 1m 1Gi v1 1.0.0 /example a A".split(
    " ",
  );

export function fitsText(text: string, keywords: JsonSchema): boolean {
  return [...textFaults(text, keywords)].every(({ severity }) => severity !== "error");
}

/** Texts that differ by `variant`, as far as the pattern lets them. An empty one is the last resort. */
export function textOfPattern(
  pattern: string,
  { minLength = 0, maxLength }: JsonSchema,
  variant = 0,
): string | undefined {
  const attempt = (least: number): string | undefined =>
    textMatching(pattern, { minLength: least, maxLength }, (count) => variant % count);
  return attempt(Math.max(minLength, 1)) ?? attempt(minLength);
}

function smallestText(keywords: JsonSchema, variant: number): string {
  const { format, pattern = "", minLength = 0 } = keywords;
  const known = formatExample(format);
  const guess = (known ? [known] : GUESSES)
    .map((it) => (variant === 0 ? it : `${it}${variant + 1}`).padEnd(Math.min(minLength, MAX_REPEATS), "a"))
    .find((it) => fitsText(it, keywords));
  const made = guess ?? textOfPattern(pattern || ".*", keywords, variant);
  return made !== undefined && fitsText(made, keywords) ? made : (known ?? "FILL-ME-IN");
}

function smallestNumber(keywords: JsonSchema, isWhole: boolean, variant: number): number {
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum, exclusiveMaximum, multipleOf } = keywords;
  const step = multipleOf ?? 1;
  const fits = (value: number): boolean =>
    (isWhole ? Number.isInteger(value) : Number.isFinite(value)) &&
    (exclusiveMinimum ? value > minimum : value >= minimum) &&
    (exclusiveMaximum ? value < maximum : value <= maximum);
  const above = Math.ceil(minimum / step) * step;
  const below = Math.floor(maximum / step) * step;
  const first = [step, above, above + step, below, below - step, (minimum + maximum) / 2].find(fits) ?? 0;
  return [first + variant * step, first - variant * step].find(fits) ?? first;
}

function smallestScalar(schema: ScalarSchema, variant: number): unknown {
  const { type, enum: allowed } = schema;
  if (allowed) {
    const ordered = [...allowed.filter((it) => it !== ""), ...allowed.filter((it) => it === "")];
    return ordered[variant % ordered.length] ?? "";
  }
  if (type === "string") return smallestText(keywordsOf(schema), variant);
  if (type === "any") return {};
  if (type === "boolean") return variant % 2 === 1;
  return smallestNumber(keywordsOf(schema), type !== "number", variant);
}

function keysToWrite(schema: ObjectSchema, variant: number): Set<string> {
  const { required, properties, others } = schema;
  const { minProperties = 0, oneOf, anyOf, allOf = [] } = keywordsOf(schema);
  const wanted = [...required, ...[oneOf?.[0], anyOf?.[0], ...allOf].flatMap((it) => it?.required ?? [])];
  // Items that must differ cannot all leave their keys to the defaults.
  const keys = new Set(wanted.filter((key) => variant > 0 || properties.get(key)?.default === undefined));
  const extra = Array.from({ length: others ? Math.min(minProperties, MAX_REPEATS) : 0 }, (_, index) =>
    smallestText({}, index),
  );
  for (const key of [...properties.keys(), ...extra]) if (keys.size < minProperties) keys.add(key);
  return keys;
}

function hasUniqueItems(schema: ArraySchema): boolean {
  return ["set", "map"].includes(keywordsOf(schema)["x-kubernetes-list-type"] ?? "");
}

/** Each `variant` gives another value, where the schema leaves room for one. */
export function smallest(root: Schema | undefined, rootVariant = 0): unknown {
  let valueCount = 0;

  function object(schema: ObjectSchema, variant: number): JsonObject {
    const fields = [...keysToWrite(schema, variant)].map(
      (key) => [key, value(schema.properties.get(key) ?? schema.others, variant)] as const,
    );
    return { ...Object.fromEntries(fields), ...(schema.embedded && { apiVersion: "v1", kind: "ConfigMap" }) };
  }

  function value(schema: Schema | undefined, variant: number): unknown {
    valueCount++;
    if (!schema || valueCount > MAX_VALUES) return {};
    if (schema.type === "object") return object(schema, variant);
    if (schema.type !== "array") return smallestScalar(schema, variant);
    const length = Math.min(keywordsOf(schema).minItems ?? 0, MAX_REPEATS);
    return Array.from({ length }, (_, index) => value(schema.items, hasUniqueItems(schema) ? index : 0));
  }

  return value(root, rootVariant);
}
