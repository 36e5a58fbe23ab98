// The values worth trying in one place of a sample.
import { isObject } from "../../../runtime/core/json.js";
import { formatExample } from "../../../tooling/samples/format-examples.js";
import { fitsText, GUESSES, MAX_REPEATS, textOfPattern } from "../../../tooling/samples/values.js";
import { numberFaults } from "../../../runtime/schema/scalars.js";
import type { JsonSchema } from "../../../runtime/schema/schema.js";
import type { ArraySchema, ObjectSchema, Schema } from "../model.js";
import type { Hints } from "./hints.js";
import { keywordsOf } from "./keywords.js";
import { smallest } from "./smallest.js";

const LOOKS_LIKE_PATTERN = /[$^[*+|\\]/;

/** The numbers that a comparison with those of the hints may want. */
function nearby({ numbers }: Hints): number[] {
  return numbers.flatMap((number) => [number, number + 1, number - 1]);
}

function sizesIn(hints: Hints): number[] {
  return nearby(hints).filter((size) => Number.isInteger(size) && size > 0 && size <= MAX_REPEATS);
}

function texts(keywords: JsonSchema, hints: Hints): string[] {
  const matching = hints.texts.flatMap((text) => {
    if (!LOOKS_LIKE_PATTERN.test(text)) return [text];
    const guess = GUESSES.find((it) => fitsText(it, { ...keywords, pattern: text }));
    return [guess ?? textOfPattern(text, keywords) ?? text, text];
  });
  const around = hints.texts
    .filter((text) => text !== "" && !LOOKS_LIKE_PATTERN.test(text))
    .flatMap((text) => [`${text}example`, `example${text}`]);
  const sized = sizesIn(hints).map((size) => "a".repeat(size));
  const all = [...matching, ...around, ...sized, formatExample(keywords.format) ?? "example.com", ""];
  return all.filter((text) => fitsText(text, keywords));
}

function numbers(keywords: JsonSchema, isWhole: boolean, current: unknown, hints: Hints): number[] {
  const steps = typeof current === "number" ? [current + 1, current - 1] : [];
  return [...nearby(hints), ...steps, 0].filter(
    (number) => (!isWhole || Number.isInteger(number)) && [...numberFaults(number, keywords)].length === 0,
  );
}

function lists({ items }: ArraySchema, current: unknown, hints: Hints): unknown[][] {
  const held: readonly unknown[] = Array.isArray(current) ? current : [];
  const grownTo = (length: number): unknown[] =>
    Array.from({ length }, (_, index) => (index < held.length ? held[index] : smallest(items, index)));
  const added = held.length < MAX_REPEATS ? candidatesFor(items, undefined, hints) : [];
  return [...added.map((item) => [...held, item]), ...[held.length + 1, ...sizesIn(hints)].map(grownTo), []];
}

function maps({ others, properties }: ObjectSchema, current: unknown, hints: Hints): unknown[] {
  if (!others || properties.size > 0) return [];
  const held = isObject(current) ? current : {};
  const fresh = `example${Object.keys(held).length + 1}`;
  const keys = ["example", ...hints.texts, ...hints.names, fresh].filter((key) => key && !Object.hasOwn(held, key));
  return keys.map((key) => ({ ...held, [key]: smallest(others) }));
}

/** Most likely first. Each is of the schema's type, so that a sample always compiles. */
export function candidatesFor(schema: Schema, current: unknown, hints: Hints): unknown[] {
  const first = current === undefined ? [smallest(schema)] : [];
  if (schema.type === "array") return [...lists(schema, current, hints), ...first];
  if (schema.type === "object") return [...first, ...maps(schema, current, hints)];
  const { type, enum: allowed } = schema;
  if (allowed) return [...allowed.filter((it) => hints.texts.includes(it as string)), ...allowed.slice(0, MAX_REPEATS)];
  if (type === "boolean") return [true, false];
  return [
    ...first,
    ...(type === "string" || type === "int-or-string" ? texts(keywordsOf(schema), hints) : []),
    ...(type === "string" || type === "any" ? [] : numbers(keywordsOf(schema), type !== "number", current, hints)),
    smallest(schema, 1),
  ];
}
