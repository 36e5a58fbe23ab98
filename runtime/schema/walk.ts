import { isObject } from "../core/json.js";
import { fieldOf, type JsonSchema, type Path } from "./schema.js";

export interface Node {
  readonly value: unknown;
  readonly schema: JsonSchema;
  readonly path: Path;
}

/** The values whose schemas pass `wanted`, parents first. */
export function findNodes(root: unknown, rootSchema: JsonSchema, wanted: (schema: JsonSchema) => boolean): Node[] {
  const found: Node[] = [];
  const path: (string | number)[] = [];
  function visit(value: unknown, schema: JsonSchema): void {
    if (wanted(schema)) found.push({ value, schema, path: [...path] });
    const entries = Array.isArray(value) ? value.entries() : isObject(value) ? Object.entries(value) : [];
    for (const [key, item] of entries) {
      const inner = typeof key === "number" ? schema.items : fieldOf(schema, key);
      if (!inner) continue;
      path.push(key);
      visit(item, inner);
      path.pop();
    }
  }
  visit(root, rootSchema);
  return found;
}
