import { readKeywords } from "../../../runtime/schema/keywords.js";
import type { JsonSchema } from "../../../runtime/schema/schema.js";
import type { Schema } from "../model.js";

const known = new WeakMap<Schema, JsonSchema>();

function read({ constraints }: Schema): JsonSchema {
  const { properties: _fields, items: _items, additionalProperties: _values, ...own } = constraints;
  try {
    return readKeywords(own, []);
  } catch {
    // Types can still be generated for such a schema. The sample's doubt names the keyword.
    return {};
  }
}

/** The keywords that judge the value itself, each of the right type. */
export function keywordsOf(schema: Schema): JsonSchema {
  const keywords = known.get(schema) ?? read(schema);
  known.set(schema, keywords);
  return keywords;
}
