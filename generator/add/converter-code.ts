// Writes a first converter between two schemas. It copies what they share, and does not compile where they differ.
import { OBJECT_HEADER } from "../../runtime/schema/prune.js";
import type { CrdVersion, ObjectSchema, Schema } from "../crd/model.js";
import { commentText, isIdentifier, literal, propertyKey } from "../emit/text.js";

export const PLACEHOLDER = "FILL_IN";

/** Whether a value can be copied as it is, and leaves no field of the target to be decided. */
function fits(from: Schema, to: Schema): boolean {
  if (from.nullable && !to.nullable) return false;
  if (from.type === "array" && to.type === "array") return fits(from.items, to.items);
  if (from.type === "object" && to.type === "object") {
    const isShared = ([key, field]: [string, Schema]): boolean => {
      const source = from.properties.get(key);
      return source !== undefined && fits(source, field);
    };
    const mapsFit = from.others && to.others ? fits(from.others, to.others) : from.others === to.others;
    return mapsFit && [...to.properties].every(isShared);
  }
  if (from.type === "array" || from.type === "object" || to.type === "array" || to.type === "object") {
    return to.type === "any";
  }
  const isWider = to.type === "any" || (to.type === "number" && from.type === "integer");
  return (from.type === to.type || isWider) && (!to.enum || (from.enum?.every((it) => to.enum?.includes(it)) ?? false));
}

function unmatched(key: string, from: ObjectSchema, to: ObjectSchema, source: string): string {
  if (from.properties.has(key)) return `it has another type or other values in ${source}`;
  const spare = [...from.properties.keys()].filter((name) => !to.properties.has(name));
  const candidates = spare.length > 0 ? `, and has ${spare.join(", ")} instead` : "";
  return `${source} has no such field${candidates}. Write undefined if nothing maps to it`;
}

function objectCode(
  value: string,
  from: ObjectSchema,
  to: ObjectSchema,
  source: string,
  indent: string,
  skipped: readonly string[] = [],
): string {
  const inner = `${indent}  `;
  const lines = [...to.properties].flatMap(([key, target]) => {
    const field = from.properties.get(key);
    if (skipped.includes(key) || (field && fits(field, target))) return [];
    const access = isIdentifier(key) ? `${value}.${key}` : `${value}[${literal(key)}]`;
    const code = field && valueCode(access, field, target, source, inner);
    const why = commentText(unmatched(key, from, to, source)).replaceAll("\n", " ");
    return `${inner}${propertyKey(key)}: ${code ? `${code},` : `${PLACEHOLDER}, // ${why}`}\n`;
  });
  return lines.length > 0 ? `{\n${inner}...${value},\n${lines.join("")}${indent}}` : `{ ...${value} }`;
}

/** Undefined if only the user can say how one becomes the other. */
function valueCode(value: string, from: Schema, to: Schema, source: string, indent: string): string | undefined {
  const isStruct = (schema: Schema): schema is ObjectSchema => schema.type === "object" && schema.properties.size > 0;
  if (from.nullable && !to.nullable) return undefined;
  if (isStruct(from) && isStruct(to)) return `${value} && ${objectCode(value, from, to, source, indent)}`;
  if (from.type !== "array" || to.type !== "array" || !isStruct(from.items) || !isStruct(to.items)) return undefined;
  return `${value}?.map((item) => (${objectCode("item", from.items, to.items, source, indent)}))`;
}

/** `variable` names the converter's parameter. The code's later lines start with `indent`. */
export function converterCode(from: CrdVersion, to: CrdVersion, variable: string, indent: string): string {
  return `(${variable}) => (${objectCode(variable, from.schema, to.schema, from.name, indent, OBJECT_HEADER)})`;
}
