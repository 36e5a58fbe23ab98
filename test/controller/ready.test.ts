import { Requeue, TerminalError } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { once } from "node:events";
import { expect } from "vitest";
import { Terse, Widget } from "../support/kinds.js";
import { eventsIn, merge } from "../support/operators.js";
import { runWidgets, sandboxTest } from "../support/sandbox.js";

const readyCondition = "Ready";

/** A resource that was ready, and whose next run does `act`. */
async function readyAndThen(sandbox, kind, act, options) {
  const widgets = await runWidgets(sandbox, {
    kind,
    readyCondition,
    reconcile: ({ spec }, ctx) => (spec.size === 2 ? act(ctx) : undefined),
    ...options,
  });
  await widgets.create();
  await expect.poll(widgets.ready).toMatchObject({ status: "True" });
  await widgets.edit({ size: 2 });
  await expect.poll(async () => (await widgets.get()).status.observedGeneration).toBe(2);
  return widgets;
}

const throwing = (error) => () => {
  throw error;
};

for (const [what, kind, act, message] of [
  ["breaks the schema", Terse, (ctx) => ctx.status.set({ note: "far too long" }), /note: Too long/],
  ["is too large to store", Widget, (ctx) => ctx.status.set({ note: "x".repeat(2e6) }), /large/],
  ["is too large to send", Widget, (ctx) => ctx.status.set({ note: "x".repeat(4e6) }), /large/],
  ["cannot be worked out", Widget, (ctx) => ctx.status.set(throwing(new Error("no list"))), /no list/],
  ["has a reason that the CRD refuses", Terse, (ctx) => ctx.notReady("not a word", "waiting"), /^waiting; /],
]) {
  sandboxTest(`a status that ${what} gives Ready=False and an Event, until it is mended`, async (sandbox) => {
    const widgets = await readyAndThen(sandbox, kind, act);
    expect(await widgets.ready()).toMatchObject({ status: "False", reason: "StatusRefused" });
    expect((await widgets.ready()).message).toMatch(message);
    await expect.poll(() => eventsIn(sandbox.client)).toContainEqual(expect.stringMatching(/^StatusRefused/));
    await widgets.edit({ size: 3 });
    await expect.poll(widgets.ready).toMatchObject({ status: "True" });
  });
}

sandboxTest("a reason and a message are cut to what the CRD allows", async (sandbox) => {
  const widgets = await readyAndThen(sandbox, Terse, (ctx) => {
    ctx.status.set({ note: "kept" });
    ctx.notReady("R".repeat(50), "😀".repeat(500));
  });
  expect((await widgets.get()).status).toMatchObject({
    note: "kept",
    conditions: [{ status: "False", reason: "R".repeat(20), message: "😀".repeat(200) }],
  });
});

sandboxTest("the causes of an error reach the condition, the Event and the log", async (sandbox) => {
  const error = new TerminalError("fetch failed", { cause: new AggregateError([new Error("ECONNREFUSED")]) });
  const widgets = await readyAndThen(sandbox, Widget, throwing(error));
  expect((await widgets.ready()).message).toBe("fetch failed: ECONNREFUSED");
  await expect.poll(() => eventsIn(sandbox.client)).toEqual(["ReconcileFailed: fetch failed: ECONNREFUSED"]);
  expect(sandbox.logs[0]).toContain("fetch failed: ECONNREFUSED");
});

sandboxTest("even undefined can be thrown", async (sandbox) => {
  const widgets = await readyAndThen(sandbox, Widget, throwing(undefined));
  expect(await widgets.ready()).toMatchObject({ status: "False", reason: "ReconcileFailed" });
});

for (const [status, ending, end, reason] of [
  ["Unknown", "a return", () => undefined, "Mine"],
  ["True", "a requeue", () => Requeue, "Mine"],
  ["False", "a throw", throwing(new TerminalError("no")), "Mine"],
  ["True", "a throw", throwing(new TerminalError("no")), "ReconcileFailed"],
  ["True", "a missing dependency", (ctx) => ctx.require(ConfigMap, "absent"), "DependencyMissing"],
]) {
  sandboxTest(`the run's own Ready=${status} and then ${ending} give the reason ${reason}`, async (sandbox) => {
    const act = (ctx) => {
      ctx.status.setCondition({ type: "Ready", status, reason: "Mine" });
      return end(ctx);
    };
    const widgets = await readyAndThen(sandbox, Widget, act, { reads: [ConfigMap] });
    expect((await widgets.ready()).reason).toBe(reason);
  });
}

for (const call of ["apply", "create"]) {
  sandboxTest(`a run that did not await its ${call} is not ready`, async (sandbox) => {
    const act = (ctx) => void ctx[call](ConfigMap, { metadata: { name: "a" } }).catch(() => undefined);
    await readyAndThen(sandbox, Widget, act, { owns: [ConfigMap], writes: [ConfigMap] });
    const reasons = () => sandbox.writes.flatMap(({ body }) => body.status?.conditions[0].reason ?? []);
    await expect.poll(() => reasons().slice(0, 2)).toEqual(["Reconciled", "NotAwaited"]);
  });
}

sandboxTest("the run's own Ready=True is not written if a shutdown cuts the run short", async (sandbox) => {
  const widgets = await runWidgets(sandbox, {
    readyCondition,
    async reconcile(_, ctx) {
      ctx.status.setCondition({ type: "Ready", status: "True", reason: "Mine" });
      await once(ctx.signal, "abort");
      throw ctx.signal.reason;
    },
  });
  await widgets.create();
  await expect.poll(() => widgets.runs).toHaveLength(1);
  await widgets.stop();
  expect(await widgets.ready()).toMatchObject({ status: "False" });
});

sandboxTest("a resource is not ready while its child is being deleted, whatever the run says", async (sandbox) => {
  const { client } = sandbox;
  const act = (ctx) => {
    ctx.status.setCondition({ type: "Ready", status: "True", reason: "Mine" });
    return ctx.apply(ConfigMap, {});
  };
  const widgets = await readyAndThen(sandbox, Widget, act, { owns: [ConfigMap] });
  await merge(client, ConfigMap, "a", { metadata: { finalizers: ["example.com/in-use"] } });
  await client.delete(ConfigMap, { name: "a" });
  await expect
    .poll(widgets.ready)
    .toMatchObject({ reason: "ChildTerminating", message: expect.stringContaining("held by example.com/in-use") });
  await merge(client, ConfigMap, "a", { metadata: { finalizers: null } });
  await expect.poll(widgets.ready).toMatchObject({ status: "True" });
});

sandboxTest("a finalizer that the server refuses gives Ready=False", async (sandbox) => {
  const widgets = await runWidgets(sandbox, { readyCondition, finalizer: "orphan", finalize: () => undefined });
  // No object may have both of these.
  await sandbox.client.create(Widget, { metadata: { name: "a", finalizers: ["foregroundDeletion"] } });
  await expect.poll(widgets.ready).toMatchObject({ status: "False", reason: "FinalizerRefused" });
});

sandboxTest("a filter that comes to throw gives Ready=False", async (sandbox) => {
  const filter = ({ spec }) => spec.size === 1 || spec.names.length > 0;
  const widgets = await readyAndThen(sandbox, Widget, () => undefined, { filter });
  expect(await widgets.ready()).toMatchObject({ status: "False", reason: "FilterFailed" });
});
