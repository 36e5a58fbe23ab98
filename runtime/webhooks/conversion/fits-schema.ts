import type { JsonObject } from "../../core/json.js";
import { fieldOf, type JsonSchema } from "../../schema/schema.js";
import { valueFaults } from "../../schema/values.js";
import type { Loss } from "./losses.js";

function hasError(value: unknown, schema: JsonSchema): boolean {
  return valueFaults(value, schema).some(({ severity }) => severity === "error");
}

function keysFit(keys: JsonObject, item: JsonSchema = {}): boolean {
  return Object.entries(keys).every(([name, value]) => value === null || !hasError(value, fieldOf(item, name) ?? {}));
}

/** Anyone can edit an annotation, and the server checks nothing that a converter returns. */
export function fitsSchema({ path, was }: Loss, root: JsonSchema): boolean {
  let schema: JsonSchema | undefined = root;
  for (const step of path) {
    const needed = typeof step === "string" ? "object" : "array";
    if (schema?.["x-kubernetes-int-or-string"] || (schema?.type ?? needed) !== needed) return false;
    schema = typeof step === "string" ? schema && fieldOf(schema, step) : schema?.items;
    if (typeof step !== "string" && !keysFit(step.keys, schema)) return false;
  }
  return was === undefined || !schema || !hasError(was, schema);
}
