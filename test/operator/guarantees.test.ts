import { readFileSync } from "node:fs";
// What docs/operating.md promises of a running operator, where no test of a wider subject shows it.
import { TerminalError } from "kubewright";
import { ConfigMap, Lease, Pod } from "kubewright/kinds";
import { expect, test } from "vitest";
import { deferred } from "../../runtime/core/async.js";
import { Store, System } from "../laws/outside.js";
import { flush, ManualClock } from "../support/clock.js";
import { connect, freshNamespace, podEnvironment, relayTo } from "../support/cluster.js";
import { CLI, scratch } from "../support/files.js";
import { Widget } from "../support/kinds.js";
import { merge, operate } from "../support/operators.js";
import { startNode } from "../support/processes.js";

const a = { name: "a" };
const lease = { name: "kubewright-widget" };
const probes = { port: 0, host: "127.0.0.1" };
const never = () => new Promise(() => undefined);

async function probe({ port }, path) {
  const response = await fetch(`http://127.0.0.1:${port}${path}`);
  return `${response.status} ${await response.text()}`;
}

/** With no Lease at all, a candidate waits for one that was deleted to be made again. */
async function passFirstWait(clock) {
  await expect.poll(() => clock.pending[0]).toBe(200);
  clock.advance(3001);
}

test("setup runs once, on becoming leader", async () => {
  const { endpoint } = await freshNamespace();
  const setups = [];
  const start = (name) =>
    operate(endpoint, Widget, { setup: () => void setups.push(name) }, { leaderElection: { retryPeriodMs: 100 } });
  const leader = await start("first");
  await expect.poll(() => setups).toEqual(["first"]);
  const standby = await start("second");
  await expect.poll(() => standby.logger.lines).toContainEqual(expect.stringContaining("Standing by"));
  expect(setups).toEqual(["first"]);
  await leader.operator.stop();
  await expect.poll(() => setups).toEqual(["first", "second"]);
});

test("a leader renews its Lease every 2 s", async () => {
  const clock = new ManualClock();
  const { client, endpoint } = await freshNamespace();
  const { logger } = await operate(endpoint, Widget, {}, { clock, leaderElection: true });
  await passFirstWait(clock);
  await expect.poll(() => logger.lines).toEqual([expect.stringContaining("Leading")]);
  expect(clock.pending[0]).toBe(2000);
  clock.advance(2000);
  await expect.poll(async () => Date.parse((await client.get(Lease, lease)).spec.renewTime)).toBe(clock.now());
});

test("a stop starts no run that was waiting", async () => {
  const { client, endpoint } = await freshNamespace();
  for (const name of ["a", "b"]) await client.create(Widget, { metadata: { name } });
  const [started, gate] = [[], deferred()];
  const reconcile = ({ metadata }) => {
    started.push(metadata.name);
    return gate.promise;
  };
  const { operator } = await operate(endpoint, Widget, { concurrency: 1, reconcile }, { gracePeriodMs: 2000 });
  await expect.poll(() => started).toEqual(["a"]);
  const stopping = operator.stop();
  gate.resolve();
  await stopping;
  expect(started).toEqual(["a"]);
});

test("a stop gives a run 25 s", async () => {
  const clock = new ManualClock();
  const { client, endpoint } = await freshNamespace();
  await client.create(Widget, { metadata: a });
  const started = deferred();
  const reconcile = () => {
    started.resolve();
    return never();
  };
  const { operator, logger } = await operate(endpoint, Widget, { reconcile }, { clock });
  await started.promise;
  const stopping = operator.stop();
  clock.advance(24_999);
  await flush();
  expect(logger.lines).toEqual([]);
  clock.advance(1);
  await stopping;
  expect(logger.lines).toEqual([
    expect.stringContaining("outlasted the grace period"),
    expect.stringMatching(/abandoned before its end.* name=a /),
  ]);
});

