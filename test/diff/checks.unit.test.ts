import { describe, expect, test } from "vitest";
import { warnOfDataLoss } from "../../generator/diff/version-gaps.js";
import { ifNoCorpus, objectsOf, projects } from "../support/corpus.js";
import { diff, modelOf } from "../support/diff.js";
import { crd } from "../support/files.js";

const PRESERVE = "x-kubernetes-preserve-unknown-fields";
const text = (more) => ({ type: "string", ...more });
const whole = (more) => ({ type: "integer", ...more });
const list = (more) => ({ type: "array", items: text(), ...more });
const object = (properties, more) => ({ type: "object", properties, ...more });
const open = (properties) => object(properties, { [PRESERVE]: true });
const map = (values) => ({ type: "object", additionalProperties: values });
const pair = (more) => object({ a: text(), b: text() }, more);
const ruled = (...rules) => text({ "x-kubernetes-validations": rules });
const keyed = (...keys) =>
  list({ items: pair({ required: ["a", "b"] }), "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys });
const needs = (...keys) => keys.map((key) => ({ required: [key] }));
const intOrString = { "x-kubernetes-int-or-string": true };

const lines = (findings) =>
  findings.map(({ severity, version, field, message }) =>
    [severity, version, field, message].filter(Boolean).join(" "),
  );
const between = (old, next) => lines(diff(crd({ spec: old }), crd({ spec: next })));
const starting = (...texts) => texts.map((start) => expect.stringMatching(`^${start.replace(/[[\]*]/g, "\\$&")}`));

describe("a schema", () => {
  test.each([
    ["spec.b The field", pair(), object({ a: text() })],
    ["spec.a It ", pair(), pair({ required: ["a"] })],
    ["spec enum", text({ enum: ["a", "b"] }), text({ enum: ["a"] })],
    ["spec enum", text(), text({ enum: ["a"] })],
    ["spec minimum", whole(), whole({ minimum: 0 })],
    ["spec minimum", whole({ minimum: 0 }), whole({ minimum: 1 })],
    ["spec maximum", whole({ maximum: 2 }), whole({ maximum: 1 })],
    ["spec exclusiveMinimum", whole({ minimum: 0 }), whole({ minimum: 0, exclusiveMinimum: true })],
    ["spec exclusiveMaximum", whole({ maximum: 0 }), whole({ maximum: 0, exclusiveMaximum: true })],
    ["spec multipleOf", whole({ multipleOf: 2 }), whole({ multipleOf: 4 })],
    ["spec minLength", text(), text({ minLength: 1 })],
    ["spec maxLength", text(), text({ maxLength: 0 })],
    ["spec minItems", list({ minItems: 1 }), list({ minItems: 2 })],
    ["spec maxItems", list({ maxItems: 2 }), list({ maxItems: 1 })],
    ["spec minProperties", pair(), pair({ minProperties: 1 })],
    ["spec maxProperties", pair(), pair({ maxProperties: 1 })],
    ["spec pattern", text(), text({ pattern: "a" })],
    ["spec format", text(), text({ format: "date" })],
    ["spec format", whole({ format: "int64" }), whole({ format: "int32" })],
    ["spec It ", text({ nullable: true }), text()],
    ["spec The CEL rule", text(), ruled({ rule: "self != 'a'" })],
    ["spec allOf", pair({ allOf: needs("a") }), pair({ allOf: needs("a", "b") })],
    ["spec anyOf", pair({ anyOf: needs("a", "b") }), pair({ anyOf: needs("a") })],
    ["spec oneOf", pair(), pair({ oneOf: needs("a", "b") })],
    ["spec not", pair(), pair({ not: { required: ["a"] } })],
    [`spec ${PRESERVE}`, open(), object()],
    ["spec additionalProperties", map(text()), object()],
    ["spec additionalProperties", open(), map(true)],
    ["spec[*] maxLength", map(text()), map(text({ maxLength: 1 }))],
    ["spec[*] maxLength", list(), list({ items: text({ maxLength: 1 }) })],
    ['spec["a.b"] The field', object({ "a.b": text() }), object()],
    ["spec.constructor The field", object({ constructor: text() }), object({})],
  ])("%s breaks one way, and warns the other: %j to %j", (start, old, next) => {
    expect(between(old, next)).toEqual(starting(`error v1 ${start}`));
    expect(between(next, old)).toEqual(starting(`warning v1 ${start}`));
  });

  test.each([
    ["The type changed", whole(), text()],
    ["The type changed", whole(), intOrString],
    ["default", text(), text({ default: "a" })],
    ["default", whole({ default: 0 }), whole({ default: 1 })],
    ["pattern", text({ pattern: "a" }), text({ pattern: "b" })],
    ["oneOf", pair({ oneOf: needs("a") }), pair({ oneOf: needs("a", "b") })],
    ["It ", text({ default: "a" }), text({ default: "a", nullable: true })],
    ["It ", text({ enum: ["a"] }), text({ enum: ["a"], nullable: true })],
    ["x-kubernetes-list-type", list(), list({ "x-kubernetes-list-type": "set" })],
    ["x-kubernetes-list-map-keys", keyed("a"), keyed("a", "b")],
    ["x-kubernetes-map-type", pair(), pair({ "x-kubernetes-map-type": "atomic" })],
    ["x-kubernetes-embedded-resource", open(), { ...open(), "x-kubernetes-embedded-resource": true }],
  ])("%s breaks both ways: %j and %j", (start, one, other) => {
    expect(between(one, other)).toEqual(starting(`error v1 spec ${start}`));
    expect(between(other, one)).toEqual(starting(`error v1 spec ${start}`));
  });

  test.each([
    [text({ description: "a" }), text({ description: "b" })],
    [text({ enum: ["a", "b"] }), text({ enum: ["b", "a"] })],
    [pair({ required: ["a", "b"], oneOf: needs("a", "b") }), pair({ required: ["b", "a"], oneOf: needs("b", "a") })],
    [list(), list({ nullable: false, minItems: 0, default: null, "x-kubernetes-list-type": "atomic" })],
    [intOrString, { ...intOrString, anyOf: [whole(), text()] }],
    [ruled({ rule: "true" }), ruled({ rule: "true\n", optionalOldSelf: false })],
  ])("%j means the same as %j", (old, next) => {
    expect(between(old, next)).toEqual([]);
  });

  test.each([
    [["warning v1 spec.a The field was added."], object({}), object({ a: pair({ required: ["a"] }) })],
    [["error v1 spec.a It became required", "warning"], object({}), object({ a: text() }, { required: ["a"] })],
    [["warning", "warning"], object({}), object({ a: text({ default: "a" }) }, { required: ["a"] })],
    [
      ["error v1 spec.a The field was added with the default"],
      object({}, { maxProperties: 1 }),
      object({ a: text({ default: "a" }) }, { maxProperties: 1 }),
    ],
    [["error v1 spec.a The field is newly declared"], open(), open({ a: text() })],
    [["warning v1 spec.a The field was added"], open(), open({ a: { [PRESERVE]: true, nullable: true } })],
    [
      ["warning v1 spec oneOf", "warning v1 spec.b"],
      object({ a: text() }, { oneOf: needs("a") }),
      pair({ oneOf: needs("a", "b") }),
    ],
    [
      ["error v1 spec The CEL", "warning v1 spec The CEL"],
      ruled({ rule: "self > 'a'" }),
      ruled({ rule: "self > 'b'" }),
    ],
    [["warning v1 spec In the CEL rule"], ruled({ rule: "true" }), ruled({ rule: "true", message: "No." })],
    [["warning v1 spec title", "warning v1 spec x-new"], text(), text({ title: "A", "x-new": 1 })],
  ])("gives %j for %j to %j", (expected, old, next) => {
    expect(between(old, next)).toEqual(starting(...expected));
  });

  test("cannot remove what every resource has, but can constrain it", () => {
    const withRoot = (properties) => crd({ root: object(properties) });
    const declared = withRoot({ kind: text(), metadata: object({ name: text({ maxLength: 9 }) }) });
    const errors = (old, next) => lines(diff(old, next)).filter((line) => line.startsWith("error"));
    expect(errors(declared, withRoot({}))).toEqual([]);
    expect(errors(withRoot({}), declared)).toEqual(["error v1 metadata.name maxLength 9 was added."]);
  });

  test("with a keyword of the wrong type is refused", () => {
    expect(() => between(whole(), whole({ minimum: "1" }))).toThrow(
      /properties.spec.minimum is "1". It must be a number/,
    );
  });
});

const version = (name, more, spec = pair()) => ({
  name,
  served: true,
  storage: false,
  schema: { openAPIV3Schema: object({ spec, status: pair() }) },
  ...more,
});
const stored = (name, more, spec) => version(name, { storage: true, ...more }, spec);
const release = (versions, spec, status) => ({ ...crd(), spec: { ...crd().spec, versions, ...spec }, status });
const one = (more, spec) => release([stored("v1", more)], spec);
const named = (names) => one({}, { names: { ...crd().spec.names, ...names } });
const beside = (more) => release([stored("v2"), version("v1", more)]);
const alone = release([stored("v2")]);
const scale = { specReplicasPath: ".spec.a", statusReplicasPath: ".status.a" };
const WEBHOOK = { conversion: { strategy: "Webhook" } };

describe("a CRD", () => {
  test.each([
    [["error The CRD was removed"], [crd(), crd({ kind: "Other" })], crd()],
    [["warning The CRD is new"], crd(), [crd(), crd({ kind: "Other" })]],
    [["error The scope"], one(), one({}, { scope: "Cluster" })],
    [["error The kind"], one(), named({ kind: "Item" })],
    [
      ['error The short name "a"', 'warning The short name "b"'],
      named({ shortNames: ["a"] }),
      named({ shortNames: ["b"] }),
    ],
    [["warning spec.names.categories"], one(), named({ categories: ["all"] })],
    [[], one({}, { conversion: { strategy: "None" } }), named({ singular: "thing", listKind: "ThingList" })],
    [["warning metadata.labels.a"], one(), { ...one(), metadata: { ...one().metadata, labels: { a: "b" } } }],
    [["error spec.preserveUnknownFields"], one({}, { preserveUnknownFields: true }), one()],
    [["error v1 The status subresource was removed"], one({ subresources: { status: {} } }), one()],
    [["error v1 The status subresource was added"], one(), one({ subresources: { status: {} } })],
    [["error v1 The scale subresource"], one({ subresources: { scale } }), one()],
    [["warning v1 The scale subresource"], one(), one({ subresources: { scale } })],
    [["error v1 The selectable field .spec.a"], one({ selectableFields: [{ jsonPath: ".spec.a" }] }), one()],
    [["warning v1 additionalPrinterColumns"], one(), one({ additionalPrinterColumns: [{ name: "A" }] })],
    [["warning v1 The version is new"], alone, beside()],
    [["warning v1 The version is new, and not served"], alone, beside({ served: false })],
    [["warning v1 The version is now deprecated"], beside(), beside({ deprecated: true })],
    [["error v1 The version was removed, and was not deprecated"], beside(), alone],
    [["error v1 The version is no longer served"], beside(), beside({ served: false })],
    [["warning v1 The deprecated version was removed"], beside({ deprecated: true }), alone],
    [["warning v1 The version, which was not served"], beside({ served: false }), alone],
    [
      ["error v1 The version was removed, but objects"],
      { ...beside({ served: false }), status: { storedVersions: ["v1", "v2"] } },
      alone,
    ],
    [["error v1 The version was removed, but objects", "error v2 Storage moved"], one({ deprecated: true }), alone],
    [["error v2 Storage moved to a version that is new"], one(), beside()],
    [["warning v2 Storage moved"], release([stored("v1"), version("v2")]), beside()],
  ])("gives %j", (expected, old, next) => {
    expect(lines(diff(old, next))).toEqual(starting(...expected));
  });
});

describe("versions with no conversion", () => {
  const replicas = object({ replicas: whole() });
  const renamed = (spec) =>
    release([stored("v1", {}, replicas), version("v2", {}, object({ instances: whole() }))], spec);

  function warningsOf(manifest) {
    const warnings = [];
    warnOfDataLoss(modelOf(manifest), { warn: (message) => warnings.push(message) });
    return warnings;
  }

  test("break once they come to lose data", () => {
    const before = release([stored("v1", {}, replicas)]);
    const losses = starting("error v2 spec.instances It is in v2 but not in v1", "error v1 spec.replicas It is in v1");
    expect(lines(diff(before, renamed())).slice(1)).toEqual(losses);
    expect(lines(diff(renamed(WEBHOOK), renamed())).slice(1)).toEqual(losses);
    expect(lines(diff(before, renamed(WEBHOOK)))).not.toContainEqual(expect.stringMatching(/^error/));
    expect(diff(renamed(), renamed())).toEqual([]);
  });

  test("are noted if only their constraints differ", () => {
    const next = release([stored("v1"), version("v2", {}, pair({ minProperties: 1 }))]);
    expect(lines(diff(one(), next))).toEqual(starting("warning v2 The version", "warning v2 spec Its schema differs"));
    expect(warningsOf(next)).toEqual([]);
  });

  test("are warned of, unless a webhook converts", () => {
    expect(warningsOf(renamed())).toEqual([expect.stringContaining("spec.replicas is in v1 but not in v2")]);
    expect(warningsOf(renamed(WEBHOOK))).toEqual([]);
  });

  test.each([
    ["spec[*].b is in v1 but not in v2", list({ items: pair() }), list({ items: object({ a: text() }) })],
    ["spec[*] is of type integer in v1 but string in v2", map(whole()), map(text())],
    ["spec[*] is in v2 but not in v1", pair(), open()],
  ])("lose data where %s", (gap, first, second) => {
    const storedOnly = release([stored("v1", { served: false }, first), version("v2", {}, second)]);
    expect(warningsOf(storedOnly)).toEqual([expect.stringContaining(`\n  ${gap}\n`)]);
    expect(warningsOf(release([version("v1", { served: false }, first), stored("v2", {}, second)]))).toEqual([]);
  });
});

function reordered(value) {
  if (Array.isArray(value)) return value.map(reordered);
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).map(([key, item]) => [key, reordered(item)]);
  return Object.fromEntries(entries.reverse());
}

test.skipIf(projects.length === 0)(
  `no corpus CRD differs from itself with its keys reordered${ifNoCorpus}`,
  async () => {
    const crds = (await Promise.all(projects.map((project) => objectsOf(project, "crds")))).flat();
    expect(crds).toHaveLength(120);
    expect(diff(crds, reordered(crds))).toEqual([]);
  },
);
