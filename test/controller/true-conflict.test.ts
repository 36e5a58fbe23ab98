import { ConfigMap, CustomResourceDefinition, Deployment, Secret, Service } from "kubewright/kinds";
import { beforeAll, expect, test } from "vitest";
import { removeConflict } from "../../runtime/controller/children/repair.js";
import { ApiError } from "../../runtime/core/errors.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { connectTo } from "../../tooling/control-plane/endpoint.js";
import { installCrds } from "../../tooling/control-plane/install-crds.js";
import { verbOf } from "../../tooling/simulation/parse-request.js";
import { applying, CONTAINER, containerOf, deployment, put, replace } from "../support/applying.js";
import { freshNamespace, unique } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { sandboxTest } from "../support/sandbox.js";
import { isServerBefore } from "../support/server-version.js";

const a = { name: "a" };
const group = `${unique("clash")}.kubewright.dev`;
const Volume = { apiVersion: `${group}/v1`, kind: "Volume", plural: "volumes", scope: "Namespaced" };

const [text, integer] = [{ type: "string", maxLength: 100 }, { type: "integer" }];
const struct = (properties, ...rules) => ({
  type: "object",
  properties,
  "x-kubernetes-validations": rules.map((rule) => ({ rule })),
});
const map = (more) => ({ type: "object", additionalProperties: text, ...more });
const keyed = (more) => ({
  type: "array",
  items: { type: "object", required: ["name"], properties: { name: text } },
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": ["name"],
  ...more,
});
const atMostTwo = { "x-kubernetes-validations": [{ rule: "size(self) <= 2", message: "no" }] };
const together = (type, most) =>
  struct({ ours: type, theirs: type }, `!has(self.theirs) || size(self.ours) + size(self.theirs) <= ${most}`);
const flags = Array.from({ length: 30 }, (_, index) => `flag${index}`);
const spec = struct({
  disk: struct({ size: integer, locked: { type: "boolean" } }, "!has(self.locked) || self.size >= oldSelf.size"),
  list: keyed({ maxItems: 2 }),
  listByRule: keyed(atMostTwo),
  map: map({ maxProperties: 2 }),
  mapByRule: map(atMostTwo),
  texts: together(text, 10),
  lists: together({ type: "array", items: integer }, 3),
  source: struct({ url: text, path: text, note: text }, "!(has(self.url) && has(self.path))"),
  range: struct(
    { least: integer, bounds: struct({ most: integer }) },
    "!has(self.bounds) || !has(self.bounds.most) || self.least <= self.bounds.most",
  ),
  // It holds only for new objects, so it stands for a rule that came after the object did.
  late: {
    ...struct({ ours: integer, theirs: integer }),
    "x-kubernetes-validations": isServerBefore("1.30")
      ? []
      : [
          {
            rule: "!has(self.theirs) || (oldSelf.hasValue() && self.ours == oldSelf.value().ours)",
            optionalOldSelf: true,
          },
        ],
  },
  many: struct(
    Object.fromEntries(["ours", ...flags].map((flag) => [flag, integer])),
    `!has(self.ours) || !(${flags.map((flag) => `has(self.${flag})`).join(" || ")})`,
  ),
});

beforeAll(async () => {
  const client = connectTo(sharedCluster().endpoint);
  const schema = { openAPIV3Schema: { type: "object", properties: { spec, status: struct({ turn: integer }) } } };
  const versions = [{ name: "v1", served: true, storage: true, schema, subresources: { status: {} } }];
  const names = { kind: "Volume", plural: "volumes" };
  const metadata = { name: `volumes.${group}` };
  await installCrds(client, [
    new CustomResourceDefinition({ metadata, spec: { group, scope: "Namespaced", names, versions } }),
  ]);
  return async () => {
    await client.delete(CustomResourceDefinition, metadata);
    await client.close();
  };
});

