// Polls, pauses and outages, on a clock that the test moves.
import { defineExternal, findCondition } from "kubewright";
import { expect, onTestFinished, test, vi } from "vitest";
import { deferred } from "../../runtime/core/async.js";
import { flush, ManualClock } from "../support/clock.js";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { operate, recordsIn } from "../support/operators.js";
import { times } from "../support/sandbox.js";

const POLL_MS = 300_000;

/** `count` resources, each with a thing that is made already. */
async function world(count, { timeoutMs, wantOf = (name) => name, ...options } = {}) {
  const { client, endpoint } = await freshNamespace();
  const clock = new ManualClock();
  const it = { client, clock, things: new Set(), calls: [], failure: undefined, createTries: 0, spans: [] };
  const call =
    (act) =>
    (...args) => {
      const { key } = args.at(-1);
      it.calls.push({ key, atMs: clock.timeMs });
      if (it.failure) throw it.failure;
      return act(key);
    };
  const Thing = defineExternal({
    name: "thing",
    foundBy: "key",
    key: (name) => name,
    find: call((key) => (it.things.has(key) ? { state: {} } : undefined)),
    create: call(async (key) => {
      it.createTries++;
      if (it.createFailure) throw it.createFailure;
      await it.slowCreate;
      it.things.add(key);
      return { id: key };
    }),
    delete: call((key) => it.things.delete(key)),
    ...options,
  });
  let runsOn = 0;
  const tracing = {
    logging: (logger) => logger,
    sending: (send) => send,
    traced: (_name, _attributes, work) => {
      runsOn++;
      return work().finally(() => runsOn--);
    },
    tracedCall: (name, _attributes, work) => {
      it.spans.push(name);
      return work();
    },
  };
  const reconcile = async ({ metadata }, ctx) => void (await ctx.ensure(Thing, wantOf(metadata.name)));
  const definition = { externals: [Thing], readyCondition: "Ready", timeoutMs, reconcile };
  const running = await operate(endpoint, Widget, definition, { clock, tracing, port: 0, host: "127.0.0.1" });
  // A stop waits for Events, whose retries are on this clock.
  onTestFinished(async () => {
    const ticking = setInterval(() => clock.advance(1000), 50);
    await running.operator.stop().finally(() => clearInterval(ticking));
  });
  const { queue } = running.operator.inspect().controllers[0];
  const isIdle = () => flush().then(() => runsOn + queue.length === 0);
  /** A leap of the clock can time out a connection. A run that lasts is then waiting for a retry on this clock. */
  const idle = () => vi.waitUntil(isIdle, { interval: 1, timeout: 3000 }).catch(() => it.soon(isIdle).toBe(true));
  it.pass = async (ms, stepMs = 1000) => {
    for (let passedMs = 0; passedMs < ms; passedMs += stepMs) {
      clock.advance(stepMs);
      await idle();
    }
  };
  /** A leap of the clock can time out a request, whose retry then needs a little more time. */
  it.soon = (look) =>
    expect.poll(() => {
      clock.advance(10);
      return look();
    });
  it.reasons = async () =>
    (await client.list(Widget, { namespace: client.namespace })).items.map(
      (one) => findCondition(one, "Ready")?.reason,
    );
  await times(count, (index) => client.create(Widget, { metadata: { name: `w${index}` } }));
  await expect.poll(it.reasons).toEqual(Array(count).fill("Reconciled"));
  await idle();
  return Object.assign(it, running);
}

test("each thing is looked at once in five minutes, spread over that time, and nothing is written", async () => {
  const it = await world(40);
  await it.pass(60_000, 10_000);
  await it.soon(async () => JSON.stringify(await recordsIn(it.client))).not.toContain("if-gone");
  await it.pass(POLL_MS, 10_000);
  it.calls.length = 0;
  it.writes.length = 0;
  await it.pass(POLL_MS, 10_000);
  expect(it.calls.map(({ key }) => key).sort()).toEqual([...it.things].sort());
  const minutes = it.calls.map(({ atMs }) => Math.ceil(atMs / 60_000));
  expect(new Set(minutes).size).toBeGreaterThanOrEqual(5);
  expect(it.writes).toEqual([]);

  it.things.delete("w7");
  await it.pass(POLL_MS, 10_000);
  await it.soon(async () => (await it.reasons()).filter((reason) => reason === "Vanished")).toHaveLength(1);
});

test("a delete goes on within a twentieth of an outage's length after its end", async () => {
  const it = await world(3);
  it.failure = new Error("connection refused");
  await it.client.deleteAll(Widget, { namespace: it.client.namespace });
  await expect.poll(it.reasons).toEqual(Array(3).fill("FinalizeFailed"));
  await it.pass(104_000);
  it.failure = undefined;
  await it.pass(6000);
  await expect.poll(it.reasons).toEqual([]);
  expect([...it.things]).toEqual([]);
});

test("a Retry-After pauses the calls of all resources, and leaves them ready", async () => {
  const it = await world(5);
  it.failure = new Error("too many requests", { cause: Object.assign(new Error("429"), { retryAfter: "30" }) });
  await it.client.create(Widget, { metadata: { name: "x" } });
  await expect
    .poll(() => it.reports.at(-1))
    .toMatchObject({ object: { metadata: { name: "x" } }, result: { afterMs: 30_000 } });
  it.failure = undefined;
  it.calls.length = 0;
  it.operator.rerunAll();
  await it.pass(28_000);
  expect(it.calls).toEqual([]);
  expect(await it.reasons()).toEqual([...Array(5).fill("Reconciled"), undefined]);
  await it.pass(2000, 2000);
  await expect.poll(it.reasons).toEqual(Array(6).fill("Reconciled"));
});

