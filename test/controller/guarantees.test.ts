// What docs/controllers.md and docs/finalizers.md promise, where no test of a wider subject shows it.
import { findCondition, plan, Requeue, requeueAfter, requeueOnError, TerminalError } from "kubewright";
import { ConfigMap, Secret, Service } from "kubewright/kinds";
import { expect, test } from "vitest";
import { deferred } from "../../runtime/core/async.js";
import { flush, ManualClock } from "../support/clock.js";
import { freshNamespace } from "../support/cluster.js";
import { Terse, Widget } from "../support/kinds.js";
import { eventsIn, merge, operate, recordsIn } from "../support/operators.js";
import { runWidgets, sandboxTest } from "../support/sandbox.js";

const a = { name: "a" };
const finalizer = "example.com/bucket";
const readyCondition = "Ready";

/** An operator whose time stands still, with the resource `a`. */
async function frozen(definition, kind = Widget) {
  const clock = new ManualClock();
  const { client, endpoint } = await freshNamespace();
  const running = await operate(endpoint, kind, definition, { clock });
  await client.create(kind, { metadata: a });
  return {
    ...running,
    clock,
    client,
    queue: running.operator.inspect().controllers[0].queue,
    cached: () => running.operator.inspect().watches[0].objects,
    ran: (count) => expect.poll(() => running.reports).toHaveLength(count),
    ready: async () => findCondition(await client.get(kind, a), readyCondition),
  };
}

test("a controller's name names its field manager", async () => {
  const reconcile = async (_, ctx) => void (await ctx.apply(ConfigMap, {}));
  const { client, ran } = await frozen({ name: "shop", owns: [ConfigMap], reconcile });
  await ran(1);
  expect((await client.get(ConfigMap, a)).metadata.managedFields).toMatchObject([{ manager: "kubewright-shop" }]);
});

test("concurrency bounds the resources that run at once", async () => {
  const [started, gate] = [[], deferred()];
  const reconcile = ({ metadata }) => {
    started.push(metadata.name);
    return gate.promise;
  };
  const { client, cached, ran } = await frozen({ concurrency: 2, reconcile });
  for (const name of ["b", "c"]) await client.create(Widget, { metadata: { name } });
  await expect.poll(cached).toHaveLength(3);
  await flush();
  const startedAtOnce = [...started];
  gate.resolve();
  expect(startedAtOnce).toEqual(["a", "b"]);
  await ran(3);
});

test("a run times out after ten minutes by default", async () => {
  const [signals, gate] = [[], deferred()];
  const { clock } = await frozen({
    reconcile: (_, ctx) => {
      signals.push(ctx.signal);
      return gate.promise;
    },
  });
  await expect.poll(() => signals).toHaveLength(1);
  clock.advance(599_999);
  const wasAbortedEarly = signals[0].aborted;
  clock.advance(1);
  gate.resolve();
  expect(wasAbortedEarly).toBe(false);
  expect(signals[0].aborted).toBe(true);
});

test("errorPolicy chooses when a failed run is tried again", async () => {
  const reconcile = () => Promise.reject(new Error("down"));
  const { clock, ran } = await frozen({ errorPolicy: requeueOnError(7000), reconcile });
  await ran(1);
  expect(clock.pending[0]).toBe(7000);
});

sandboxTest("a resource that fails the filter is left alone, until more than its status changes", async (sandbox) => {
  const widgets = await runWidgets(sandbox, {
    finalizer,
    readyCondition,
    filter: ({ status }) => status?.note === "wanted",
    finalize: () => undefined,
  });
  await widgets.create();
  await sandbox.settle();
  await sandbox.client.patch(Widget, a, { type: "merge", subresource: "status", body: { status: { note: "wanted" } } });
  await sandbox.settle();
  expect(sandbox.writes).toEqual([]);
  await widgets.edit({ size: 2 });
  await expect.poll(() => widgets.runs).toEqual(["a"]);
});

test("requeueAfter is ready, and a change does not wait for its time", async () => {
  const { client, ran, ready } = await frozen({ readyCondition, reconcile: () => requeueAfter(60_000) });
  await ran(1);
  expect(await ready()).toMatchObject({ status: "True" });
  await merge(client, Widget, "a", { spec: { size: 2 } });
  await ran(2);
});

test("Requeue is not ready", async () => {
  const { ran, ready } = await frozen({ readyCondition, reconcile: () => Requeue });
  await ran(1);
  expect(await ready()).toMatchObject({ status: "False", reason: "Reconciling" });
});

