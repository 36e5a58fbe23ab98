// An object gets the defaults of the version that it is written at, and again those of the one that stores it.
import { jsonEqual } from "../../runtime/core/json.js";
import { fieldOf, type JsonSchema, mapValuesOf } from "../../runtime/schema/schema.js";
import { eachPath, fieldPath } from "./finding.js";
import { typeOf } from "./shape.js";
import type { Gap, NamedSchema } from "./version-gaps.js";

function defaultOf(schema: JsonSchema, version: string): string {
  const value = schema.default ?? undefined;
  return `${value === undefined ? "no default" : `the default ${JSON.stringify(value)}`} in ${version}`;
}

/** The fields that both versions have, with one type, and whose defaults differ. */
export function unevenDefaults(first: NamedSchema, second: NamedSchema): Gap[] {
  const visit = (a: JsonSchema | undefined, b: JsonSchema | undefined, field: string): Gap[] => {
    if (!a || !b || typeOf(a) !== typeOf(b)) return [];
    const reason = `has ${defaultOf(a, first.name)} but ${defaultOf(b, second.name)}`;
    return [
      ...(jsonEqual(a.default ?? null, b.default ?? null) ? [] : [{ version: first.name, field, reason }]),
      ...Object.keys({ ...a.properties, ...b.properties }).flatMap((key) =>
        visit(fieldOf(a, key), fieldOf(b, key), fieldPath(field, key)),
      ),
      ...visit(a.items, b.items, eachPath(field)),
      ...visit(mapValuesOf(a), mapValuesOf(b), eachPath(field)),
    ];
  };
  return visit(first.schema, second.schema, "");
}