test("the Lease is left to expire while code that timed out goes on", async () => {
  const clock = new ManualClock();
  const { client, endpoint } = await freshNamespace();
  await client.create(Widget, { metadata: a });
  const started = deferred();
  const definition = {
    timeoutMs: 1000,
    reconcile: () => {
      started.resolve();
      return never();
    },
  };
  const { operator, reports } = await operate(endpoint, Widget, definition, {
    clock,
    leaderElection: { identity: "us" },
  });
  await passFirstWait(clock);
  await started.promise;
  clock.advance(1000);
  await expect.poll(() => reports).toHaveLength(1);
  await operator.stop();
  expect((await client.get(Lease, lease)).spec.holderIdentity).toBe("us");
});

test("a process that loses its Lease exits with 1", async () => {
  const { client, endpoint, namespace } = await freshNamespace();
  const cwd = scratch({
    "kubewright.config.ts": `export default ${JSON.stringify({ name: "test", namespaces: [namespace] })}`,
    "src/controllers/maps.ts": `import { defineController } from "kubewright";
      import { ConfigMap } from "kubewright/kinds";
      export default defineController(ConfigMap, { reconcile() {} });`,
  });
  const run = startNode([CLI, "run", "--port", "0", "--host", "127.0.0.1"], { cwd, env: podEnvironment(endpoint) });
  await run.prints(/Leading/);
  await merge(client, Lease, "kubewright-configmap", { spec: { holderIdentity: "another" } });
  expect(await run.exited).toBe(1);
  expect(run.output).toContain("leader election lost");
});

test("children and reads are not sharded", async () => {
  const { client, endpoint } = await freshNamespace();
  await client.create(ConfigMap, { metadata: { name: "unlabelled" } });
  await client.create(Widget, { metadata: { ...a, labels: { shard: "a" } } });
  const seen = [];
  async function reconcile(_, ctx) {
    await ctx.apply(ConfigMap, {});
    seen.push((await ctx.list(ConfigMap)).map(({ metadata }) => metadata.name));
  }
  const { reports } = await operate(endpoint, Widget, { owns: [ConfigMap], reconcile }, { labelSelector: "shard=a" });
  await expect.poll(() => reports).not.toEqual([]);
  expect(seen[0]).toEqual(["a", "unlabelled"]);
});

test("/readyz fails, and says why, once a watch and the Lease cannot be reached", async () => {
  const { endpoint } = await freshNamespace();
  const relay = await relayTo(endpoint.server);
  const leaderElection = { retryPeriodMs: 100, renewDeadlineMs: 100_000, leaseDurationMs: 120_000 };
  const { operator } = await operate({ ...endpoint, server: relay.server }, Widget, {}, { leaderElection, ...probes });
  expect(await probe(operator, "/readyz")).toBe("200 ok\n");
  relay.refusing = true;
  relay.cut();
  await expect.poll(() => probe(operator, "/readyz")).toMatch(/^503 .*widgets[^]*Cannot use the Lease/);
  relay.refusing = false;
  await expect.poll(() => probe(operator, "/readyz")).toBe("200 ok\n");
});

test("/readyz passes while a watch that was cut comes back, and fails if that takes 5 s", async () => {
  const { endpoint } = await freshNamespace();
  const [relay, clock] = [await relayTo(endpoint.server), new ManualClock()];
  const direct = connect({ ...endpoint, server: relay.server }, { clock });
  let [gate, sent, watches] = [undefined, 0, 0];
  const send = async (request, cancellation) => {
    sent++;
    await gate?.promise;
    const reply = await direct.parts.connections.send(request, cancellation);
    if (request.watch) watches++;
    return reply;
  };
  const { operator, logger } = await operate(endpoint, Widget, {}, { client: direct.derive({}, { send }), ...probes });
  await expect.poll(() => watches).toBe(1);
  clock.advance(2000);
  [gate, sent] = [deferred(), 0];
  relay.cut();
  await expect.poll(() => sent + operator.problems().length).toBe(1);
  clock.advance(4999);
  expect(await probe(operator, "/readyz")).toBe("200 ok\n");
  clock.advance(1);
  expect(await probe(operator, "/readyz")).toMatch(/^503 Cannot list and watch widgets/);
  gate.resolve();
  await expect.poll(() => probe(operator, "/readyz")).toBe("200 ok\n");
  expect(logger.lines.filter((line) => line.startsWith("warn"))).toEqual([]);
});

