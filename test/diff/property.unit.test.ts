import { expect, test } from "vitest";
import { checkResource, isError } from "../../runtime/schema/check-resource.js";
import { versionSchemasOf } from "../../runtime/schema/crd.js";
import { diff } from "../support/diff.js";
import { crd } from "../support/files.js";

const SEED = Number(process.env.KUBEWRIGHT_DIFF_SEED ?? 1);
const CASES = Number(process.env.KUBEWRIGHT_DIFF_CASES ?? 1200);
const VALUES_PER_CASE = 12;

const PRESERVE = "x-kubernetes-preserve-unknown-fields";
const EMBEDDED = "x-kubernetes-embedded-resource";
// The pools are small, so that values often lie on a bound and constraints often meet.
const KEYS = ["a", "b", "c"];
const TEXTS = ["", "a", "ab", "abc", "2020-01-02"];
const NUMBERS = [-1, 0, 1, 2, 3, 4];
const TYPES = ["object", "object", "object", "array", "string", "integer", "number", "int-or-string", "any"];

let state = SEED;
function random() {
  state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
  return state / 2 ** 32;
}
const chance = (odds) => random() < odds;
const pick = (choices) => choices[Math.floor(random() * choices.length)];
const upTo = (most, make) => Array.from({ length: Math.floor(random() * (most + 1)) }, make);
const some = (make) => [make(), ...upTo(2, make)];

const anyValue = () => pick([pick(TEXTS), pick(NUMBERS), null, { [pick(KEYS)]: 1 }, [{ a: 1 }]]);

/** It has the schema's shape, and may break its constraints. */
function valueFor(schema) {
  if (chance(0.1)) return null;
  if (schema.enum && chance(0.8)) return pick(schema.enum);
  if (schema["x-kubernetes-int-or-string"]) return pick([...TEXTS, ...NUMBERS]);
  if (schema.type === "string") return pick(TEXTS);
  if (schema.type === "integer") return pick(NUMBERS);
  if (schema.type === "number") return pick([...NUMBERS, 1.5]);
  if (schema.type === "array") return upTo(3, () => valueFor(schema.items));
  if (schema.type !== "object") return anyValue();
  const value = schema[EMBEDDED] ? { apiVersion: "v1", kind: "A" } : {};
  for (const key of KEYS.filter(() => chance(0.6))) {
    const field = schema.properties?.[key] ?? schema.additionalProperties;
    if (typeof field === "object") value[key] = valueFor(field);
    else if (field || schema[PRESERVE]) value[key] = anyValue();
  }
  return value;
}

/** A part of `allOf`, `anyOf`, `oneOf` or `not`. */
function branchFor(schema) {
  const [key, field] = pick(Object.entries(schema.properties ?? {})) ?? [];
  if (key && chance(0.3)) return { properties: { [key]: branchFor(field) } };
  if (schema.items && chance(0.5)) return { items: branchFor(schema.items) };
  const keyword = pick(schema.type === "object" ? ["required", "required", "maxProperties"] : ["minimum", "maxLength"]);
  return { [keyword]: KEYWORDS[keyword](schema) };
}

const size = () => pick([0, 1, 2, 3]);
const branches = (keyword) => (schema) =>
  chance(0.5) ? [...(schema[keyword] ?? []), branchFor(schema)] : some(() => branchFor(schema));
const KEYWORDS = {
  nullable: () => true,
  default: (schema) => valueFor(schema) ?? undefined,
  enum: (schema) => [...(schema.enum ?? []).slice(size()), ...some(() => valueFor({ ...schema, enum: undefined }))],
  allOf: branches("allOf"),
  anyOf: branches("anyOf"),
  oneOf: branches("oneOf"),
  not: branchFor,
  pattern: () => pick(["^a", "b"]),
  format: () => "date",
  minLength: size,
  maxLength: size,
  minimum: () => pick(NUMBERS),
  maximum: () => pick(NUMBERS),
  exclusiveMinimum: () => true,
  exclusiveMaximum: () => true,
  multipleOf: () => pick([1, 2, 3, 4]),
  minItems: size,
  maxItems: size,
  "x-kubernetes-list-type": () => pick(["set", "atomic"]),
  minProperties: size,
  maxProperties: size,
  required: () => [pick(KEYS)],
  additionalProperties: ({ properties }) => (properties ? true : pick([true, false, randomSchema(0)])),
  [PRESERVE]: () => true,
  [EMBEDDED]: () => true,
};

