// Values that a person might give a field, close to the one that it has. Pure.
// A schema allows far more than a controller can use: a random text is no image, port or name. So where the schema and
// the field's name say too little, there is no value.
import { isObject, jsonEqual } from "../../runtime/core/json.js";
import { fieldOf, type JsonSchema } from "../../runtime/schema/schema.js";
import { formatExample } from "../../tooling/samples/format-examples.js";
import { fits, guessedText, neededKeys, smallestValue } from "../../tooling/samples/values.js";

/** A count of pods or claims beyond this would only slow the test down. */
const LARGEST_BOUND = 5;
const FREE_TEXT =
  /(name|image|tag|host|domain|owner|user|message|text|greeting|description|title|prefix|suffix)(e?s)?$/i;
/** Nothing can be made, or run, with one of these that does not exist. */
const MUST_EXIST = /(priorityClass|runtimeClass|node|namespace)(Name)?s?$/i;

/** It keeps the form of a quantity, a version, an address or a schedule. */
function nearTexts(text: string, name: string, { pattern, format }: JsonSchema): string[] {
  if (MUST_EXIST.test(name)) return [];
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

function firstTexts(name: string, schema: JsonSchema): string[] {
  if (MUST_EXIST.test(name)) return [];
  if (/images?$/i.test(name)) return ["example.com/app:1"];
  const saysEnough = formatExample(schema.format) ?? schema.pattern ?? FREE_TEXT.test(name);
  const guess = saysEnough ? guessedText(schema) : undefined;
  return guess === undefined ? [] : [guess];
}

/** An object needs a value for each field that it requires. Anything that the schema does not describe has none. */
function firstObject(schema: JsonSchema): unknown[] {
  const isOpen = !schema.properties && schema["x-kubernetes-preserve-unknown-fields"];
  if (schema["x-kubernetes-embedded-resource"] || isOpen) return [];
  // A value is judged before it has its defaults.
  const keys = new Set([...(schema.required ?? []), ...neededKeys(schema)]);
  const fields = [...keys].map((key) => [key, firstValues(key, fieldOf(schema, key) ?? {})[0]] as const);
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
    if (schema.type === "string" || schema["x-kubernetes-int-or-string"]) return firstTexts(name, schema);
    if (schema.type === "object") return firstObject(schema);
    if (schema.type === "array") {
      return firstValues(name, schema.items ?? {})
        .slice(0, 1)
        .map((item) => [item]);
    }
    if (schema.type !== "integer" && schema.type !== "number") return [];
    return /ports?$/i.test(name) ? [8080] : [2, smallestValue(schema)];
  };
  return [...new Set(candidates())].filter((it) => it !== null && fits(it, schema));
}
