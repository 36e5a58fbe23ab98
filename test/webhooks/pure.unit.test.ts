import { ConfigMap, Secret } from "kubewright/kinds";
import { admit } from "kubewright/testing";
import { defineAdmission, defineConversion, spoke } from "kubewright/webhooks";
import { expect, test } from "vitest";
import { definitionsOf } from "../../runtime/webhooks/definitions.js";
import { LargeIntegers } from "../../runtime/webhooks/large-integers.js";
import { routesOf } from "../../runtime/webhooks/routes.js";
import { Widget } from "../support/kinds.js";
import { versionedKind } from "../support/versions.js";

const { V1, V2, V3, conversion } = versionedKind("example.com");
const app = ({ apiVersion }, spec, annotations) => ({
  apiVersion,
  kind: "App",
  metadata: { name: "a", annotations },
  spec,
});
test("during a rollout, admission takes a request at another version through the conversion", async () => {
  const admission = defineAdmission(V1, {
    mutate: ({ spec }) => void Object.assign(spec, { size: 4 }),
    validate: ({ spec }, ctx) => ctx.warn(`from ${ctx.old.spec.size} to ${spec.size}`),
  });
  const routes = routesOf(definitionsOf([admission, conversion]), {
    logger: console,
    reader: { get: () => undefined },
  });
  const [object, oldObject] = [3, 2].map((replicas) => app(V2, { replicas, tier: "gold" }));
  const review = JSON.stringify({ request: { uid: "1", operation: "UPDATE", object, oldObject } });
  const answer = async (path) => JSON.parse((await routes.get(path)(review, () => undefined)).text).response;
  expect(JSON.parse(atob((await answer("/mutate/app")).patch))).toEqual([
    { op: "replace", path: "/spec/replicas", value: 4 },
  ]);
  expect((await answer("/validate/app")).warnings).toEqual(["from 2 to 3"]);
});

const same = { toHub: (it) => it, fromHub: (it) => it };
const validate = () => undefined;

test.each([
  [() => defineConversion(V2, { spokes: [spoke(V1, V3, same)] }), "converts to example.com/v3, which is not the hub"],
  [() => defineConversion(V2, { spokes: [spoke(V1, V2, same), spoke(V1, V2, same)] }), "example.com/v1 is given twice"],
  [() => defineConversion(V2, { spokes: [spoke(Widget, V2, same)] }), "Widget is not a version of it"],
  [() => defineConversion(Widget, { spokes: [] }), "run: kubewright generate"],
  [() => defineAdmission(Widget, {}), "it needs one of mutate, validate, validateDelete"],
  [() => defineAdmission(Widget, { validate, selector: "a" }), '"selector" is not an option'],
  [() => defineAdmission(Widget, { validate, timeoutMs: 10 }), "timeoutMs must be whole seconds"],
  [() => defineAdmission(Widget, { validate, subresources: ["eviction"] }), '"eviction" does not carry a Widget'],
  [() => defineAdmission(Widget, { validate, subresources: ["scale"] }), '"scale" is judged as an update already'],
  [() => defineAdmission(Widget, { validate, operations: ["DELETE"] }), "For deletes, give validateDelete"],
])("a wrong definition is refused: %#", (define, message) => {
  expect(define).toThrow(message);
});

test("digits in strings are left alone, and moved integers keep theirs", () => {
  const json = new LargeIntegers();
  const text = String.raw`{"a":9007199254740993,"b":9007199254740992,"s":"\\\":9007199254740993","f":1e+30}`;
  const { a, b, ...rest } = json.parse(text);
  expect(json.stringify({ a, b, ...rest })).toBe(text);
  expect(json.stringify([b, a])).toBe("[9007199254740992,9007199254740993]");
});

const widget = (spec, metadata) => new Widget({ metadata: { name: "a", ...metadata }, spec });
const webhook = defineAdmission(Widget, {
  reads: [ConfigMap],
  mutate({ spec }) {
    if (spec) spec.text ??= `size ${spec.size}`;
  },
  async validate({ spec, metadata }, ctx) {
    if (metadata.labels?.["a.b/c"] === "") ctx.invalid("metadata.labels.a.b/c", "Empty.");
    if (spec.names?.[0] === "") ctx.invalid("spec.names[0]", "Empty.");
    if (!(await ctx.get(ConfigMap, "settings"))) ctx.warn("No settings.");
  },
  validateDelete: (_, ctx) => (ctx.user.username === "admin" ? undefined : ctx.deny("Ask the admin.")),
});
const objects = [new ConfigMap({ metadata: { name: "settings" } })];

test("admit mutates, then validates, with the schema if it is given", async () => {
  const crds = ["test/fixtures/kinds/crds.yaml"];
  expect(await admit(webhook, widget(), { crds })).toMatchObject({
    allowed: true,
    object: { spec: { text: "size 1" } },
    warnings: ["No settings."],
  });
  expect((await admit(webhook, widget({ size: "2" }), { crds })).errors).toEqual([
    expect.stringMatching(/^spec.size: .*type integer/),
  ]);
  expect(await admit(webhook, widget({ names: [""] }), { objects })).toMatchObject({
    allowed: false,
    errors: ["spec.names[0]: Empty."],
    warnings: [],
  });
});

test("ratcheting follows list items, and keys that hold dots", async () => {
  const old = widget({ names: [""] }, { labels: { "a.b/c": "" } });
  const kept = await admit(webhook, { ...old, spec: { names: ["", "b"] } }, { old, objects });
  expect(kept.warnings).toEqual(["metadata.labels.a.b/c: Empty.", "spec.names[0]: Empty."]);
  expect(kept.allowed).toBe(true);
});

test("admit asks about a delete", async () => {
  expect((await admit(webhook, widget(), { delete: true })).errors).toEqual(["Ask the admin."]);
  expect((await admit(webhook, widget(), { delete: true, user: { username: "admin" } })).allowed).toBe(true);
});

test("an edit in validate and an undeclared read both throw", async () => {
  const editing = defineAdmission(Widget, { validate: ({ spec }) => void Object.assign(spec, { size: 2 }) });
  await expect(admit(editing, widget({ size: 1 }))).rejects.toThrow("read only");
  const reading = defineAdmission(Widget, { validate: (_, ctx) => ctx.get(Secret, "a") });
  await expect(admit(reading, widget())).rejects.toThrow("has not declared Secret. Add it to reads.");
});
