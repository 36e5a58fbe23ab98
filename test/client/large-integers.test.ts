import { isConflict } from "kubewright";
import { ConfigMap, CronJob, CustomResourceDefinition, Deployment, Job } from "kubewright/kinds";
import { updateWorkload } from "kubewright/workloads";
import { expect, test } from "vitest";
import { collectionPath } from "../../runtime/client/paths.js";
import { freshNamespace } from "../support/cluster.js";
import { Rollout, Strict, Widget } from "../support/kinds.js";
import { deploymentSpec, jobSpec, runWidgets, sandboxTest } from "../support/sandbox.js";

const a = { name: "a" };
// A and B round to one number, and C to another.
const [A, B, C] = ["9007199254740993", "9007199254740992", "9223372036854775807"];
const backoff = { steps: 20, durationMs: 5 };

/** Sends text, in which each string of 16 or more digits has become a number. */
function sendRaw(client, method, path, object) {
  const headers = { "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json" };
  return client.fetch({ method, path, headers, body: JSON.stringify(object).replace(/"(\d{16,})"/g, "$1") });
}

const pathOf = (client, kind) => collectionPath(kind, client.namespace);
const createRaw = (client, kind, fields) =>
  sendRaw(client, "POST", pathOf(client, kind), {
    apiVersion: kind.apiVersion,
    kind: kind.kind,
    metadata: a,
    ...fields,
  });