test.each([
  ["key", undefined],
  ["id", undefined],
  ["id", true],
])("a create that outlasts its run holds the resource's delete, by %s, repeatable: %s", async (foundBy, repeatable) => {
  const it = await world(1, { timeoutMs: 5000, foundBy, repeatable });
  const { promise, resolve: finish } = deferred();
  it.slowCreate = promise;
  await it.client.create(Widget, { metadata: { name: "x" } });
  await expect.poll(() => it.createTries).toBe(2);
  it.slowCreate = undefined;
  it.clock.advance(5000);
  await expect.poll(() => it.reports.some(({ error }) => error)).toBe(true);
  await it.client.delete(Widget, { name: "x" });
  it.clock.advance(60_000);
  await it.soon(it.reasons).toEqual(["Reconciled", "ExternalCreating"]);
  finish();
  await it.pass(60_000, 10_000);
  await it.soon(it.reasons).toEqual(["Reconciled"]);
  expect([...it.things]).toEqual(["w0"]);
});

test("a call that never ends frees its place under the limit when its run times out", async () => {
  const it = await world(1, { limit: { concurrency: 1 }, timeoutMs: 5000 });
  it.slowCreate = new Promise((resolve) => onTestFinished(() => resolve()));
  await it.client.create(Widget, { metadata: { name: "x" } });
  await expect.poll(() => it.calls.filter(({ key }) => key === "x")).toHaveLength(2);
  it.slowCreate = undefined;
  it.clock.advance(5000);
  await it.client.create(Widget, { metadata: { name: "y" } });
  await expect.poll(it.reasons).toEqual(["Reconciled", "ReconcileFailed", "Reconciled"]);
});

test("calls are counted and traced", async () => {
  const it = await world(1);
  const metrics = await (await fetch(`http://127.0.0.1:${it.operator.port}/metrics`)).text();
  expect(metrics).toContain(
    'kubewright_external_calls_total{controller="widget",external="thing",call="create",result="success"} 1',
  );
  expect(it.spans.slice(0, 3)).toEqual(["find thing", "create thing", "find thing"]);
});

test("while creates keep failing, a thing that someone makes between two of them is not ours", async () => {
  const it = await world(0);
  it.createFailure = new Error("permission denied");
  await it.client.create(Widget, { metadata: { name: "a" } });
  await expect.poll(it.reasons).toEqual(["ReconcileFailed"]);
  await it.pass(120_000);
  const triesBefore = it.createTries;
  while (it.createTries === triesBefore) await it.pass(1000);
  await it.pass(11_000);
  expect(it.createTries).toBe(triesBefore + 1);
  expect(await it.reasons()).toEqual(["ReconcileFailed"]);

  it.things.add("a");
  it.operator.rerunAll();
  await it.soon(it.reasons).toEqual(["NotOurs"]);
  await it.client.delete(Widget, { name: "a" });
  await expect.poll(it.reasons).toEqual([]);
  expect([...it.things]).toEqual(["a"]);
});

test("a look that began before a thing had to show does not count as a miss, however late it ends", async () => {
  let slowLook;
  const find = async ({ key }) => {
    const found = it.things.has(key) ? { state: {} } : undefined;
    await slowLook?.();
    return found;
  };
  const it = await world(0, { find, appearsWithinMs: 2000 });
  it.createFailure = new Error("timed out");
  await it.client.create(Widget, { metadata: { name: "a" } });
  await expect.poll(it.reasons).toEqual(["ReconcileFailed"]);
  await it.pass(1, 1);
  slowLook = () => {
    slowLook = undefined;
    it.things.add("a");
    it.clock.advance(2000);
  };
  await it.client.delete(Widget, { name: "a" });
  await expect.poll(() => slowLook).toBeUndefined();
  await it.pass(2000);
  await it.soon(it.reasons).toEqual([]);
  expect([...it.things]).toEqual([]);
});

test("creates that keep failing are slowed, though the want differs in each run", async () => {
  let salt = 0;
  const it = await world(0, { key: ({ name }) => name, wantOf: (name) => ({ name, salt: salt++ }) });
  it.createFailure = new Error("permission denied");
  await it.client.create(Widget, { metadata: { name: "a" } });
  await expect.poll(it.reasons).toEqual(["ReconcileFailed"]);
  await it.pass(60_000);
  expect(it.createTries).toBeLessThan(10);
});

test("a want that is corrected after many failed creates is tried at once", async () => {
  let size = 0;
  const it = await world(0, { key: ({ name }) => name, wantOf: (name) => ({ name, size }) });
  it.createFailure = new Error("too small");
  await it.client.create(Widget, { metadata: { name: "a" } });
  await expect.poll(it.reasons).toEqual(["ReconcileFailed"]);
  while (it.createTries < 7) await it.pass(1000);
  await it.pass(11_000);
  size = 1;
  it.createFailure = undefined;
  it.operator.rerunAll();
  await it.soon(it.reasons).toEqual(["Reconciled"]);
});

test("a throttle of a repeated create is waited out once", async () => {
  const it = await world(0);
  it.createFailure = new Error("timed out");
  await it.client.create(Widget, { metadata: { name: "a" } });
  await expect.poll(it.reasons).toEqual(["ReconcileFailed"]);
  while (it.createTries < 4) await it.pass(500, 500);
  it.createFailure = Object.assign(new Error("slow down"), { retryAfterMs: 100 });
  while (it.createTries < 5) await it.pass(500, 500);
  it.createFailure = undefined;
  it.calls.length = 0;
  await it.pass(7000, 100);
  expect(it.calls.length).toBeLessThan(20);
});