sandboxTest("a list's labelSelector narrows what wakes the resource", async (sandbox) => {
  const reconcile = async (_, ctx) => void (await ctx.list(ConfigMap, { labelSelector: { team: "a" } }));
  const widgets = await runWidgets(sandbox, { reads: [ConfigMap], reconcile });
  await widgets.create();
  await sandbox.settle();
  await sandbox.client.create(ConfigMap, { metadata: { name: "theirs", labels: { team: "b" } } });
  await sandbox.settle();
  expect(widgets.runs).toHaveLength(1);
  await sandbox.client.create(ConfigMap, { metadata: { name: "ours", labels: { team: "a" } } });
  await sandbox.settle();
  expect(widgets.runs).toHaveLength(2);
});

test("a controller of Secrets gets their data", async () => {
  const seen = [];
  const { client, ran } = await frozen({ reconcile: ({ data }) => void seen.push(data) }, Secret);
  await ran(1);
  await merge(client, Secret, "a", { stringData: { key: "value" } });
  await ran(2);
  expect(seen[1]).toEqual({ key: btoa("value") });
});

sandboxTest("adopt does not take an object that has another controller", async (sandbox) => {
  const { client } = sandbox;
  const { uid } = (await client.create(Secret, { metadata: { name: "owner" } })).metadata;
  const ownerReferences = [{ apiVersion: "v1", kind: "Secret", name: "owner", uid, controller: true }];
  const theirs = await client.create(ConfigMap, { metadata: { ...a, ownerReferences } });
  const reconcile = async (_, ctx) => void (await ctx.apply(ConfigMap, {}, { adopt: true }));
  const widgets = await runWidgets(sandbox, { owns: [ConfigMap], readyCondition, reconcile });
  await widgets.create();
  await expect.poll(widgets.ready).toBeDefined();
  expect((await widgets.ready()).message).toContain("belongs to Secret owner");
  expect(await client.get(ConfigMap, a)).toEqual(theirs);
});

sandboxTest("a repair tells what it removed", async (sandbox) => {
  const reconcile = async (_, ctx) => void (await ctx.apply(Terse, { spec: { url: "ours" } }));
  const widgets = await runWidgets(sandbox, { owns: [Terse], reconcile });
  await widgets.create();
  await sandbox.settle();
  await merge(sandbox.client, Terse, "a", { spec: { url: null, path: "theirs" } });
  await sandbox.settle();
  expect(await eventsIn(sandbox.client)).toEqual([expect.stringMatching(/Removed spec.path from Terse/)]);
});

test("log, signal and deps outlive a run, whose client needs no declaration", async () => {
  const contexts = [];
  const { logger, reports, ran } = await frozen({
    setup: () => "pool",
    async reconcile(_, ctx) {
      contexts.push(ctx);
      await ctx.client.get(Service, a);
    },
  });
  await ran(1);
  expect(reports[0].error).toBeUndefined();
  const [{ log, signal, deps }] = contexts;
  log.info("late");
  expect(logger.lines).toEqual([expect.stringMatching(/^info late .*name=a/)]);
  expect(signal).toBeInstanceOf(AbortSignal);
  expect(deps).toBe("pool");
});

sandboxTest("a finalizer that the server refuses gives an Event", async (sandbox) => {
  await runWidgets(sandbox, { finalizer: "orphan", finalize: () => undefined });
  // No object may have both of these.
  await sandbox.client.create(Widget, { metadata: { ...a, finalizers: ["foregroundDeletion"] } });
  await expect
    .poll(() => eventsIn(sandbox.client))
    .toContainEqual(expect.stringMatching(/^FinalizerRefused: .*orphan/));
});

test("a controller's finalizer patches test the uid", async () => {
  const { client, writes, ran } = await frozen({ finalizer, finalize: () => undefined });
  await ran(1);
  const { uid } = (await client.get(Widget, a)).metadata;
  await client.delete(Widget, a);
  const patches = () => writes.filter(({ resource }) => resource === "widgets");
  await expect.poll(patches).toHaveLength(2);
  for (const { body } of patches()) expect(body).toContainEqual({ op: "test", path: "/metadata/uid", value: uid });
});

test.each(["apply", "prune"])("finalize has no %s", async (name) => {
  const finalize = (_, ctx) => ctx[name](ConfigMap, {});
  const { client, reports, ran } = await frozen({ owns: [ConfigMap], finalizer, finalize });
  await ran(1);
  await client.delete(Widget, a);
  await ran(2);
  expect(reports[1].error?.message).toMatch(/^finalize has no apply/);
});

