import type { JsonObject } from "../../runtime/core/json.js";
import { show } from "../../tooling/manifest/input-error.js";
import type { ObjectSchema, Scalar, ScalarSchema, Schema } from "./model.js";
import type { Place } from "./place.js";

const MAX_SCHEMA_DEPTH = 64;

const PRESERVE = "x-kubernetes-preserve-unknown-fields";
const TYPES = ["object", "array", "string", "integer", "number", "boolean"];
const QUOTE_FIX = "YAML reads on, off, yes, no, y and n as booleans: put the value in quotes.";

export const ANY_JSON: ScalarSchema = {
  type: "any",
  description: "",
  default: undefined,
  nullable: false,
  constraints: {},
  enum: undefined,
};

const FITS: Readonly<Record<ScalarSchema["type"], (value: unknown) => boolean>> = {
  string: (value) => typeof value === "string",
  integer: Number.isInteger,
  number: Number.isFinite,
  boolean: (value) => typeof value === "boolean",
  "int-or-string": (value) => typeof value === "string" || Number.isInteger(value),
  any: (value) => value !== null,
};

function readEnum(raw: unknown, type: ScalarSchema["type"], place: Place): Scalar[] | undefined {
  const values = place.list(raw ?? []);
  if (values.length === 0 || (type === "any" && values.some((value) => typeof value === "object"))) return undefined;
  const fits = (value: unknown): value is Scalar => {
    if (FITS[type](value)) return true;
    // Validation never matches null, even when it is listed.
    if (value === null) return false;
    place.warn(
      `holds ${show(value)}, which no ${type} can match. ${typeof value === "boolean" ? QUOTE_FIX : ""}`.trim(),
    );
    return false;
  };
  return [...new Set(values.filter(fits))];
}

function readType(raw: JsonObject, place: Place): Schema["type"] {
  if (raw.$ref !== undefined) {
    throw place.at("$ref").error(raw.$ref, "CRDs cannot use $ref. Write the schema in place.");
  }
  if (raw["x-kubernetes-int-or-string"] === true) return "int-or-string";
  if (typeof raw.type === "string" && TYPES.includes(raw.type)) return raw.type as Schema["type"];
  if (!raw.type && raw[PRESERVE] === true) return raw.properties ? "object" : "any";
  const fix = Array.isArray(raw.type)
    ? "Give one type, with nullable: true or x-kubernetes-int-or-string: true if needed."
    : `Use one of ${TYPES.join(", ")}, or set ${PRESERVE}: true for any JSON.`;
  throw place.at("type").error(raw.type, fix);
}

type ObjectParts = Pick<ObjectSchema, "properties" | "required" | "others" | "embedded">;

function readObject(raw: JsonObject, place: Place, depth: number, preserves: boolean): ObjectParts {
  const properties = new Map<string, Schema>();
  const inProperties = place.at("properties");
  for (const [key, value] of Object.entries(inProperties.object(raw.properties ?? {}))) {
    properties.set(key, readSchema(value, inProperties.at(key), depth + 1));
  }
  const required = new Set<string>();
  for (const [index, key] of place
    .at("required")
    .list(raw.required ?? [], "List the required keys on their parent.")
    .entries()) {
    if (typeof key !== "string") throw place.at("required").at(index).error(key, `It must be a string. ${QUOTE_FIX}`);
    required.add(key);
  }
  const embedded = raw["x-kubernetes-embedded-resource"] === true;
  const additional = raw.additionalProperties ?? undefined;
  let others: Schema | undefined = additional === true || preserves ? ANY_JSON : undefined;
  if (additional !== undefined) {
    const at = place.at("additionalProperties");
    const fix = additional === false ? "Remove it: fields that are not listed are pruned anyway." : undefined;
    if (depth === 0 || embedded) {
      const where = embedded ? "in an embedded resource" : "at the root";
      throw at.error(additional, `The server refuses it ${where}. ${fix ?? `Use ${PRESERVE}: true instead.`}`);
    }
    if (properties.size > 0 && additional !== true) {
      throw at.error(additional, `The server refuses it beside properties. ${fix ?? "Keep one of the two."}`);
    }
    if (typeof additional !== "boolean") others = readSchema(additional, at, depth + 1);
  }
  return { properties, required, others, embedded };
}

/** `inherited`: an array that preserves unknown fields does so for its items. */
export function readSchema(value: unknown, place: Place, depth = 0, inherited = false): Schema {
  const raw = place.object(value, "It must be a schema, such as {type: string}.");
  if (depth > MAX_SCHEMA_DEPTH) {
    throw place.error(raw.type, `It lies deeper than the limit of ${MAX_SCHEMA_DEPTH} levels. Flatten the schema.`);
  }
  const type = readType(raw, place);
  const description = raw.description ?? "";
  if (typeof description !== "string") throw place.at("description").error(description, "It must be text: quote it.");
  const nullable = raw.nullable !== undefined && place.at("nullable").flag(raw.nullable);
  const fallback = raw.default ?? undefined;
  const preserves = inherited || raw[PRESERVE] === true;

  if (type === "object") {
    const { properties, required, others, embedded } = readObject(raw, place, depth, preserves);
    return { type, description, default: fallback, nullable, constraints: raw, properties, required, others, embedded };
  }
  if (type === "array") {
    const items = readSchema(raw.items, place.at("items"), depth + 1, preserves);
    return { type, description, default: fallback, nullable, constraints: raw, items };
  }
  if (fallback !== undefined && !FITS[type](fallback)) {
    throw place
      .at("default")
      .error(fallback, `It must be of type ${type}. ${typeof fallback === "boolean" ? QUOTE_FIX : ""}`.trim());
  }
  if (type === "integer" && fallback !== undefined && !Number.isSafeInteger(fallback)) {
    place
      .at("default")
      .warn("is beyond 2^53, so it is rounded here and in the manifests. Install this CRD from its own file.");
  }
  const values = raw.enum === undefined ? undefined : readEnum(raw.enum, type, place.at("enum"));
  return { type, description, default: fallback, nullable, constraints: raw, enum: values };
}
