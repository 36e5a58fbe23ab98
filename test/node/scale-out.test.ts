// `kubectl scale` on an operator's real pods. docs/architecture.md says how to run it.
import { createClient } from "kubewright";
import {
  ConfigMap,
  CustomResourceDefinition,
  Deployment,
  Namespace,
  Pod,
  ValidatingWebhookConfiguration,
} from "kubewright/kinds";
import { expect, onTestFinished, test } from "vitest";
import { kubectl } from "../support/cluster.js";
import { CLI, writeFiles } from "../support/files.js";
import { helm } from "../support/helm.js";
import { FINALIZER, jarProject } from "../support/jar-project.js";
import { chartOf, setting } from "./releases.js";

const kubeconfig = setting("KUBECONFIG", "the kubeconfig of a throwaway cluster that has a node");
const COUNT = 100;
const MOVE_LIMIT_MS = 30_000;
const CONTROLLER = `finalizer: "${FINALIZER}", owns: [ConfigMap], finalize() {},
  async reconcile(jar, ctx) { await ctx.apply(ConfigMap, { data: { size: String(jar.spec.size) } }); }`;

const eventually = (look) => expect.poll(look, { timeout: 120_000, interval: 500 });

function total(metrics, series) {
  const lines = metrics.split("\n").filter((line) => series.test(line));
  return lines.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

test("scaling from 1 to 4 and back moves the buckets, and writes nothing", async ({ annotate }) => {
  const client = await createClient({ kubeconfig });
  const { name, root, Jar, release, crdName, namespace: system } = jarProject({ controller: CONTROLLER });
  await release("1.0.0");
  writeFiles(root, { "tsconfig.json": JSON.stringify({ compilerOptions: { noCheck: true, module: "nodenext" } }) });
  // The image knows nothing of these values.
  const chart = await chartOf(CLI, root, name);
  const values = { scaleOut: { enabled: true }, replicaCount: "autoscaled", namespaceSelector: name };
  const run = (args, given) => helm([...args, "--namespace", system, "--kubeconfig", kubeconfig], given);
  const [namespace, deployment] = [`${name}-team`, { name: `${name}-jar`, namespace: system }];
  onTestFinished(async () => {
    await client.delete(CustomResourceDefinition, { name: crdName });
    await eventually(() => client.get(CustomResourceDefinition, { name: crdName })).toBeUndefined();
    await run(["uninstall", name, "--no-hooks"]);
    await client.delete(ValidatingWebhookConfiguration, { name: `${name}-crds` });
    for (const it of [system, namespace]) await client.delete(Namespace, { name: it });
    await client.close();
  }, 180_000);
  expect(await run(["install", name, chart, "--create-namespace", "--wait"], values)).toMatchObject({ code: 0 });

  await client.create(Namespace, { metadata: { name: namespace, labels: { [name]: "yes" } } });
  for (let size = 0; size < COUNT; size++) {
    await client.create(Jar, { metadata: { name: `jar-${size}`, namespace }, spec: { size } });
  }
  const versions = async () => {
    const lists = await Promise.all([Jar, ConfigMap].map((kind) => client.list(kind, { namespace })));
    const all = lists.flatMap(({ items }) => items).filter(({ metadata }) => metadata.name.startsWith("jar-"));
    return all.map(({ metadata }) => `${metadata.uid} ${metadata.resourceVersion}`);
  };
  /** By each pod's own metrics, which also count a write that changes nothing. A Lease is never patched. */
  const replicas = async () => {
    const { items } = await client.list(Pod, { namespace: system });
    const read = async ({ metadata }) => {
      const path = `/api/v1/namespaces/${system}/pods/${metadata.name}:8080/proxy/metrics`;
      const { stdout } = await kubectl(["get", "--raw", path], {}, kubeconfig);
      return {
        pod: metadata.name,
        buckets: total(stdout, /^kubewright_buckets_held/),
        runs: total(stdout, /^controller_runtime_reconcile_total/),
        pending: total(stdout, /^(workqueue_depth|controller_runtime_active_workers)/),
        writes: total(stdout, /^rest_client_requests_total.*method="(PATCH|DELETE)"/),
      };
    };
    return Promise.all(items.map(read));
  };
  const isAtRest = (all) => all.every(({ runs, pending }) => runs > 0 && pending === 0);
  await eventually(versions).toHaveLength(2 * COUNT);
  await eventually(replicas).toSatisfy(isAtRest);
  const [before, [first]] = [await versions(), await replicas()];
  expect(first.writes).toBeGreaterThanOrEqual(COUNT);

  async function scaleTo(count) {
    const startedMs = performance.now();
    await kubectl(["scale", `deployment/${deployment.name}`, `--replicas=${count}`, "-n", system], {}, kubeconfig);
    await eventually(async () => (await replicas()).map(({ buckets }) => buckets)).toEqual(
      Array(count).fill(32 / count),
    );
    const tookMs = performance.now() - startedMs;
    await annotate(`Scaling to ${count} took ${(tookMs / 1000).toFixed(1)} s.`);
    expect(tookMs).toBeLessThan(MOVE_LIMIT_MS);
    await eventually(replicas).toSatisfy(isAtRest);
    for (const { pod, writes } of await replicas()) expect(writes).toBe(pod === first.pod ? first.writes : 0);
    expect(await versions()).toEqual(before);
  }

  await scaleTo(4);
  expect(await run(["upgrade", name, chart], values)).toMatchObject({ code: 0 });
  expect((await client.get(Deployment, deployment)).spec.replicas).toBe(4);
  await scaleTo(1);
});
