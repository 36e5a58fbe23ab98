// Random values for a schema, which shrink. Each keyword is met on its own; `valid.ts` sees to rules over several fields.
import fc, { type Arbitrary } from "fast-check";
import type { JsonObject } from "../../runtime/core/json.js";
import { formatExample } from "../../tooling/samples/format-examples.js";
import { textMatching } from "../../tooling/samples/pattern-text.js";
import { EMBEDDED_TYPE, fits, smallestValue } from "../../tooling/samples/values.js";
import { OBJECT_HEADER } from "../../runtime/schema/prune.js";
import { type JsonSchema, mapValuesOf } from "../../runtime/schema/schema.js";

/** Lists and maps this deep are as short as they may be. */
const MAX_DEPTH = 8;
const KEY = fc.constantFrom("a", "b", "example.com/c", "d~e");
const SCALAR = fc.oneof(fc.string({ maxLength: 4 }), fc.nat(100), fc.boolean());
const ANY_JSON = fc.oneof(SCALAR, fc.dictionary(KEY, SCALAR, { maxKeys: 2, noNullPrototype: true }));

function text({ format, pattern, minLength = 0, maxLength = Infinity }: JsonSchema): Arbitrary<unknown> {
  const example = formatExample(format);
  if (example !== undefined) return fc.constant(example);
  if (!pattern) return fc.string({ minLength, maxLength: Math.min(maxLength, minLength + 8) });
  return fc.array(fc.nat(1000), { maxLength: 16 }).map((choices) => {
    const queue = choices.values();
    return textMatching(pattern, { minLength, maxLength }, (count) => (queue.next().value ?? 0) % count) ?? "";
  });
}

function number({ type, format, minimum, maximum, multipleOf }: JsonSchema): Arbitrary<number> {
  const step = multipleOf ?? (type === "number" ? 0.25 : 1);
  const reach = format === "int64" ? Number.MAX_SAFE_INTEGER : 2 ** 31 - 1;
  const within = (bound: number): number =>
    Math.max(-Number.MAX_SAFE_INTEGER, Math.min(Number.MAX_SAFE_INTEGER, bound));
  const min = within(Math.ceil((minimum ?? Math.min(-reach, maximum ?? 0)) / step));
  const max = within(Math.floor((maximum ?? Math.max(reach, minimum ?? 0)) / step));
  return fc.integer({ min, max: Math.max(min, max) }).map((times) => times * step);
}

function object(schema: JsonSchema, depth: number): Arbitrary<JsonObject> {
  const values = mapValuesOf(schema);
  if (values) {
    const minKeys = Math.min(schema.minProperties ?? 0, 4);
    const maxKeys = Math.max(minKeys, Math.min(schema.maxProperties ?? 2, depth < MAX_DEPTH ? 2 : 0));
    return fc.dictionary(KEY, arbitraryOf(values, depth + 1), { minKeys, maxKeys, noNullPrototype: true });
  }
  const isResource = depth === 0 || schema["x-kubernetes-embedded-resource"];
  const declared = Object.entries(schema.properties ?? {}).filter(
    ([key]) => !(isResource && OBJECT_HEADER.includes(key)),
  );
  const fields = {
    ...(schema["x-kubernetes-preserve-unknown-fields"] && { undeclared: ANY_JSON }),
    ...Object.fromEntries(declared.map(([key, field]) => [key, arbitraryOf(field, depth + 1)])),
  };
  const requiredKeys = (schema.required ?? []).filter((key) => Object.hasOwn(fields, key));
  const record = fc.record<JsonObject>(fields, { requiredKeys, noNullPrototype: true });
  return depth > 0 && isResource ? record.map((it) => ({ ...EMBEDDED_TYPE, ...it })) : record;
}

function present(schema: JsonSchema, depth: number): Arbitrary<unknown> {
  if (schema.enum?.length) return fc.constantFrom(...schema.enum);
  const fitting = (random: Arbitrary<unknown>): Arbitrary<unknown> =>
    random.map((it) => (fits(it, schema) ? it : smallestValue(schema)));
  if (schema["x-kubernetes-int-or-string"]) return fitting(fc.oneof(fc.nat(65_535), text(schema)));
  if (schema.type === "string") return fitting(text(schema));
  if (schema.type === "integer" || schema.type === "number") return fitting(number(schema));
  if (schema.type === "boolean") return fc.boolean();
  if (schema.type === "object" || depth === 0) return object(schema, depth);
  if (schema.type !== "array") return ANY_JSON;
  const { minItems: minLength = 0, maxItems = 3 } = schema;
  const maxLength = Math.max(minLength, Math.min(maxItems, depth < MAX_DEPTH ? 3 : 0));
  return fc.array(arbitraryOf(schema.items ?? {}, depth + 1), { minLength, maxLength });
}

/** At the root, it gives a resource without its `apiVersion`, `kind` and `metadata`. */
export function arbitraryOf(schema: JsonSchema, depth = 0): Arbitrary<unknown> {
  return schema.nullable ? fc.option(present(schema, depth)) : present(schema, depth);
}