test("/metrics has every documented name", async () => {
  const { client, endpoint } = await freshNamespace();
  const { operator } = await operate(
    endpoint,
    Widget,
    {
      readyCondition: "Ready",
      externals: [Store],
      remote: { owns: [Widget] },
      setup: () => ({ system: new System() }),
      reconcile: async (_, ctx) => void (await ctx.ensure(Store, { name: "a" })),
    },
    {
      leaderElection: true,
      scaleOut: { buckets: 2 },
      namespaces: [endpoint.namespace, (await freshNamespace()).namespace],
      ...probes,
    },
  );
  await client.create(Widget, { metadata: { name: "a" } });
  const table = /^\| Metrics \|[^]*?\n\n/m.exec(readFileSync("docs/operating.md", "utf8"))[0];
  const names = table.split("\n").flatMap((row) => row.split("|")[1]?.match(/(?<=`)\w+(?=`)/g) ?? []);
  const documented = names.filter((name) => !name.includes("webhook"));
  expect(documented).toContain("kubewright_resources_slowed");
  const missing = async () => {
    const text = await probe(operator, "/metrics");
    return documented.filter((name) => !text.includes(`# TYPE ${name} `));
  };
  await expect.poll(missing).toEqual([]);
});

test("/metrics counts panics, terminal errors and timeouts", async () => {
  const clock = new ManualClock();
  const { client, endpoint } = await freshNamespace();
  const thrown = { type: TypeError, range: RangeError, reference: ReferenceError, plain: Error, end: TerminalError };
  for (const name of [...Object.keys(thrown), "slow"]) await client.create(Widget, { metadata: { name } });
  const { operator, reports } = await operate(
    endpoint,
    Widget,
    {
      timeoutMs: 1,
      reconcile: ({ metadata: { name } }) => (name === "slow" ? never() : Promise.reject(new thrown[name](name))),
    },
    { clock, ...probes },
  );
  await expect.poll(() => reports).toHaveLength(5);
  // Less than the first backoff, so nothing is retried.
  clock.advance(1);
  await expect.poll(() => reports).toHaveLength(6);
  const lines = (await probe(operator, "/metrics")).split("\n");
  expect(lines.filter((line) => /^controller_runtime.*(errors|panics|timeouts)_total/.test(line)).sort()).toEqual([
    'controller_runtime_reconcile_errors_total{controller="widget"} 6',
    'controller_runtime_reconcile_panics_total{controller="widget"} 3',
    'controller_runtime_reconcile_timeouts_total{controller="widget"} 1',
    'controller_runtime_terminal_reconcile_errors_total{controller="widget"} 1',
  ]);
});

test("a pod that is terminating takes no Lease, and stops", async () => {
  const { client, endpoint, namespace } = await freshNamespace();
  const spec = { containers: [{ name: "app", image: "app" }] };
  await client.create(Pod, { metadata: { name: "us", finalizers: ["example.com/hold"] }, spec });
  await client.delete(Pod, { name: "us" });
  const { operator } = await operate(endpoint, Widget, {}, { leaderElection: { retryPeriodMs: 100 }, podName: "us" });
  await operator.done;
  expect((await client.list(Lease, { namespace })).items).toEqual([]);
});

test("a process with no Lease refuses to start beside a leader, and stops when one appears", async () => {
  const { endpoint, namespace } = await freshNamespace();
  const clock = new ManualClock();
  clock.now = () => Date.now();
  const laptop = { yieldsToLeaderIn: "elsewhere", namespaces: [namespace] };
  const early = await operate(endpoint, Widget, { name: "guarded" }, { ...laptop, clock });
  const leaderElection = { identity: "the-pod", retryPeriodMs: 100 };
  const leader = await operate(endpoint, Widget, { name: "guarded" }, { leaderElection, namespaces: [namespace] });
  await expect.poll(() => leader.logger.lines).toContainEqual(expect.stringContaining("Leading"));
  await expect(operate(endpoint, Widget, { name: "guarded" }, laptop)).rejects.toThrow("the-pod leads for Widget");
  clock.advance(2000);
  await expect(early.operator.done).rejects.toThrow(`by the Lease ${namespace}/kubewright-guarded`);
  await operate(endpoint, Widget, { name: "guarded" }, { ...laptop, namespaces: ["kube-public"] });
});