const OF_ALL = ["nullable", "nullable", "default", "default", "enum", "allOf", "anyOf", "oneOf", "not"];
const OF_NUMBERS = ["minimum", "maximum", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
const OF_TYPE = {
  string: ["pattern", "format", "minLength", "maxLength"],
  integer: OF_NUMBERS,
  number: OF_NUMBERS,
  array: ["minItems", "maxItems", "x-kubernetes-list-type", PRESERVE],
  object: ["minProperties", "maxProperties", "required", "additionalProperties", PRESERVE, PRESERVE, EMBEDDED],
};

function setKeyword(schema, keyword = pick([...OF_ALL, ...(OF_TYPE[schema.type] ?? [])])) {
  schema[keyword] = structuredClone(KEYWORDS[keyword](schema));
}

function randomSchema(depth) {
  const type = pick(depth > 0 ? TYPES : TYPES.slice(TYPES.indexOf("string")));
  const schema = { any: { [PRESERVE]: true }, "int-or-string": { "x-kubernetes-int-or-string": true } }[type] ?? {
    type,
  };
  if (type === "array") schema.items = randomSchema(depth - 1);
  if (type === "object" && chance(0.8)) {
    schema.properties = Object.fromEntries(KEYS.filter(() => chance(0.5)).map((key) => [key, randomSchema(depth - 1)]));
  }
  upTo(3, () => setKeyword(schema));
  return schema;
}

function nodesOf(schema) {
  const children = [...Object.values(schema.properties ?? {}), schema.items, schema.additionalProperties];
  return [schema, ...children.filter((child) => typeof child === "object").flatMap(nodesOf)];
}

function edit(root) {
  const node = pick(nodesOf(root));
  const present = pick(Object.keys(node).filter((keyword) => keyword in KEYWORDS));
  if (node.properties && chance(0.4)) {
    const key = pick(KEYS);
    node.properties[key] = randomSchema(1);
    if (chance(0.5)) setKeyword(node.properties[key], "default");
    if (chance(0.1)) delete node.properties[key];
  } else if (!present || chance(0.4)) setKeyword(node);
  else if (chance(0.5)) setKeyword(node, present);
  else if (node.type || present !== PRESERVE) delete node[present];
}

async function judge(manifest, spec) {
  const resource = { apiVersion: "example.com/v1", kind: "Thing", metadata: { name: "a" }, spec };
  const { stored, problems } = await checkResource(versionSchemasOf(manifest)[0], resource);
  return { stored, isValid: !problems.some(isError) };
}

/** The server refuses a map that has properties or is a resource, and a default that is not valid. */
async function isInstallable(root) {
  for (const node of nodesOf(root)) {
    if (node.properties && (node.additionalProperties ?? true) !== true) return false;
    if (node[EMBEDDED] && node.additionalProperties !== undefined) return false;
    if (node.default === undefined) continue;
    if (!(await judge(crd({ spec: { type: "array", items: node } }), [node.default])).isValid) return false;
  }
  return true;
}

/** Unlike a comparison of whole objects, it allows new defaults. A null must stay too. */
function keeps(before, after) {
  if (typeof before !== "object" || before === null) return before === after;
  return Object.entries(before).every(([key, value]) => keeps(value, after?.[key])) && typeof after === "object";
}

test("with no error, every value that was valid is still valid, and is not pruned", async () => {
  const seen = { passed: 0, valuesKept: 0, refused: 0, refusedWithHarm: 0 };
  for (let index = 0; index < CASES; index++) {
    const before = randomSchema(2);
    const after = structuredClone(before);
    for (let edits = pick([1, 1, 2]); edits > 0; edits--) edit(after);
    if (!(await isInstallable(before)) || !(await isInstallable(after))) continue;
    const [old, next] = [before, after].map((spec) => crd({ spec }));
    const findings = diff(old, next);
    const isRefused = findings.some(isError);
    const harmed = [];
    for (let tries = 0; tries < VALUES_PER_CASE; tries++) {
      const value = valueFor(before);
      const was = await judge(old, value);
      if (!was.isValid) continue;
      const now = await judge(next, value);
      if (!now.isValid || !keeps(was.stored, now.stored)) harmed.push(value);
      else if (!isRefused && findings.length > 0) seen.valuesKept++;
    }
    if (!isRefused) expect(harmed, `${JSON.stringify(before)} to ${JSON.stringify(after)}`).toEqual([]);
    if (findings.length > 0) seen[isRefused ? "refused" : "passed"]++;
    if (harmed.length > 0) seen.refusedWithHarm++;
  }
  expect(seen.passed).toBeGreaterThan(CASES / 8);
  expect(seen.valuesKept).toBeGreaterThan(CASES);
  expect(seen.refusedWithHarm).toBeGreaterThan(CASES / 10);
});
