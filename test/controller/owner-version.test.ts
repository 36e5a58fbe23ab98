// The garbage collector finds an owner by its reference's version, so that must follow the controller's.
import { defineController, Unchanged } from "kubewright";
import { ConfigMap, Secret } from "kubewright/kinds";
import { expect, test } from "vitest";
import { ControllerPreview } from "../../cli/preview/controller-preview.js";
import { forceDryRun } from "../../tooling/simulation/force-dry-run.js";
import { Snapshot } from "../../tooling/simulation/snapshot.js";
import { evolvingKind, SERVED, STORED, UNSERVED } from "../support/migration.js";
import { eventsIn, merge, operate } from "../support/operators.js";

const apply = async (ctx) => void (await ctx.apply(ConfigMap, { data: { a: "1" } }));
const RUNS = {
  applies: apply,
  paused: () => Unchanged,
  keeps: (ctx) => ctx.keep(ConfigMap, "keeps"),
  waits: async (ctx) => void (await ctx.require(ConfigMap, "missing")),
  throws: () => Promise.reject(new Error("No.")),
};
const base = { name: "app", owns: [ConfigMap, Secret] };

/** A release at v1 has made a ConfigMap for each of these resources, and stopped. */
async function madeAtV1(names, more = {}) {
  const kind = await evolvingKind();
  const { client, endpoint, V1, release } = kind;
  await release({ v1: STORED, v2: SERVED });
  for (const name of names) await client.create(V1, { metadata: { name } });
  const { operator, reports } = await operate(endpoint, V1, { ...base, reconcile: (_, ctx) => apply(ctx), ...more });
  await expect.poll(() => new Set(reports.map(({ object }) => object.metadata.name)).size).toBe(names.length);
  await operator.stop();
  const versionsOf = async (name, child = ConfigMap) =>
    (await client.get(child, { name })).metadata.ownerReferences?.map(({ apiVersion }) => apiVersion);
  return { ...kind, versionsOf };
}

test("each child is written once to name the new version, whatever its run does, and a preview shows that", async () => {
  const names = Object.keys(RUNS);
  const { client, endpoint, V1, V2, versionsOf } = await madeAtV1([...names, "generates", "anothers"], {
    async reconcile({ metadata }, ctx) {
      await (metadata.name === "generates" ? ctx.generateSecret("generates", "key", () => "x") : apply(ctx));
    },
  });
  const { uid } = (await client.get(ConfigMap, { name: "keeps" })).metadata;
  const { ownerReferences } = (await client.get(ConfigMap, { name: "paused" })).metadata;
  await merge(client, ConfigMap, "paused", {
    metadata: { ownerReferences: [...ownerReferences, { apiVersion: "v1", kind: "ConfigMap", name: "keeps", uid }] },
  });
  await merge(client, ConfigMap, "anothers", { metadata: { annotations: { "kubewright.dev/applied-by": "other" } } });
  const definition = {
    ...base,
    async reconcile({ metadata: { name } }, ctx) {
      if (name === "generates") await ctx.generateSecret(name, "key", () => "y");
      return RUNS[name]?.(ctx);
    },
  };

  const dry = client.derive({}, { send: forceDryRun(client.parts.requester.settings.send) });
  const cluster = { client: dry, snapshot: new Snapshot(dry) };
  const preview = new ControllerPreview(defineController(V2, definition).definition, cluster);
  await preview.setUp();
  const { report } = await preview.run(await client.get(V2, { name: "paused" }));
  expect(JSON.stringify(report.changes)).toMatch(/ownerReferences.*\/v2/);
  expect(await versionsOf("paused")).toEqual([V1.apiVersion, "v1"]);

  const { operator, writes, reports } = await operate(endpoint, V2, definition);
  await expect.poll(() => new Set(reports.map(({ object }) => object.metadata.name)).size).toBe(names.length + 2);
  await operator.stop();
  for (const name of names) expect((await versionsOf(name))[0], name).toBe(V2.apiVersion);
  expect(await versionsOf("paused")).toEqual([V2.apiVersion, "v1"]);
  expect(await versionsOf("generates", Secret)).toEqual([V2.apiVersion]);
  expect(await versionsOf("anothers")).toEqual([V1.apiVersion]);
  const written = writes.filter(({ resource }) => resource === "configmaps").map(({ name }) => name);
  expect(written.sort()).toEqual(names.sort());
});

test("a finalizer stays until the reference has moved, and a child that is orphaned meanwhile stays so", async () => {
  const finalizing = { finalizer: "example.com/app", finalize() {} };
  const { client, endpoint, V2, versionsOf } = await madeAtV1(["a"], finalizing);
  await client.delete(V2, { name: "a" });
  let patches = 0;
  const send = async (request, cancellation) => {
    if (request.method === "PATCH" && request.path.includes("/configmaps/a")) {
      if (++patches === 1) throw new Error("Refused.");
      await merge(client, ConfigMap, "a", { metadata: { ownerReferences: null } });
    }
    return client.parts.connections.send(request, cancellation);
  };
  await operate(endpoint, V2, { ...base, ...finalizing }, { client: client.derive({}, { send }) });
  await expect.poll(() => client.get(V2, { name: "a" })).toBeUndefined();
  expect([patches, await versionsOf("a")]).toEqual([2, undefined]);
  await expect.poll(() => eventsIn(client)).toContainEqual(expect.stringMatching(/^OwnerReferenceNotMoved: .*\/a was/));
});

/** Deletes the resource, and starts a release at v2 whose patches of the child the server refuses. */
async function deletedWithRefusedChild(standings) {
  const finalizing = { finalizer: "example.com/app", finalize() {}, readyStatus: ({ reason }) => ({ note: reason }) };
  const kind = await madeAtV1(["a"], finalizing);
  const { client, endpoint, V2, release } = kind;
  await release(standings);
  await client.delete(V2, { name: "a" });
  const send = (request, cancellation) =>
    request.method === "PATCH" && request.path.includes("/configmaps/a")
      ? Promise.resolve({ code: 403, headers: {}, text: "A policy forbids it." })
      : client.parts.connections.send(request, cancellation);
  await operate(endpoint, V2, { ...base, ...finalizing }, { client: client.derive({}, { send }) });
  return { ...kind, get: () => client.get(V2, { name: "a" }) };
}

test("a child that may not be patched holds no finalizer while its reference can be followed", async () => {
  const { get } = await deletedWithRefusedChild({ v1: STORED, v2: SERVED });
  await expect.poll(get, { timeout: 10_000 }).toBeUndefined();
});

test("once it cannot be followed, the resource stays and says why, until the child has gone", async () => {
  const { client, get } = await deletedWithRefusedChild({ v1: UNSERVED, v2: STORED });
  await expect.poll(async () => (await get()).status.note, { timeout: 10_000 }).toBe("OwnerReferenceNotMoved");
  await client.delete(ConfigMap, { name: "a" });
  await expect.poll(get).toBeUndefined();
});
