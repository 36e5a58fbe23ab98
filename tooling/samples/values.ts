// Which values a schema's own keywords allow, and how one is made. Samples, `checkRoundTrips` and `checkSpecs` start from these.
// Rules over several fields are left to `checkResource`, or to the server.
import { type JsonObject, own } from "../../runtime/core/json.js";
import { fieldOf, type JsonSchema, mapValuesOf } from "../../runtime/schema/schema.js";
import { textFaults } from "../../runtime/schema/scalars.js";
import { valueFaults } from "../../runtime/schema/values.js";
import { formatExample } from "./format-examples.js";
import { textMatching } from "./pattern-text.js";

/** The type of an embedded resource. */
export const EMBEDDED_TYPE = { apiVersion: "v1", kind: "ConfigMap" };

/** A schema cannot make a sample longer than this in any direction. */
export const MAX_REPEATS = 64;
const MAX_VALUES = 5000;

export const GUESSES =
  "example example.com example.com/example https://example.com oci://example.com/example Example 1 1m 1Gi v1 1.0.0 /example a A".split(
    " ",
  );

export function fits(value: unknown, schema: JsonSchema): boolean {
  const faults = valueFaults(value, schema, { old: undefined, isUnchanged: false });
  return faults.every(({ severity }) => severity !== "error");
}

/** It leaves out the schema's choices, which a search may still have to meet. */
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

/** A text that a person might write, if one fits. */
export function guessedText(keywords: JsonSchema, variant = 0): string | undefined {
  const { format, minLength = 0 } = keywords;
  const known = formatExample(format);
  return (known ? [known] : GUESSES)
    .map((it) => (variant === 0 ? it : `${it}${variant + 1}`).padEnd(Math.min(minLength, MAX_REPEATS), "a"))
    .find((it) => fitsText(it, keywords));
}

function smallestText(keywords: JsonSchema, variant: number): string {
  const made = guessedText(keywords, variant) ?? textOfPattern(keywords.pattern || ".*", keywords, variant);
  return made !== undefined && fitsText(made, keywords) ? made : (formatExample(keywords.format) ?? "FILL-ME-IN");
}

function smallestNumber(keywords: JsonSchema, isWhole: boolean, variant: number): number {
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum, exclusiveMaximum, multipleOf } = keywords;
  const step = multipleOf ?? 1;
  const isInRange = (value: number): boolean =>
    (isWhole ? Number.isInteger(value) : Number.isFinite(value)) &&
    (exclusiveMinimum ? value > minimum : value >= minimum) &&
    (exclusiveMaximum ? value < maximum : value <= maximum);
  const above = Math.ceil(minimum / step) * step;
  const below = Math.floor(maximum / step) * step;
  const first = [step, above, above + step, below, below - step, (minimum + maximum) / 2].find(isInRange) ?? 0;
  return [first + variant * step, first - variant * step].find(isInRange) ?? first;
}

function smallestScalar(schema: JsonSchema, variant: number): unknown {
  const { type, enum: allowed } = schema;
  if (allowed) {
    const ordered = [...allowed.filter((it) => it !== ""), ...allowed.filter((it) => it === "")];
    return ordered[variant % ordered.length] ?? "";
  }
  if (type === "string") return smallestText(schema, variant);
  if (type === "boolean") return variant % 2 === 1;
  return type || schema["x-kubernetes-int-or-string"] ? smallestNumber(schema, type !== "number", variant) : {};
}

/** The keys that an object cannot do without. */
export function neededKeys(schema: JsonSchema, variant = 0): string[] {
  const { required = [], properties = {}, minProperties = 0, oneOf, anyOf, allOf = [] } = schema;
  const wanted = [...required, ...[oneOf?.[0], anyOf?.[0], ...allOf].flatMap((it) => it?.required ?? [])];
  // Items that must differ cannot all leave their keys to the defaults.
  const keys = new Set(wanted.filter((key) => variant > 0 || own(properties, key)?.default === undefined));
  const extra = Array.from({ length: mapValuesOf(schema) ? Math.min(minProperties, MAX_REPEATS) : 0 }, (_, index) =>
    smallestText({}, index),
  );
  for (const key of [...Object.keys(properties), ...extra]) if (keys.size < minProperties) keys.add(key);
  return [...keys];
}

/** Each `variant` gives another value, where the schema leaves room for one. */
export function smallestValue(root: JsonSchema | undefined, rootVariant = 0): unknown {
  let valueCount = 0;

  function object(schema: JsonSchema, variant: number): JsonObject {
    const fields = neededKeys(schema, variant).map((key) => [key, value(fieldOf(schema, key), variant)] as const);
    return { ...Object.fromEntries(fields), ...(schema["x-kubernetes-embedded-resource"] && EMBEDDED_TYPE) };
  }

  function value(schema: JsonSchema | undefined, variant: number): unknown {
    valueCount++;
    if (!schema || valueCount > MAX_VALUES) return {};
    if (schema.type === "object") return object(schema, variant);
    if (schema.type !== "array") return smallestScalar(schema, variant);
    const length = Math.min(schema.minItems ?? 0, MAX_REPEATS);
    const mustDiffer = ["set", "map"].includes(schema["x-kubernetes-list-type"] ?? "");
    return Array.from({ length }, (_, index) => value(schema.items, mustDiffer ? index : 0));
  }

  return value(root, rootVariant);
}
