// A resource as a rule sees it. Parts are converted when they are first read, so a rule pays only for what it reads.
import { isObject, type JsonObject, own } from "../../core/json.js";
import { type JsonSchema, mapValuesOf } from "../schema.js";
import { fail, giveUp } from "./failures.js";
import { escapeName, unescapeName } from "../escaped-names.js";
import { readDate, readDateTime, readLooseDuration } from "./time-text.js";
import { is, type List, type Mapping, typeOf, type Value } from "./values.js";

const TEXT: JsonSchema = { type: "string" };
const HEADER: Readonly<Record<string, JsonSchema>> = {
  apiVersion: TEXT,
  kind: TEXT,
  metadata: { type: "object", properties: { name: TEXT, generateName: TEXT } },
};

/** The server decodes with the URL alphabet, though it validates with the standard one. */
function readBase64(text: string): Uint8Array | undefined {
  const joined = text.replace(/[\r\n]/g, "");
  return joined.length % 4 === 0 && /^[\w-]*={0,2}$/.test(joined) ? Buffer.from(joined, "base64url") : undefined;
}

const TYPED_FORMATS: Readonly<Record<string, (text: string) => Value | undefined>> = {
  byte: readBase64,
  date: readDate,
  "date-time": readDateTime,
  duration: readLooseDuration,
};

export function hasTypedFormat({ type, format = "" }: JsonSchema): boolean {
  return type === "string" && Object.hasOwn(TYPED_FORMATS, format);
}

/** A resource's rules see its type and its name. They see more of `metadata` only if the schema declares all of those. */
export function withHeader(schema: JsonSchema): JsonSchema {
  const { apiVersion, kind, metadata } = schema.properties ?? {};
  const texts = [apiVersion, kind, metadata?.properties?.name, metadata?.properties?.generateName];
  if (texts.every((field) => field?.type === "string")) return schema;
  return { ...schema, properties: { ...schema.properties, ...HEADER } };
}

function remembered<Key, Result>(make: (key: Key) => Result): (key: Key) => Result {
  const made = new Map<Key, Result>();
  return (key) => {
    if (!made.has(key)) made.set(key, make(key));
    return made.get(key) as Result;
  };
}

function integerFrom(json: number): bigint {
  return Number.isSafeInteger(json) ? BigInt(json) : giveUp("it reads an integer beyond 2^53");
}

function mappingFrom(json: JsonObject, schema: JsonSchema): Mapping {
  const { properties = {} } = schema["x-kubernetes-embedded-resource"] ? withHeader(schema) : schema;
  const values = mapValuesOf(schema);
  const hasFields = values === undefined || Object.keys(properties).length > 0;
  const schemaOf = (key: string): JsonSchema | undefined => (hasFields ? own(properties, key) : values);
  const keys = remembered<void, string[]>(() => (hasFields ? Object.keys(json).map(escapeName) : Object.keys(json)));
  const find = remembered((key: Value): Value | undefined => {
    if (typeof key !== "string") return fail("no such overload");
    const name = hasFields ? unescapeName(key) : key;
    if (name === undefined) return undefined;
    const [field, fieldSchema] = [own(json, name), schemaOf(name)];
    // A null field is absent, but a map's null value is not.
    if (field === undefined || fieldSchema === undefined || (hasFields && field === null)) return undefined;
    return fromJson(field, fieldSchema);
  });
  return { type: "map", keys, find, source: { json, declares: (key) => schemaOf(key) !== undefined } };
}

export function listFrom(json: readonly unknown[], schema: JsonSchema): List {
  const at = remembered((index: number) => fromJson(json[index], schema.items ?? {}));
  return { type: "list", size: json.length, at, source: { json, schema } };
}

function textFrom(text: string, { format = "" }: JsonSchema): Value {
  const read = own(TYPED_FORMATS, format);
  return read ? (read(text) ?? fail(`Invalid ${format} formatted string`)) : text;
}

export function fromJson(json: unknown, schema: JsonSchema): Value {
  if (json === null) return schema.nullable ? null : fail("invalid data, got null for schema with nullable=false");
  const isIntOrString = schema["x-kubernetes-int-or-string"] === true;
  const { type } = schema;
  if (typeof json === "string" && isIntOrString) return json;
  if (typeof json === "string" && type === "string") return textFrom(json, schema);
  if (Number.isInteger(json) && (type === "integer" || isIntOrString)) return integerFrom(json as number);
  if (typeof json === "number" && type === "number") return json;
  if (typeof json === "boolean" && type === "boolean") return json;
  if (Array.isArray(json) && type === "array") return listFrom(json, schema);
  if (isObject(json) && type === "object") return mappingFrom(json, schema);
  if (type === undefined && !isIntOrString) return { type: "unknown", json };
  return fail(`invalid data, expected ${type ?? "an integer or a string"}`);
}

/** JSON with no schema: no formats, no escaped names, and whole numbers as ints. */
export function fromPlainJson(json: unknown): Value {
  if (Array.isArray(json)) {
    return {
      type: "list",
      plain: json,
      size: json.length,
      at: remembered((index: number) => fromPlainJson(json[index])),
    };
  }
  if (!isObject(json)) return Number.isInteger(json) ? integerFrom(json as number) : (json as Value);
  const find = (key: Value): Value | undefined =>
    typeof key === "string" && Object.hasOwn(json, key) ? fromPlainJson(json[key]) : undefined;
  return {
    type: "map",
    plain: json,
    keys: remembered<void, string[]>(() => Object.keys(json)),
    find: remembered(find),
  };
}

/** An item as it goes into a list of the resource, which then types it by its own schema. */
export function toJson(value: Value): unknown {
  if (typeof value === "string" || typeof value === "boolean" || typeof value === "number") return value;
  if (typeof value === "bigint" && Number.isSafeInteger(Number(value))) return Number(value);
  const json = is(value, "list") || is(value, "map") ? (value.source?.json ?? value.plain) : undefined;
  return json ?? giveUp(`it mixes a value of type ${typeOf(value)} into a list of the resource`);
}
