import {
  createInformer,
  createWorkQueue,
  Done,
  Requeue,
  requeueAfter,
  requeueOnError,
  runEventReconciler,
  runReconciler,
  runWorkers,
  TerminalError,
} from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { expect, onTestFinished, test } from "vitest";
import { PrometheusMetrics } from "../../runtime/operator/prometheus.js";
import { Tap } from "../../runtime/testing/tap.js";
import { flush, ManualClock } from "../support/clock.js";
import { freshNamespace, recordingLogger } from "../support/cluster.js";

const raise = (error) => () => Promise.reject(error);

test.each([
  ["nothing", () => undefined, "success", 0, []],
  ["Done", () => Done, "success", 0, []],
  ["Requeue", () => Requeue, "requeue", 2, [10]],
  ["requeueAfter", () => requeueAfter(700), "requeue_after", 0, [700]],
  ["after and requeue", () => ({ requeue: true, afterMs: 700 }), "requeue_after", 0, [700]],
  ["an error", raise(new Error("x")), "error", 2, [10]],
  ["a throw of nothing", raise(undefined), "error", 2, [10]],
  ["a wrapped terminal error", raise(new Error("x", { cause: new TerminalError("y") })), "error", 1, []],
  ["an error under requeueOnError", raise(new TerminalError("x")), "error", 0, [5000], requeueOnError(5000)],
  ["an error under a policy that throws", raise(new Error("x")), "error", 2, [10], () => expect.unreachable()],
])("after one failure, %s", async (_, reconcile, label, failures, timers, errorPolicy) => {
  const [clock, metrics] = [new ManualClock(), new PrometheusMetrics()];
  const queue = createWorkQueue({ name: "q", clock, metrics });
  const working = runWorkers(queue, reconcile, { errorPolicy, logger: recordingLogger() });
  queue.addRateLimited("key");
  clock.advance(5);
  await flush();
  expect([queue.failures("key"), clock.pending]).toEqual([failures, timers]);
  expect(await metrics.render()).toContain(`controller_runtime_reconcile_total{controller="q",result="${label}"} 1`);
  queue.shutdown();
  await working;
});

test("a key never runs twice at once, adds during a run earn one more, and a stop waits for runs", async () => {
  const queue = createWorkQueue({ name: "q" });
  const stopping = new AbortController();
  const runs = [];
  const working = runWorkers(queue, (key, context) => new Promise((end) => runs.push({ key, end, ...context })), {
    concurrency: 3,
    signal: stopping.signal,
  });
  for (const key of ["a", "a", "a", "b"]) queue.add(key);
  await flush();
  expect(runs.map(({ key }) => key)).toEqual(["a", "b"]);
  runs[0].end();
  await expect.poll(() => runs.map(({ key, queueName }) => queueName + key)).toEqual(["qa", "qb", "qa"]);
  stopping.abort();
  expect([runs[1].signal.aborted, await Promise.race([working, flush().then(() => "waiting")])]).toEqual([
    true,
    "waiting",
  ]);
  for (const { end } of runs) end();
  await working;
});

async function watching(options) {
  const { client, namespace } = await freshNamespace(undefined, options);
  const tap = new Tap({ onWrite: () => undefined });
  const informer = createInformer(client.derive({}, { send: tap.wrap(client.parts.connections.send) }), ConfigMap, {
    namespace,
    random: () => 0,
  });
  const run = informer.run();
  onTestFinished(run.stop);
  await run.initialized;
  return { client, informer, tap, create: (name) => client.create(ConfigMap, { metadata: { name } }) };
}

test("by name: a live change goes ahead of the first list's backlog", async () => {
  const { informer, create } = await watching();
  for (const name of ["a", "b", "c"]) await create(name);
  await expect.poll(() => informer.store.size).toBe(3);
  const order = [];
  runReconciler(
    informer,
    async ({ name }, { queueName }) => {
      if (order.push(`${queueName} ${name}`) > 1) return;
      await create("live");
      await expect.poll(() => informer.store.size).toBe(4);
    },
    { name: "maps" },
  );
  await expect.poll(() => order).toEqual(["maps a", "maps live", "maps b", "maps c"]);
});

test("events: a failing one holds back its own object only, and a terminal one is dropped", async () => {
  const clock = new ManualClock();
  const { client, informer, tap, create } = await watching({ clock });
  const calls = [];
  let failing = true;
  runEventReconciler(informer, {
    onAdd({ metadata: { name } }) {
      calls.push(`add ${name}`);
      if (name === "hopeless") throw new TerminalError("no");
      if (name === "slow" && failing) throw new Error("not yet");
    },
    onUpdate: (old, object) => void calls.push(`update ${old.data?.v} to ${object.data?.v}`),
    onDelete: ({ metadata }, { finalStateUnknown }) => void calls.push(`delete ${metadata.name} ${finalStateUnknown}`),
  });
  await create("slow");
  await client.patch(ConfigMap, { name: "slow" }, { type: "merge", body: { data: { v: "1" } } });
  await client.delete(ConfigMap, { name: "slow" });
  await create("hopeless");
  await expect.poll(() => calls).toEqual(["add slow", "add hopeless"]);
  failing = false;
  clock.advance(5);
  await expect.poll(() => calls.slice(2)).toEqual(["add slow", "update undefined to 1", "delete slow false"]);

  tap.deafen();
  await client.delete(ConfigMap, { name: "hopeless" });
  tap.expireWatches();
  await expect.poll(() => clock.pending[0]).toBe(800);
  clock.advance(800);
  await expect.poll(() => calls.slice(5)).toEqual(["delete hopeless true"]);
});
