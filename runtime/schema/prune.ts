import { isObject, own } from "../core/json.js";
import { fieldOf, type JsonSchema, type Path } from "./schema.js";

/** What every Kubernetes object has, whether or not its schema says so. */
export const OBJECT_HEADER: readonly string[] = ["apiVersion", "kind", "metadata"];

/** A field that the schema does not declare. */
export interface UnknownField {
  readonly path: Path;
  /** The fields that its object may have, and lacks. */
  readonly candidates: readonly string[];
}

const NO_FIELDS: JsonSchema = {};

/** Deletes what the server would not store from a whole resource, and lists it. Metadata is left alone. */
export function prune(resource: unknown, root: JsonSchema): UnknownField[] {
  const unknown: UnknownField[] = [];
  const path: (string | number)[] = [];

  // A list that preserves unknown fields does so for its items.
  function visit(value: unknown, schema: JsonSchema, inherited: boolean): void {
    const preserves = inherited || schema["x-kubernetes-preserve-unknown-fields"] === true;
    if (Array.isArray(value)) {
      for (const [index, item] of value.entries()) descend(index, item, schema.items ?? NO_FIELDS, preserves);
    }
    if (!isObject(value)) return;
    const isResource = path.length === 0 || schema["x-kubernetes-embedded-resource"] === true;
    for (const key of Object.keys(value)) {
      if (isResource && OBJECT_HEADER.includes(key)) continue;
      const field = fieldOf(schema, key) ?? (typeof schema.additionalProperties === "boolean" ? NO_FIELDS : undefined);
      if (field) descend(key, value[key], field, false);
      else if (!preserves) {
        const declared = [...Object.keys(schema.properties ?? {}), ...(isResource ? OBJECT_HEADER : [])];
        unknown.push({ path: [...path, key], candidates: declared.filter((name) => own(value, name) === undefined) });
        delete value[key];
      }
    }
  }

  function descend(key: string | number, value: unknown, schema: JsonSchema, inherited: boolean): void {
    if (typeof value !== "object" || value === null) return;
    path.push(key);
    visit(value, schema, inherited);
    path.pop();
  }

  visit(resource, root, false);
  return unknown;
}
