// What a schema lets a value hold, as far as both the comparison of releases and that of versions need it.
import { type JsonSchema, mapValuesOf } from "../../runtime/schema/schema.js";

export const PRESERVE = "x-kubernetes-preserve-unknown-fields";
export const EMBEDDED = "x-kubernetes-embedded-resource";
export const INT_OR_STRING = "x-kubernetes-int-or-string";

export function typeOf(schema: JsonSchema): string {
  return schema[INT_OR_STRING] ? "int-or-string" : schema.type || "any";
}

/** The schema of a list's items. A list that preserves unknown fields does so for them. */
export function itemsOf(list: JsonSchema): JsonSchema | undefined {
  return list.items && list[PRESERVE] ? { ...list.items, [PRESERVE]: true } : list.items;
}

/**
 * What becomes of an object's undeclared keys. `additionalProperties: true` is `shallow`: it keeps the keys, but
 * prunes inside their values, even beside preserve-unknown-fields.
 */
export type Undeclared = "pruned" | "refused" | "map" | "shallow" | "preserved";

export function undeclaredOf(schema: JsonSchema): Undeclared {
  if (mapValuesOf(schema)) return "map";
  if (typeof schema.additionalProperties === "boolean") return schema.additionalProperties ? "shallow" : "refused";
  return schema[PRESERVE] ? "preserved" : "pruned";
}

export function holdsUndeclared(schema: JsonSchema): boolean {
  return !["pruned", "refused"].includes(undeclaredOf(schema));
}
