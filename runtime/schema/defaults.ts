import { cloneJson, isObject, own, setKey } from "../core/json.js";
import { fieldOf, type JsonSchema } from "./schema.js";

function hasDefault(schema: JsonSchema): boolean {
  return schema.default !== undefined && schema.default !== null;
}

/** Fills in defaults, in place. A null that is not `nullable` counts as absent, except in a list with no default. */
export function applyDefaults(value: unknown, schema: JsonSchema): void {
  if (Array.isArray(value) && schema.items) {
    const { items } = schema;
    for (const index of value.keys()) {
      if (value[index] === null && !items.nullable && hasDefault(items)) value[index] = cloneJson(items.default);
      applyDefaults(value[index], items);
    }
  }
  if (!isObject(value)) return;
  for (const key in schema.properties) {
    const field = schema.properties[key] as JsonSchema;
    if (hasDefault(field) && own(value, key) === undefined) setKey(value, key, cloneJson(field.default));
  }
  for (const key of Object.keys(value)) {
    const field = fieldOf(schema, key);
    if (!field) continue;
    if (value[key] === null && !field.nullable) {
      if (hasDefault(field)) setKey(value, key, cloneJson(field.default));
      else delete value[key];
    }
    applyDefaults(own(value, key), field);
  }
}
