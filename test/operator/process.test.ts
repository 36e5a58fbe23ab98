import { ConfigMap, Lease, Secret } from "kubewright/kinds";
import { expect, test } from "vitest";
import { resolveSettings } from "../../runtime/operator/main.js";
import { freshNamespace, podEnvironment } from "../support/cluster.js";
import { CLI, scratch } from "../support/files.js";
import { startNode } from "../support/processes.js";
import { times } from "../support/sandbox.js";

const CONTROLLER = `import { defineController } from "kubewright";
import { ConfigMap, Secret } from "kubewright/kinds";
export default defineController(ConfigMap, {
  writes: [ConfigMap],
  async reconcile({ metadata: { name }, data }, ctx) {
    ctx.log.info("saw", { inputs: [{ secret: new Secret({ metadata: { name }, stringData: { password: "hunter2" } }), error: Object.assign(new Error("x"), { token: "hunter2" }) }] });
    if (data?.stray) Promise.reject(new Error("stray"));
    if (!data?.slow) return;
    await new Promise((resolve) => data.slow === "until asked" && ctx.signal.addEventListener("abort", resolve));
    await ctx.update(ConfigMap, name, (draft) => { draft.data = { drained: "yes" }; });
  },
});`;

/** `kubewright run`, configured as a pod would be. */
function runner(endpoint, config = {}) {
  const settings = JSON.stringify({ name: "test", namespaces: [endpoint.namespace], ...config });
  const cwd = scratch({ "kubewright.config.ts": `export default ${settings}`, "src/controllers/maps.ts": CONTROLLER });
  return async (...flags) => {
    const run = startNode([CLI, "run", "--port", "0", "--host", "127.0.0.1", ...flags], {
      cwd,
      env: podEnvironment(endpoint),
    });
    await run.prints(/"Started"/);
    const logs = (message) =>
      run.output
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line))
        .filter(({ msg }) => msg === message);
    const get = (path) =>
      fetch(`http://127.0.0.1:${logs("Started")[0].port}${path}`).then((response) => response.text());
    return Object.assign(run, { logs, get });
  };
}

test("two replicas: one works, the other is warm; SIGTERM drains and hands over", async () => {
  const { client, endpoint } = await freshNamespace();
  const start = runner(endpoint);
  const leader = await start();
  await leader.prints(/Leading/);
  const standby = await start();
  await standby.prints(/Standing by/);
  await client.create(ConfigMap, { metadata: { name: "a" }, data: { slow: "until asked", stray: "yes" } });
  await leader.prints(/never awaited/);
  expect([await standby.get("/readyz"), await standby.get("/healthz"), standby.logs("saw")]).toEqual([
    "ok\n",
    "ok\n",
    [],
  ]);
  expect(leader.logs("saw")[0]).toMatchObject({
    level: "info",
    controller: "configmap",
    name: "a",
    reconcileID: expect.any(String),
    inputs: [{ secret: { name: "a" }, error: "x" }],
  });
  expect(leader.output).not.toContain("hunter2");
  expect(await standby.get("/metrics")).toContain('leader_election_master_status{name="kubewright-configmap"} 0');

  const metrics = await leader.get("/metrics");
  for (const line of [
    'controller_runtime_reconcile_total{controller="configmap",result="requeue_after"} 0',
    'controller_runtime_active_workers{controller="configmap"} 1',
    'controller_runtime_max_concurrent_reconciles{controller="configmap"} 10',
    'controller_runtime_terminal_reconcile_errors_total{controller="configmap"} 0',
    "# TYPE controller_runtime_reconcile_time_seconds histogram",
    'workqueue_adds_total{name="configmap",controller="configmap"} 1',
    'workqueue_depth{name="configmap",controller="configmap",priority="0"} 0',
    "workqueue_longest_running_processor_seconds{",
    'leader_election_master_status{name="kubewright-configmap"} 1',
    'rest_client_requests_total{code="201",method="POST",host="127.0.0.1:',
  ]) {
    expect(metrics).toContain(line);
  }

  leader.child.kill("SIGTERM");
  expect([await leader.exited, (await client.get(ConfigMap, { name: "a" })).data]).toEqual([0, { drained: "yes" }]);
  expect((await client.get(Lease, { name: "kubewright-configmap" })).spec.holderIdentity).not.toBe(
    standby.logs("Standing by")[0].leader,
  );
  await standby.prints(/"saw"/);
});

