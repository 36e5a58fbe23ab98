// Runs `x-kubernetes-validations`. Only a dynamic import may name this file, as the CEL library is large.
import type { Problem } from "../problem.js";
import type { JsonSchema } from "../schema.js";

/** `object` and `old` are whole resources, pruned and defaulted, and `object` has the schema's types. */
export function checkRules(_schema: JsonSchema, _object: unknown, _old?: unknown): Problem[] {
  return [{ path: [], severity: "not-checked", message: "CEL rules were not run." }];
}