/** We apply `first`, another writer applies `theirs`, and the server refuses our `next`. */
async function refused(kind, first, theirs, next, intercept = () => undefined) {
  const { client: direct } = await freshNamespace();
  const named = (body) => ({ ...body, metadata: { ...a, ...body.metadata } });
  const [requests, warnings] = [[], []];
  const send = async (request, cancellation) => {
    requests.push(request);
    await intercept(request, direct);
    return direct.parts.connections.send(request, cancellation);
  };
  await direct.apply(kind, named(first), { fieldManager: "us" });
  const before = await direct.apply(kind, named(theirs), { fieldManager: "them", force: true });
  const refusal = await direct.apply(kind, named(next), { fieldManager: "us", force: true }).catch((error) => error);
  expect(refusal.code).toBe(422);
  const object = await direct.create(Widget, { metadata: a });
  const client = direct.derive({ fieldManager: "us" }, { send });
  const parent = {
    definition: { kind: Widget },
    object,
    objectAsWritten: object,
    cluster: { client, cache: () => ({ spec: {} }), resources: { noteLive: () => undefined } },
    resourceClient: client,
    warn: (_, message) => warnings.push(message),
    wroteChild: () => undefined,
  };
  const outcome = await removeConflict(parent, kind, named(next), before, refusal).catch((error) => error.message);
  return { outcome, before, after: await direct.get(kind, a), requests, warnings };
}

const items = (...names) => names.map((name) => ({ name }));
const inSpec = (field, ...values) => [Volume, ...values.map((value) => ({ spec: { [field]: value } }))];
const kB = (count) => "x".repeat(count * 1024);
const sized = (kind, wrap, ours, theirs) => [kind, wrap({ ours: "" }), wrap({ theirs }), wrap({ ours })];

test.each(
  Object.entries({
    "a Secret's size": sized(Secret, (data) => ({ data }), kB(800), kB(800)),
    "a ConfigMap's size": sized(ConfigMap, (data) => ({ data }), kB(600), kB(600)),
    "the annotations' size": sized(ConfigMap, (annotations) => ({ metadata: { annotations } }), kB(200), kB(200)),
    maxItems: inSpec("list", items("a"), items("theirs"), items("a", "b")),
    maxProperties: inSpec("map", { a: "" }, { theirs: "" }, { a: "", b: "" }),
    "a rule that counts items": inSpec("listByRule", items("a"), items("theirs"), items("a", "b")),
    "a rule that counts keys": inSpec("mapByRule", { a: "" }, { theirs: "" }, { a: "", b: "" }),
    "a rule that adds up texts": inSpec("texts", { ours: "a" }, { theirs: "theirs" }, { ours: "longer" }),
    "a rule that adds up lists": inSpec("lists", { ours: [1] }, { theirs: [1] }, { ours: [1, 2, 3] }),
  }),
)("nothing is removed for %s", async (_, bodies) => {
  const { outcome, before, after } = await refused(...bodies);
  expect(after.metadata.resourceVersion).toBe(before.metadata.resourceVersion);
  expect(outcome).toMatch(/^Cannot apply .* Nothing was removed: .*a limit of size or number/s);
  expect(outcome).not.toContain("xxxx");
});

test("a lock is not removed to get past a rule about the old object", async () => {
  const { outcome, before, after } = await refused(...inSpec("disk", { size: 9 }, { locked: true }, { size: 1 }));
  expect(after).toEqual(before);
  expect(outcome).toContain("Nothing was removed: spec.disk.locked is in the way only under a rule about changes");
});

test.skipIf(isServerBefore("1.30"))("a field that is invalid whatever we send is not removed", async () => {
  const { outcome, before, after } = await refused(...inSpec("late", { ours: 1 }, { theirs: 1 }, { ours: 2 }));
  expect(after).toEqual(before);
  expect(outcome).toContain("Nothing was removed: spec.late.theirs is invalid even without what is applied");
});

test("a true clash stays too, while something else is in the way", async () => {
  const { before, after } = await refused(
    Volume,
    { spec: { disk: { size: 9 } } },
    { spec: { disk: { locked: true }, source: { path: "p" } } },
    { spec: { disk: { size: 1 }, source: { url: "u" } } },
  );
  expect(after).toEqual(before);
});

const union = inSpec("source", { note: "ours" }, { path: "theirs" }, { url: "ours" });
const isDry = ({ path }) => path.includes("dryRun");

