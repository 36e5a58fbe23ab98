// Values that a person might give a field, close to the one that it has. Pure.
// A schema allows far more than a controller can use: a random text is no image, port or name. So where the schema and
// the field's name say too little, there is no value.
import { isObject, jsonEqual } from "../../runtime/core/json.js";
import type { JsonSchema } from "../../runtime/schema/schema.js";
import { valueFaults } from "../../runtime/schema/values.js";
import { formatExample } from "../../tooling/samples/format-examples.js";

/** A count of pods or claims beyond this would only slow the test down. */
const LARGEST_BOUND = 5;
const FREE_TEXT =
  /(name|image|tag|host|domain|owner|user|message|text|greeting|description|title|prefix|suffix)(e?s)?$/i;
const TEXTS_FOR_PATTERNS = ["example", "1Gi", "1m", "1.0.0", "v1", "example.com", "/example", "1"];

export function fits(value: unknown, schema: JsonSchema): boolean {
  return valueFaults(value, schema, { old: undefined, isUnchanged: false }).every(
    ({ severity }) => severity !== "error",
  );
}

/** It keeps the form of a quantity, a version, an address or a schedule. */
function nearTexts(text: string, name: string, { pattern, format }: JsonSchema): string[] {
  if (format && formatExample(format) !== undefined && !/duration|hostname|name$/.test(format)) return [];
  const [, before, digits, after] = /^(.*?)(\d+)(\D*)$/s.exec(text) ?? [];
  const isWord = digits !== undefined && /^[A-Za-z]+\d+$/.test(text) && !FREE_TEXT.test(name);
  if (digits !== undefined && !isWord && digits.length < 10) {
    const number = Number(digits);
    const isSize = before === "" && /^[A-Za-z]+$/.test(after ?? "");
    return [`${before}${String(isSize || number < 2 ? number + 1 : number - 1).padStart(digits.length, "0")}${after}`];
  }
  return FREE_TEXT.test(name) || pattern ? [text.replace(/(?<=[a-z])(?=[^a-z]*$)/, "b")] : [];
}

function nearNumbers(number: number, { minimum, maximum, multipleOf: step = 1 }: JsonSchema): number[] {
  const bounds = [minimum, maximum].flatMap((bound) =>
    bound !== undefined && bound >= 0 && bound <= LARGEST_BOUND ? bound : [],
  );
  return [number + step, ...(number - step > 0 ? [number - step] : []), ...bounds];
}

/** Other values for a field that has one. */
export function nearValues(value: unknown, name: string, schema: JsonSchema): unknown[] {
  const candidates =
    schema.enum ??
    (typeof value === "boolean" ? [!value] : undefined) ??
    (typeof value === "number" ? nearNumbers(value, schema) : undefined) ??
    (typeof value === "string" ? nearTexts(value, name, schema) : []);
  return [...new Set(candidates)].filter((it) => !jsonEqual(it, value) && fits(it, schema));
}

function firstTexts(name: string, { format, pattern }: JsonSchema): string[] {
  const example = formatExample(format);
  if (example !== undefined) return [example];
  if (/images?$/i.test(name)) return ["example.com/app:1"];
  if (pattern) return TEXTS_FOR_PATTERNS;
  return FREE_TEXT.test(name) ? ["example"] : [];
}

/** An object needs a value for each field that it requires. Anything that the schema does not describe has none. */
function firstObject({ properties, required = [], ...schema }: JsonSchema): unknown[] {
  if (schema["x-kubernetes-embedded-resource"] || (!properties && schema["x-kubernetes-preserve-unknown-fields"])) {
    return [];
  }
  const fields = required.map((key) => [key, firstValues(key, properties?.[key] ?? {})[0]] as const);
  return fields.every(([, value]) => value !== undefined) ? [Object.fromEntries(fields)] : [];
}

/** Values for a field that has none, the plainest first. */
export function firstValues(name: string, schema: JsonSchema): unknown[] {
  const candidates = (): readonly unknown[] => {
    if (schema.default !== undefined && !isObject(schema.default) && !Array.isArray(schema.default)) {
      return [...nearValues(schema.default, name, schema), schema.default];
    }
    if (schema.enum) return schema.enum;
    if (schema.type === "boolean") return [true, false];
    if (schema.type === "string" || schema["x-kubernetes-int-or-string"]) {
      return firstTexts(name, schema)
        .filter((it) => fits(it, schema))
        .slice(0, 1);
    }
    if (schema.type === "object") return firstObject(schema);
    if (schema.type === "array") {
      return firstValues(name, schema.items ?? {})
        .slice(0, 1)
        .map((item) => [item]);
    }
    if (schema.type !== "integer" && schema.type !== "number") return [];
    return /ports?$/i.test(name) ? [8080] : [Math.max(2, schema.minimum ?? 0), 1];
  };
  return candidates().filter((it) => it !== null && fits(it, schema));
}
