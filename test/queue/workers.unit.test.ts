import { createWorkQueue, Done, Requeue, requeueAfter, requeueOnError, runWorkers, TerminalError } from "kubewright";
import { expect, test } from "vitest";
import { PrometheusMetrics } from "../../runtime/operator/prometheus.js";
import { flush, ManualClock } from "../support/clock.js";
import { recordingLogger } from "../support/cluster.js";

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
