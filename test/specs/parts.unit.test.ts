import { describe, expect, test } from "vitest";
import { pickCases } from "../../testing/specs/cases.js";
import { changesTo, withChanges } from "../../testing/specs/changes.js";
import { describeSpecs } from "../../testing/specs/describe-specs.js";
import { differences } from "../../testing/specs/end-state.js";
import { firstValues, nearValues } from "../../testing/specs/near-values.js";

const [text, int, flag] = [{ type: "string" }, { type: "integer" }, { type: "boolean" }];
const object = (properties, required) => ({ type: "object", properties, required });
const ports = { type: "array", items: object({ name: text, port: int }, ["name", "port"]) };
const root = object({
  spec: object({ size: int, paused: flag, ports, tls: object({ hostname: text }, ["hostname"]) }, ["size"]),
  status: object({ count: int }),
});
const sample = { spec: { size: 2, ports: [{ name: "http", port: 80 }] } };

test.each([
  ["nginx:1.29", "image", text, ["nginx:1.28"]],
  ["10Gi", "storage", text, ["11Gi"]],
  ["Always", "policy", text, []],
  ["fast", "priorityClassName", text, []],
  ["a", "mode", { ...text, enum: ["a", "b"] }, ["b"]],
  [3, "replicas", { ...int, minimum: 0, maximum: 3 }, [2, 0]],
  [true, "paused", flag, [false]],
])("near %j in %s", (value, name, schema, near) => expect(nearValues(value, name, schema)).toEqual(near));

test.each([
  ["port", int, [8080]],
  ["count", { ...int, minimum: 10 }, [10]],
  ["policy", text, []],
  ["storage", { ...text, pattern: "^\\d+Gi$" }, ["1Gi"]],
  ["ports", ports, [[{ name: "example", port: 8080 }]]],
  ["rule", object({ policy: text }, ["policy"]), []],
])("an absent %s", (name, schema, first) => expect(firstValues(name, schema)).toEqual(first));

describe("changes", () => {
  const valuesOf = (field, options = {}) =>
    changesTo(sample, root, options).changes.flatMap((it) => (it.field === field ? [it.value] : []));

  test("only what is optional is removed, and the status is left alone", () => {
    expect(valuesOf("spec.size")).toEqual([3, 1]);
    expect(valuesOf("spec.ports")).toEqual([undefined, [], [...sample.spec.ports, { name: "httpb", port: 81 }]]);
    expect(valuesOf("status.count")).toEqual([]);
  });

  test("given values replace the guesses, and what holds a fixed field stays", () => {
    expect(valuesOf("spec.size", { values: { "spec.size": [2, 7] } })).toEqual([7]);
    expect(valuesOf("spec.ports", { fixed: ["spec.ports[].port"] })).toEqual([]);
    expect(valuesOf("spec.ports[].name", { fixed: ["spec.ports[].port"] })).toEqual(["httpb"]);
  });

  test("an absent object is entered only a few levels, however deep its schema", () => {
    let deep = object({ on: flag });
    for (let level = 0; level < 60; level++) deep = object({ on: flag, left: deep, right: deep });
    expect(changesTo({ spec: {} }, object({ spec: deep }), {}).changes).toHaveLength(14);
  });

  test("an absent field is not given its default", () => {
    const { changes } = changesTo({}, object({ paused: { ...flag, default: false } }), {});
    expect(changes.map(({ value }) => value)).toEqual([true]);
  });

  test("they are made to a copy", () => {
    expect(withChanges(sample, [{ path: ["spec", "ports"], value: undefined }])).toEqual({ spec: { size: 2 } });
    expect(sample.spec.ports).toHaveLength(1);
  });
});

describe("cases", () => {
  const all = (content) => changesTo(content, root, {}).changes;

  test("the seed alone decides them", () => {
    expect(pickCases(sample, all, 4, 1)).toEqual(pickCases(sample, all, 4, 1));
    expect(pickCases(sample, all, 4, 1)).not.toEqual(pickCases(sample, all, 4, 2));
  });

  test("each field has a turn before any has a second", () => {
    const fields = new Set(all(sample).map(({ field }) => field));
    expect(new Set(pickCases(sample, all, fields.size, 1).map(({ changes }) => changes[0].field))).toEqual(fields);
  });

  test("those that are left over start from a changed spec", () => {
    const cases = pickCases(sample, all, all(sample).length + 3, 1);
    expect(cases.filter(({ from }) => from !== sample)).toHaveLength(3);
  });
});

describe("differences", () => {
  const state = (objects, mayLinger = []) => ({
    objects: new Map(
      Object.entries(objects).map(([name, fields]) => [name, { kind: "Job", fields: new Map(Object.entries(fields)) }]),
    ),
    mayLinger: new Set(mayLinger),
  });
  const fresh = [state({ a: { x: "1", random: "1" }, r1: {} }), state({ a: { x: "1", random: "2" }, r2: {} })];

  test("a field counts if the fresh states agree on it, and it is not ignored", () => {
    const actual = state({ a: { x: "2", random: "3" }, r3: {} });
    expect(differences(actual, fresh)).toEqual(["a: x is 2, but 1 in a fresh resource"]);
    expect(differences(actual, fresh, ["x"])).toEqual([]);
  });

  test("objects may be missing or left over, unless they may linger", () => {
    const more = { a: { x: "1" }, r3: {}, b: {} };
    expect(differences(state({}), fresh)).toEqual(["a is missing", "a Job with a random name is missing"]);
    expect(differences(state(more), fresh)).toEqual([expect.stringContaining("b is left over")]);
    expect(differences(state(more, ["b"]), fresh)).toEqual([]);
  });
});

test("a Secret within a spec is shown without its data", () => {
  const content = { spec: { objects: [{ kind: "Secret", data: { key: "aHVudGVy" } }] } };
  const change = { path: ["spec", "objects"], value: content.spec.objects };
  expect(describeSpecs("Bundle", [{ spec: {} }, content], [change])).toEqual([
    "Spec A: {}",
    'Spec B: {"objects":[{"kind":"Secret","data":{"key":"(hidden)"}}]}',
    'The change: spec.objects: [{"kind":"Secret","data":{"key":"(hidden)"}}]',
  ]);
});
