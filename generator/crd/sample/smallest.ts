// The smallest value for a schema of the generator's model. Rules and choices are left to the search.
import type { JsonSchema } from "../../../runtime/schema/schema.js";
import { smallestValue } from "../../../tooling/samples/values.js";
import type { Schema } from "../model.js";
import { keywordsOf } from "./keywords.js";

const known = new WeakMap<Schema, JsonSchema>();

/** The model's view wins over what was written, so that a sample always compiles. */
function shapeOf(schema: Schema): JsonSchema {
  if (schema.type === "array") return { type: "array", items: asJsonSchema(schema.items) };
  if (schema.type === "object") {
    return {
      type: "object",
      properties: Object.fromEntries([...schema.properties].map(([key, field]) => [key, asJsonSchema(field)])),
      required: [...schema.required],
      additionalProperties: schema.others ? asJsonSchema(schema.others) : false,
      "x-kubernetes-embedded-resource": schema.embedded,
    };
  }
  const { type, enum: allowed } = schema;
  const typed = type === "int-or-string" ? { "x-kubernetes-int-or-string": true } : type !== "any" && { type };
  return { ...typed, ...(allowed && { enum: allowed }) };
}

function asJsonSchema(schema: Schema): JsonSchema {
  const { type: _type, enum: _enum, ...keywords } = keywordsOf(schema);
  const converted = known.get(schema) ?? { ...keywords, default: schema.default, ...shapeOf(schema) };
  known.set(schema, converted);
  return converted;
}

export function smallest(schema: Schema | undefined, variant = 0): unknown {
  return smallestValue(schema && asJsonSchema(schema), variant);
}
