import { RE2JS } from "re2js";
import { formatPath, type JsonObject, own } from "../../runtime/core/json.js";
import type { Alternative, Constraints, Crd, CrdVersion, ObjectSchema, Schema } from "./model.js";

export interface Sample {
  readonly object: JsonObject;
  /** Fields whose value is a guess that the server may refuse, each with the reason. */
  readonly doubts: readonly string[];
}

type Path = readonly (string | number)[];

/** A schema cannot make a sample longer than this in any direction. */
const MAX_REPEATS = 64;
const MAX_VALUES = 5000;

const BY_FORMAT: Readonly<Record<string, string>> = {
  "date-time": "2030-01-01T00:00:00Z",
  date: "2030-01-01",
  duration: "1m",
  byte: "ZXhhbXBsZQ==",
  uri: "https://example.com",
  email: "user@example.com",
  hostname: "example.com",
  ipv4: "192.0.2.1",
  ipv6: "2001:db8::1",
  cidr: "192.0.2.0/24",
  uuid: "00000000-0000-4000-8000-000000000000",
};

const GUESSES =
  "example example.com example.com/example https://example.com oci://example.com/example Example 1 1m 1Gi v1 1.0.0 /example a A".split(
    " ",
  );

function matches(pattern: string | undefined, text: string): boolean {
  try {
    return pattern === undefined || RE2JS.compile(pattern).matcher(text).find();
  } catch {
    return false;
  }
}

function sampleText({ format = "", pattern, minLength = 0, maxLength = Infinity }: Constraints): string | undefined {
  const known = own(BY_FORMAT, format);
  return (known ? [known] : GUESSES)
    .map((guess) => guess.padEnd(Math.min(minLength, MAX_REPEATS), "a"))
    .find((guess) => guess.length >= minLength && guess.length <= maxLength && matches(pattern, guess));
}

function sampleNumber(constraints: Constraints, whole: boolean): number | undefined {
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum, exclusiveMaximum, multipleOf } = constraints;
  const step = multipleOf ?? 1;
  const above = Math.ceil(minimum / step) * step;
  const below = Math.floor(maximum / step) * step;
  return [step, above, above + step, below, below - step, (minimum + maximum) / 2].find(
    (value) =>
      (whole ? Number.isInteger(value) : Number.isFinite(value)) &&
      (exclusiveMinimum ? value > minimum : value >= minimum) &&
      (exclusiveMaximum ? value < maximum : value <= maximum),
  );
}

function keysToWrite({ required, properties, constraints }: ObjectSchema): Set<string> {
  const listed = (value: unknown): readonly Alternative[] => (Array.isArray(value) ? (value as Alternative[]) : []);
  const chosen = [listed(constraints.oneOf)[0], listed(constraints.anyOf)[0], ...listed(constraints.allOf)];
  const wanted = [
    ...required,
    ...chosen.flatMap((it) => (Array.isArray(it?.required) ? (it.required as string[]) : [])),
  ];
  const keys = new Set(wanted.filter((key) => properties.get(key)?.default === undefined));
  for (const key of properties.keys()) if (keys.size < (constraints.minProperties ?? 0)) keys.add(key);
  return keys;
}

/** The smallest object that the schema is likely to accept. */
export function sampleOf(crd: Crd, version: CrdVersion): Sample {
  const doubts: string[] = [];
  let values = 0;
  const doubt = <T>(path: Path, why: string, guess: T): T => {
    doubts.push(`${formatPath(path) || "the object"} ${why}`);
    return guess;
  };
  const fields = (schema: ObjectSchema, keys: Iterable<string>, path: Path): JsonObject =>
    Object.fromEntries(
      [...keys].map((key) => [key, value(schema.properties.get(key) ?? schema.others, [...path, key])]),
    );

  function value(schema: Schema | undefined, path: Path): unknown {
    if (!schema) return {};
    values++;
    if (values > MAX_VALUES) return {};
    const { constraints } = schema;
    if (constraints["x-kubernetes-validations"]?.length) doubt(path, "has CEL rules", undefined);
    if (schema.type === "array") {
      const length = Math.min(constraints.minItems ?? 0, MAX_REPEATS);
      return Array.from({ length }, (_, index) => value(schema.items, [...path, index]));
    }
    if (schema.type === "object") {
      const keys = keysToWrite(schema);
      if (schema.others && keys.size < (constraints.minProperties ?? 0)) keys.add("example");
      return { ...fields(schema, keys, path), ...(schema.embedded && { apiVersion: "v1", kind: "ConfigMap" }) };
    }
    if (schema.enum) return schema.enum.find((it) => it !== "") ?? schema.enum[0] ?? doubt(path, "allows no value", "");
    if (schema.type === "string") {
      return (
        sampleText(constraints) ?? doubt(path, `must match ${constraints.pattern ?? "its length limits"}`, "FILL-ME-IN")
      );
    }
    if (schema.type === "any") return {};
    if (schema.type === "boolean") return false;
    return sampleNumber(constraints, schema.type !== "number") ?? doubt(path, "must lie within its bounds", 0);
  }

  const { schema } = version;
  const keys = keysToWrite(schema);
  if (schema.properties.has("spec")) keys.add("spec");
  for (const key of ["apiVersion", "kind", "metadata"]) keys.delete(key);
  const header = { apiVersion: `${crd.group}/${version.name}`, kind: crd.kind, metadata: { name: "sample" } };
  if (schema.constraints["x-kubernetes-validations"]?.length) doubt([], "has CEL rules", undefined);
  return { object: { ...header, ...fields(schema, keys, []) }, doubts };
}