/** The large integers of every object of the kind, as the server prints them. */
async function storedIntegers(client, kind) {
  const request = { method: "GET", path: pathOf(client, kind), headers: {} };
  const text = await client.parts.requester.run(request, {}, undefined, (reply) => reply.text);
  return text.match(/(?<=[:,[])\d{16,}/g);
}

/** A client that shows each request to `before` first. */
function watched(client, before) {
  const send = async (request, cancellation) => {
    await before(request);
    return client.parts.connections.send(request, cancellation);
  };
  return client.derive({}, { send });
}

async function withItems(items) {
  const { client } = await freshNamespace();
  await createRaw(client, Rollout, { spec: { template: { items } } });
  return client;
}

const label = (draft) => {
  draft.metadata.labels = { x: "y" };
};

test("update keeps the digits of items that move", async () => {
  const client = await withItems([{ id: A }, { id: B }, { id: C }]);
  await client.update(Rollout, a, ({ spec }) => void spec.template.items.reverse());
  expect(await storedIntegers(client, Rollout)).toEqual([C, B, A]);
});

test("update starts again if the object changes before its digits are read", async () => {
  const client = await withItems([{ id: A }, { id: B }]);
  let attempts = 0;
  await client.update(Rollout, a, async (draft) => {
    label(draft);
    if (++attempts > 1) return;
    await sendRaw(client, "PATCH", `${pathOf(client, Rollout)}/a`, { spec: { template: { items: [{ id: C }] } } });
  });
  expect(attempts).toBe(2);
  expect(await storedIntegers(client, Rollout)).toEqual([C]);
});

test("update refuses to guess, and writes nothing", async () => {
  const client = await withItems([A, B]);
  await expect(client.update(Rollout, a, ({ spec }) => void spec.template.items.shift())).rejects.toThrow(
    "the digits of spec.template.items[0] cannot be known",
  );
  expect(await storedIntegers(client, Rollout)).toEqual([A, B]);
});

test("replace keeps the digits of a copy of what was read, and a stale one is a conflict", async () => {
  const client = await withItems([A, B, C]);
  const read = await client.get(Rollout, a);
  const labelled = { ...read, metadata: { ...read.metadata, labels: { x: "y" } } };
  await client.replace(Rollout, labelled);
  expect(await storedIntegers(client, Rollout)).toEqual([A, B, C]);
  await expect(client.replace(Rollout, labelled)).rejects.toSatisfy(isConflict);
});

test("an object with no large integer costs no further request", async () => {
  const methods = [];
  const client = watched(await withItems([1]), ({ method }) => methods.push(method));
  await client.replace(Rollout, await client.update(Rollout, a, label));
  await updateWorkload(client, Rollout, a, ({ spec }) => void spec.template.items.push(2));
  expect(methods).toEqual(["GET", "PUT", "PUT", "GET", "PATCH"]);
});

sandboxTest("ctx.update and the finalizer patch keep digits", async (sandbox) => {
  await createRaw(sandbox.client, Widget, { spec: { size: A } });
  const widgets = await runWidgets(sandbox, {
    writes: [Widget],
    finalizer: "example.com/f",
    finalize() {},
    reconcile: async (_, ctx) => void (await ctx.update(Widget, "a", label)),
  });
  await sandbox.settle();
  expect((await widgets.get()).metadata).toMatchObject({ labels: { x: "y" }, finalizers: ["example.com/f"] });
  expect(await storedIntegers(sandbox.client, Widget)).toEqual([A]);
});

sandboxTest("a status list keeps the digits that another writer put in it", async (sandbox) => {
  const { client } = sandbox;
  await client.create(Strict, { metadata: a });
  const status = { podName: "", parents: [{ port: A }, { port: B }] };
  await sendRaw(client, "PATCH", `${pathOf(client, Strict)}/a/status`, { status });
  const withOurs = ({ parents }) => ({ parents: [{ name: "ours", port: 1 }, ...parents.filter((it) => !it.name)] });
  await runWidgets(sandbox, { kind: Strict, reconcile: (_, ctx) => ctx.status.set(withOurs) });
  await sandbox.settle();
  expect((await client.get(Strict, a)).status.parents).toHaveLength(3);
  expect(await storedIntegers(client, Strict)).toEqual([A, B]);
});

test("a workload's merge patch keeps the digits of a list that it replaces", async () => {
  const client = await withItems([{ id: A }, { id: B }]);
  await updateWorkload(client, Rollout, a, ({ spec }) => void spec.template.items.unshift({}));
  expect(await storedIntegers(client, Rollout)).toEqual([A, B]);
});

const toleration = (tolerationSeconds) => ({ key: "k", operator: "Exists", effect: "NoExecute", tolerationSeconds });

function tolerating(spec, ...seconds) {
  spec.template.spec.tolerations = seconds.map(toleration);
  return spec;
}

test("a workload's JSON patch keeps the digits of items that shift", async () => {
  const { client } = await freshNamespace();
  await createRaw(client, Deployment, { spec: tolerating(deploymentSpec("one", 0), 1, A, B, C) });
  await updateWorkload(client, Deployment, a, ({ spec }) => void spec.template.spec.tolerations.shift(), { backoff });
  expect(await storedIntegers(client, Deployment)).toEqual([A, B, C]);
});

const setImage = (spec) => {
  spec.template.spec.containers[0].image = "two";
};

test("a recreated Job keeps its digits, even by way of the saved copy", async () => {
  const { client, namespace } = await freshNamespace();
  await createRaw(client, Job, { spec: { ...tolerating(jobSpec("one"), A, B), suspend: true } });
  const crash = new AbortController();
  const crashing = watched(client, ({ method, path }) => {
    if (method !== "POST" || !path.includes("/jobs") || path.includes("dryRun")) return;
    crash.abort();
    throw new Error("crashed");
  });
  const updating = updateWorkload(crashing, Job, a, ({ spec }) => setImage(spec), { backoff, signal: crash.signal });
  await expect(updating).rejects.toThrow("has not been created again");
  const [saved] = (await client.list(ConfigMap, { namespace })).items;
  expect(saved.data["replacement.json"]).toContain(`"tolerationSeconds":${A}}`);

  await updateWorkload(client, Job, a, () => false);
  expect((await client.get(Job, a)).spec.template.spec.containers[0].image).toBe("two");
  expect(await storedIntegers(client, Job)).toEqual([A, B]);
});

test("a Job made from a CronJob has its digits", async () => {
  const { client } = await freshNamespace();
  const jobTemplate = { spec: { ...tolerating(jobSpec("one"), A, B), suspend: true } };
  await createRaw(client, CronJob, { spec: { schedule: "0 0 31 2 *", jobTemplate } });
  await updateWorkload(client, CronJob, a, ({ spec }) => setImage(spec.jobTemplate.spec), { backoff });
  expect(await storedIntegers(client, Job)).toEqual([A, B]);
  expect(await storedIntegers(client, CronJob)).toEqual([A, B]);
});

test("a copy whose digits are not known is refused by every verb, and the field is named", async () => {
  const client = await withItems([{ id: A }]);
  const { spec } = await client.get(Rollout, a);
  const b = { name: "b" };
  const empty = await client.create(Rollout, { metadata: b, spec: {} });
  const writes = [
    () => client.create(Rollout, { metadata: { name: "c" }, spec }),
    () => client.apply(Rollout, { metadata: b, spec }),
    () => client.patch(Rollout, b, { type: "merge", body: { spec } }),
    () => client.replace(Rollout, { ...empty, spec }),
    () => client.update(Rollout, b, (draft) => void Object.assign(draft, { spec })),
    () => updateWorkload(client, Rollout, b, (draft) => void Object.assign(draft, { spec })),
    () => client.request({ method: "PATCH", path: `${pathOf(client, Rollout)}/b`, body: { spec } }),
  ];
  for (const write of writes) {
    await expect(write()).rejects.toMatchObject({
      name: "TerminalError",
      message: expect.stringContaining("spec.template.items[0].id is an integer past 2^53"),
    });
  }
  expect(await storedIntegers(client, Rollout)).toEqual([A]);
});

test("numbers that the server holds as floating-point are sent", async () => {
  const { client } = await freshNamespace();
  await client.create(Rollout, { metadata: a, spec: { template: { items: [1e30, Number.MAX_SAFE_INTEGER] } } });
  const openAPIV3Schema = { type: "object", properties: { id: { type: "integer", maximum: Number(C) } } };
  const spec = {
    group: "example.com",
    scope: "Cluster",
    names: { kind: "Bound", plural: "bounds" },
    versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema } }],
  };
  await client.create(CustomResourceDefinition, { metadata: { name: "bounds.example.com" }, spec }, { dryRun: true });
});

sandboxTest("a child or a status gets no rounded copy, and the ready condition says why", async (sandbox) => {
  const { client } = sandbox;
  await createRaw(client, Rollout, { spec: { template: { id: A } } });
  const widgets = await runWidgets(sandbox, {
    readyCondition: "Ready",
    owns: [Rollout],
    async reconcile({ metadata: { name } }, ctx) {
      const { spec } = await ctx.require(Rollout, "a");
      if (name === "child") await ctx.apply(Rollout, { spec });
      else ctx.status.set({ note: spec.template.id });
    },
  });
  for (const name of ["child", "status"]) {
    await widgets.create(name);
    await expect
      .poll(() => widgets.ready(name))
      .toMatchObject({ status: "False", message: expect.stringContaining("past 2^53") });
  }
  expect([await storedIntegers(client, Rollout), await storedIntegers(client, Widget)]).toEqual([[A], null]);
});