test("the only field of another writer's object goes if it clashes", async () => {
  const { after, warnings } = await refused(...inSpec("range", { least: 1 }, { bounds: { most: 2 } }, { least: 3 }));
  expect(after.spec.range.least).toBe(3);
  expect(warnings).toEqual([expect.stringMatching(/^Removed spec.range.bounds.most from/)]);
});

test("all the dry runs of a repair are under one budget", async () => {
  const theirs = Object.fromEntries(flags.map((flag) => [flag, 1]));
  const { outcome, before, after, requests } = await refused(...inSpec("many", { flag0: 1 }, theirs, { ours: 1 }));
  expect(requests.filter(isDry)).toHaveLength(80);
  expect(after).toEqual(before);
  expect(outcome).toContain("Nothing was removed: 80 dry runs");
});

test("one clash is found among hundreds of other writers' items", async () => {
  const ports = Array.from({ length: 300 }, (_, index) => ({ name: `p${index}`, port: 1000 + index }));
  const service = (...list) => ({ spec: { ports: list } });
  const http = { name: "http", port: 80 };
  const { after } = await refused(Service, service(http), service(...ports), service(http, { name: "p200", port: 81 }));
  expect(after.spec.ports).toHaveLength(301);
  expect(after.spec.ports.filter(({ name }) => name === "p200")).toMatchObject([{ port: 81 }]);
});

test("a repair goes through though the child's status changes during every dry run", async () => {
  let turn = 0;
  const churn = (request, client) =>
    isDry(request) &&
    client.patch(Volume, a, { type: "merge", subresource: "status", body: { status: { turn: turn++ } } });
  expect((await refused(...union, churn)).after.spec.source).toEqual({ url: "ours" });
});

test("if the apply is refused after all, the other writer has its field back", async () => {
  const { outcome, before, after, warnings } = await refused(...union, (request) => {
    if (verbOf(request) === "apply") throw new ApiError({ code: 403, reason: "Forbidden" });
  });
  expect(outcome).toContain("Nothing was removed: the server refuses it even without spec.source.path");
  expect([after.spec, after.metadata.managedFields, warnings]).toEqual([
    before.spec,
    before.metadata.managedFields,
    [],
  ]);
});

sandboxTest("a repair changes the pod template once, to the one that was asked for", async (sandbox) => {
  const body = (type, zone, ...names) => {
    const initContainers = names.map((name) => ({ name, image: "app" }));
    return deployment({}, { strategy: { type } }, { initContainers, nodeSelector: { [zone]: "yes" } });
  };
  const { want, settled } = await applying(sandbox, Deployment, body("RollingUpdate", "east", "migrate"));
  const before = await settled();
  const wanted = body("Recreate", "west", "backup", "migrate");
  await want(wanted);
  const after = await settled();
  expect(after).toMatchObject(wanted);
  expect(after.metadata.generation).toBe(before.metadata.generation + 1);
});

sandboxTest("an edited port is put back, though the Service holds an address and a node port", async (sandbox) => {
  const { tamper, settled } = await applying(sandbox, Service, { spec: { type: "NodePort", ports: [{ port: 80 }] } });
  await tamper(replace("/spec/ports/0/port", 81));
  expect((await settled()).spec.ports).toMatchObject([{ port: 80 }]);
});

sandboxTest("a child with a clash is adopted", async (sandbox) => {
  await sandbox.client.create(Deployment, { metadata: a, ...deployment({ env: [{ name: "P", value: "old" }] }) });
  const env = [{ name: "P", valueFrom: { secretKeyRef: { name: "s", key: "k" } } }];
  const { settled } = await applying(sandbox, Deployment, deployment({ env }), { adopt: true });
  expect(containerOf(await settled()).env).toEqual(env);
});

sandboxTest("another writer's only mount goes with the volume that we drop", async (sandbox) => {
  const volumes = [{ name: "v", emptyDir: {} }];
  const { tamper, settled, want } = await applying(sandbox, Deployment, deployment({}, {}, { volumes }));
  await tamper(put(`${CONTAINER}/volumeMounts`, [{ name: "v", mountPath: "/v" }]));
  await want(deployment());
  expect(containerOf(await settled()).volumeMounts).toBeUndefined();
});
