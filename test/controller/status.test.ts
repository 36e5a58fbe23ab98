import { findCondition, TerminalError, withCondition } from "kubewright";
import { Deployment } from "kubewright/kinds";
import { expect, test } from "vitest";
import { kubectl } from "../support/cluster.js";
import { Flat, Globe, GlobeStatusUpdater, Strict, Widget, WidgetStatusUpdater } from "../support/kinds.js";
import { deploymentSpec, runWidgets, sandboxTest } from "../support/sandbox.js";

const a = { name: "a" };
const condition = (type, status = "True") => ({ type, status, reason: "Because" });

async function writeStatus(client, object, edit) {
  const updater = new WidgetStatusUpdater(object);
  edit(updater);
  return updater.write(client);
}

sandboxTest("another writer's condition and fields survive a write from a stale copy", async ({ client }) => {
  const stale = await client.create(Widget, { metadata: a });
  await writeStatus(client, stale, (status) => {
    status.setCondition(condition("Theirs"));
    status.set({ other: "theirs" });
  });
  const written = await writeStatus(client, stale, (status) => {
    status.setCondition(condition("Ours"));
    status.set(({ other }) => ({ note: `after ${other}` }));
  });
  expect(written.status).toMatchObject({
    other: "theirs",
    note: "after theirs",
    conditions: [{ type: "Theirs" }, { type: "Ours", message: "", observedGeneration: 1 }],
  });
});

sandboxTest("a field is replaced whole, undefined clears it, and no change is no write", async ({ client }) => {
  let object = await client.create(Widget, { metadata: a });
  object = await writeStatus(client, object, (status) => {
    status.set({ note: "x", nested: { a: "1", b: "2" } });
    status.setCondition(condition("A"));
  });
  object = await writeStatus(client, object, (status) => {
    status.set({ note: undefined, nested: { a: "1" } });
    status.removeCondition("A");
  });
  expect(object.status).toEqual({ nested: { a: "1" }, conditions: [] });
  const unchanged = await writeStatus(client, object, (status) => {
    status.set({ nested: { a: "1" } });
    status.removeCondition("A");
  });
  expect(unchanged).toBe(object);
});

sandboxTest("a status never lands on a re-created object of the same name", async (sandbox) => {
  const { client } = sandbox;
  const widgets = await runWidgets(sandbox, {
    async reconcile({ spec }, ctx) {
      if (spec.size !== 1) return;
      ctx.status.set({ note: "of the first" });
      await client.delete(Widget, a);
      await widgets.create("a", { size: 2 });
    },
  });
  const first = await widgets.create();
  await expect.poll(() => widgets.runs).toHaveLength(2);
  await sandbox.settle();
  expect(await writeStatus(client, first, (status) => status.set({ note: "x" }))).toBeUndefined();
  expect([(await widgets.get()).status, sandbox.writes, sandbox.logs]).toEqual([undefined, [], []]);
});

sandboxTest("no conditions, and cluster-scoped", async ({ client, namespace: name }) => {
  const updater = new GlobeStatusUpdater(await client.create(Globe, { metadata: { name } }));
  updater.set({ note: "x" });
  expect([(await updater.write(client)).status, updater.setCondition]).toEqual([{ note: "x" }, undefined]);
});

sandboxTest("no subresource: one write, no observedGeneration, and its echo starts no run", async (sandbox) => {
  const flats = await runWidgets(sandbox, {
    kind: Flat,
    readyCondition: "Ready",
    reconcile: ({ metadata }, ctx) => ctx.status.set({ note: "x", observedGeneration: metadata.generation }),
  });
  await flats.create();
  await sandbox.settle();
  expect([(await flats.get()).status, flats.runs]).toEqual([
    { note: "x", conditions: [{ type: "Ready", status: "True" }] },
    ["a"],
  ]);
  await flats.edit({ size: 2 });
  await sandbox.settle();
  expect([flats.runs.length, sandbox.writes.length]).toEqual([2, 1]);
});

sandboxTest(
  "required fields are filled in, and what the server drops or defaults is not sent again",
  async (sandbox) => {
    const stricts = await runWidgets(sandbox, {
      kind: Strict,
      readyCondition: "Ready",
      reconcile(_, ctx) {
        ctx.status.set({ parents: [{ name: "p" }], unknown: 1 });
        ctx.status.setCondition({ type: "Sound", status: "True", severity: "Info" });
      },
    });
    await stricts.create();
    await sandbox.settle();
    sandbox.operators[0].rerunAll();
    await sandbox.settle();
    const time = { lastUpdateTime: expect.any(String) };
    expect((await stricts.get()).status).toEqual({
      podName: "",
      parents: [{ name: "p", port: 80 }],
      conditions: [
        { type: "Sound", status: "True", severity: "Info", ...time },
        { type: "Ready", status: "True", ...time },
      ],
    });
    expect([stricts.runs.length, sandbox.writes.length]).toEqual([2, 1]);
  },
);

sandboxTest("a write whose reply was lost is not trusted to have failed", async (sandbox) => {
  const faults = ["lost-reply"];
  sandbox.faults = { watchLagMs: 500, faultFor: () => faults.pop() };
  const widgets = await runWidgets(sandbox, {
    reconcile: (_, ctx) => ctx.status.set({ note: widgets.runs.length === 1 ? "first" : undefined }),
  });
  await widgets.create();
  await sandbox.settle();
  expect([faults, (await widgets.get()).status?.note]).toEqual([[], undefined]);
});

sandboxTest(
  "readyWhen follows a rollout, and kubectl wait sees it",
  async (sandbox) => {
    const widgets = await runWidgets(sandbox, {
      owns: [Deployment],
      readyCondition: "Ready",
      reconcile: async (_, ctx) => ctx.readyWhen(await ctx.apply(Deployment, { spec: deploymentSpec() })),
    });
    await widgets.create();
    await expect
      .poll(widgets.ready)
      .toMatchObject({ status: "False", reason: "RollingOut", message: "Deployment a: 0 of 1 pods are available" });
    const waiting = kubectl(["wait", "-n", sandbox.namespace, "--for=condition=Ready", "--timeout=60s", "widget/a"]);
    await sandbox.setPods("ready");
    expect(await waiting).toMatchObject({ code: 0, stdout: expect.stringContaining("condition met") });
  },
  { pods: "pending" },
);

test("lastTransitionTime moves only with the status", () => {
  const first = withCondition(undefined, condition("A"), 0);
  const reworded = withCondition(first, { ...condition("A"), message: "more" }, 5000);
  const flipped = withCondition(reworded, condition("A", "False"), 9000);
  const timeOf = (conditions) => findCondition({ status: { conditions } }, "A").lastTransitionTime;
  expect([first, reworded, flipped].map(timeOf)).toEqual([
    "1970-01-01T00:00:00Z",
    "1970-01-01T00:00:00Z",
    "1970-01-01T00:00:09Z",
  ]);
});

sandboxTest("a terminal failure is reported even if the first status write fails", async (sandbox) => {
  const faults = ["500"];
  sandbox.faults = { faultFor: () => faults.pop() };
  const widgets = await runWidgets(sandbox, {
    readyCondition: "Ready",
    reconcile: () => Promise.reject(new TerminalError("never")),
  });
  await widgets.create();
  await sandbox.settle();
  expect([await widgets.ready(), widgets.runs.length]).toMatchObject([{ status: "False", message: "never" }, 2]);
});