test("a retired name counts as the finalizer on a deleted resource", async () => {
  const finalized = [];
  const { client, endpoint } = await freshNamespace();
  await client.create(Widget, { metadata: { ...a, finalizers: ["example.com/old"] } });
  await client.delete(Widget, a);
  await operate(endpoint, Widget, {
    finalizer,
    retiredFinalizers: ["example.com/old"],
    finalize: ({ metadata }) => void finalized.push(metadata.name),
  });
  await expect.poll(() => client.get(Widget, a)).toBeUndefined();
  expect(finalized).toEqual(["a"]);
});

/** A resource that went with our finalizer, and whose `finalize` has thrown `error` once. */
async function vanished(error, definition) {
  const world = await frozen({ ...definition, finalizer, finalize: () => Promise.reject(error) });
  const { client, injector, clock, cached, reports, logger } = world;
  await world.ran(1);
  await expect.poll(() => cached()[0]?.metadata.finalizers).toEqual([finalizer]);
  injector.pauseWatches();
  await merge(client, Widget, "a", { metadata: { finalizers: null } });
  await client.delete(Widget, a);
  injector.expireWatches();
  /** Lets time pass in small steps until `read` matches. */
  const inTime = (read) =>
    expect.poll(() => {
      clock.advance(2000);
      return read();
    });
  await inTime(() => reports[1]?.error).toBe(error);
  return { ...world, inTime, givenUp: () => logger.lines.filter((line) => line.includes("is given up")) };
}

test("finalize of a resource that has gone is still retried after a minute", async () => {
  const { clock, reports, inTime, givenUp } = await vanished(new Error("down"));
  clock.advance(120_000);
  const tries = reports.length;
  await inTime(() => reports.length).toBeGreaterThan(tries + 2);
  expect(givenUp()).toEqual([]);
});

test("a TerminalError ends the retries for a resource that has gone, and the cleanup stays owed", async () => {
  const { client, queue, givenUp } = await vanished(new TerminalError("never"));
  await expect.poll(() => queue.busyKeys(Infinity)).toEqual([]);
  expect(await recordsIn(client)).toMatchObject([{ finalize: { owed: "now" } }]);
  expect(givenUp()).toEqual([]);
});

test("a new resource waits for the cleanup of the last of its name, until a person deletes the record", async () => {
  const { client, clock, reports, inTime, ready } = await vanished(new Error("down"), { readyCondition });
  const { uid } = (await client.create(Widget, { metadata: a })).metadata;
  await inTime(ready).toMatchObject({ status: "False", reason: "EarlierNotFinalized" });
  await inTime(() => clock.timeMs).toBeGreaterThan(130_000);
  expect(reports.map(({ object }) => object.metadata.uid)).not.toContain(uid);
  const [, name] = /kubectl delete configmap -n \S+ ([\w-]+)/.exec((await ready()).message);
  await client.delete(ConfigMap, { name });
  await inTime(ready).toMatchObject({ status: "True" });
});

const stopping = () => plan().check("billing", (_, step) => step.stop("billing is down"));
const modifying = (status) => plan().change("open", (_, step) => step.modified({ status }));

test("a plan that stops is not ready, says why, and waits for a change", async () => {
  const { ran, ready, queue } = await frozen({ readyCondition, reconcile: stopping });
  await ran(1);
  expect(await ready()).toMatchObject({ status: "False", message: "billing is down" });
  expect(queue.busyKeys(Infinity)).toEqual([]);
});

test("a change's status that the server refuses does not fail the run", async () => {
  const { ran, reports, logger } = await frozen({ reconcile: () => modifying({ note: "far too long" }) }, Terse);
  await ran(1);
  expect(reports[0].result).toEqual(Requeue);
  expect(logger.lines).toEqual([expect.stringMatching(/^warn The status was not written/)]);
});

test.each([
  ["stops", stopping, [finalizer]],
  ["makes a change", () => modifying().result(() => ({ requeue: false, afterMs: 0 })), [finalizer]],
  ["passes", () => plan(), undefined],
])("the finalizer after a finalize plan that %s", async (_, finalize, left) => {
  const { client, reports, ran } = await frozen({ finalizer, finalize });
  await ran(1);
  await client.delete(Widget, a);
  await ran(2);
  expect((await client.get(Widget, a))?.metadata.finalizers).toEqual(left);
  expect(reports[1].result.requeue).toBe(left !== undefined);
});
