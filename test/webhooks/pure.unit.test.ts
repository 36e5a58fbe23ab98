import { ConfigMap, Secret } from "kubewright/kinds";
import { admit } from "kubewright/testing";
import { defineAdmission, defineConversion, spoke } from "kubewright/webhooks";
import { expect, test } from "vitest";
import { convert } from "../../runtime/webhooks/conversion/convert.js";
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
const to = (kind, object, options) => convert(conversion.definition, object, kind.apiVersion, options);
const saved = (loss) => ({
  "conversion.kubewright.dev/v2.x": typeof loss === "string" ? loss : JSON.stringify({ within: 1, ...loss }),
});

test.each([
  ["is not JSON", "{", "conversion.kubewright.dev/v2.x"],
  ["names metadata", { path: ["metadata", "name"], was: "b", became: "a" }, "conversion.kubewright.dev/v2.x"],
  ["has the wrong type", { path: ["spec", "quota"], was: "many" }, "spec.quota"],
  ["breaks a bound", { path: ["spec", "backup", "keep"], was: 0 }, "spec.backup.keep"],
  ["goes through a number", { path: ["spec", "quota", "a"], was: 1 }, "spec.quota.a"],
  [
    "has a key of the wrong type",
    { path: ["spec", "users", { keys: { name: 1 }, index: 0 }, "role"], was: "x" },
    "spec.users[0].role",
  ],
])("a saved value that %s is reported, and not restored", (_, loss, reported) => {
  const ignored = [];
  const result = to(V2, app(V1, { size: 1 }, saved(loss)), { onIgnored: (what) => ignored.push(what) });
  expect(result).toEqual(app(V2, { replicas: 1, tier: "silver" }));
  expect(ignored).toEqual([reported]);
});

test("a saved value cannot reach a prototype", () => {
  const result = to(V2, app(V1, { size: 1 }, saved({ path: ["spec", "__proto__", "polluted"], was: true })));
  expect(result.spec.polluted).toBeUndefined();
  expect({}.polluted).toBeUndefined();
});

test("a field that the CRD has gained since this release survives, and reaches no other version", () => {
  const hub = app(V2, { replicas: 1, tier: "silver", added: { deep: 1 } });
  expect(to(V1, hub).spec).toEqual({ size: 1 });
  expect(to(V2, to(V1, hub))).toEqual(hub);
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

test("what a client deletes at v1 does not come back with what was saved inside it", () => {
  const old = to(V1, app(V2, { replicas: 1, tier: "gold", ports: [{ name: "web", protocol: "UDP" }] }));
  expect(to(V2, { ...old, spec: { size: 1, ports: [] } }).spec).toEqual({ replicas: 1, tier: "gold", ports: [] });
  expect(to(V2, { ...old, spec: undefined })).not.toHaveProperty("spec");
});

test("a null spec reaches no converter, and the object gains none", () => {
  expect(to(V3, app(V1, null))).toEqual(app(V3));
});

test("a large part takes one annotation, and one that cannot fit fails instead of being lost", () => {
  const users = Array.from({ length: 200 }, (_, index) => ({ name: `user-${index}`, role: "reader" }));
  const hub = app(V2, { replicas: 1, tier: "silver", users });
  expect(Object.keys(to(V1, hub).metadata.annotations)).toHaveLength(2);
  expect(to(V2, to(V1, hub))).toEqual(hub);
  expect(() => to(V1, app(V2, { ...hub.spec, backup: { schedule: "x".repeat(300_000) } }))).toThrow(
    "more than the 256 KiB",
  );
});

test("a version with no spoke, and an async converter, are named", () => {
  expect(() => to({ apiVersion: "example.com/v4" }, app(V1, {}))).toThrow("no spoke for example.com/v4 App");
  const { definition } = defineConversion(V2, {
    spokes: [spoke(V1, V2, { toHub: async (it) => it, fromHub: (it) => it })],
  });
  expect(() => convert(definition, app(V1, {}), V2.apiVersion)).toThrow(
    "from v1 to v2 must return an object, and cannot be async",
  );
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