test("a run that outlasts the grace period is abandoned, and its Lease is left to expire", async () => {
  const { client, endpoint } = await freshNamespace();
  await client.create(ConfigMap, { metadata: { name: "a" }, data: { slow: "for ever" } });
  const run = await runner(endpoint)("--grace-period-ms", "50");
  await run.prints(/"saw"/);
  run.child.kill("SIGTERM");
  expect([await run.exited, run.output]).toEqual([0, expect.stringContaining("outlasted the grace period")]);
  expect((await client.get(Lease, { name: "kubewright-configmap" })).spec.holderIdentity).not.toBe("");
});

test("a leader that is frozen past its lease and thawed starts no write", async () => {
  const { client, endpoint } = await freshNamespace();
  const script = `import { defineController, startOperator } from "kubewright";
    import { ConfigMap, Secret } from "kubewright/kinds";
    const controller = defineController(ConfigMap, { writes: [Secret], async reconcile(_, ctx) {
      // The write follows the thaw with no turn of the event loop between them, so no timer can have fired.
      if (process.argv[1] === "first") process.kill(process.pid, "SIGSTOP");
      await ctx.create(Secret, { metadata: { name: process.argv[1] } }).then(() => console.log("wrote"), (error) => console.log("refused:", error.message));
      if (!ctx.signal.aborted) await new Promise((resolve) => ctx.signal.addEventListener("abort", () => resolve(console.log("aborted"))));
    } });
    const leaderElection = { leaseDurationMs: 4000, renewDeadlineMs: 3000, retryPeriodMs: 300 };
    const operator = await startOperator({ controllers: [controller], namespaces: ["${endpoint.namespace}"], leaderElection });
    await operator.done.catch(() => (process.exitCode = 1));`;
  const start = (name) => startNode(["--input-type=module", "-e", script, name], { env: podEnvironment(endpoint) });
  const first = start("first");
  await first.prints(/Leading/);
  await client.create(ConfigMap, { metadata: { name: "a" } });
  await start("second").prints(/wrote/);
  first.child.kill("SIGCONT");
  expect([await first.exited, first.output]).toEqual([
    1,
    expect.stringMatching(/refused: leader election lost[^]*aborted/),
  ]);
  expect(
    (await client.list(Secret, { namespace: endpoint.namespace })).items.map(({ metadata }) => metadata.name),
  ).toEqual(["second"]);
});

test("two shards split 1,000 objects with no overlap", async () => {
  const { client, endpoint, namespace } = await freshNamespace();
  await times(20, async (batch) => {
    for (let n = batch; n < 1000; n += 20) {
      await client.create(ConfigMap, { metadata: { name: `c${n}`, labels: n % 3 ? {} : { shard: "a" } } });
    }
  });
  const start = runner(endpoint, { shards: { a: "shard=a", rest: "shard!=a" } });
  const shards = await Promise.all([start("--shard", "a"), start("--shard", "rest")]);
  await expect.poll(() => shards.map((shard) => shard.output.split('"saw"}\n').length - 1)).toEqual([334, 666]);
  expect(new Set(shards.flatMap((shard) => shard.logs("saw").map(({ name }) => name))).size).toBe(1000);
  expect((await client.list(Lease, { namespace })).items.map(({ metadata }) => metadata.name)).toEqual([
    "kubewright-configmap.a",
    "kubewright-configmap.rest",
  ]);
});

test("a flag goes before its variable, which goes before the config", () => {
  const scope = { namespaces: ["config"], labelSelector: "a=b", shards: { one: "c=d" } };
  const env = { KUBEWRIGHT_NAMESPACES: "x, y", KUBEWRIGHT_SHARD: "one", KUBERNETES_SERVICE_HOST: "pod" };
  expect(resolveSettings({}, {}, scope)).toMatchObject({
    namespaces: ["config"],
    labelSelector: "a=b",
    leaderElection: false,
    port: undefined,
  });
  expect(resolveSettings({}, env, scope)).toMatchObject({
    namespaces: ["x", "y"],
    labelSelector: "a=b,c=d",
    leaderElection: true,
    port: 8080,
  });
  expect(resolveSettings({ namespaces: "flag", "leader-elect": "false" }, env, scope)).toMatchObject({
    namespaces: ["flag"],
    leaderElection: false,
  });
  expect(() => resolveSettings({ port: "http" }, {}, scope)).toThrow(
    '--port (or KUBEWRIGHT_PORT) is "http". It takes <number>.',
  );
  expect(() => resolveSettings({ shard: "two" }, {}, scope)).toThrow('no shard "two"');
});
