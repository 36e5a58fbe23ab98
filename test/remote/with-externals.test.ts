// One resource with children in a second cluster and a thing outside, and what its runs say of that cluster.
import { ConfigMap } from "kubewright/kinds";
import { expect } from "vitest";
import { runLine } from "../../runtime/controller/run/run-log-line.js";
import { Widget } from "../support/kinds.js";
import { merge, recordsIn } from "../support/operators.js";
import { startProvider } from "../support/provider.js";
import { runWidgets, sandboxTest } from "../support/sandbox.js";

const a = { name: "a" };
const options = { timeoutMs: 30_000 };

async function withBoth(sandbox) {
  const far = await sandbox.secondCluster({ secret: "edge" });
  const { provider, Bucket } = await startProvider("mark");
  const start = () =>
    runWidgets(sandbox, {
      remote: { owns: [ConfigMap] },
      externals: [Bucket],
      readyCondition: "Ready",
      async reconcile({ spec }, ctx) {
        await ctx.ensure(Bucket, { name: "orders" });
        const cluster = await ctx.cluster({ secret: "edge" });
        await cluster.apply(ConfigMap, { metadata: { namespace: spec.text } });
        await ctx.prune();
      },
    });
  const widgets = await start();
  await widgets.create("a", { text: sandbox.namespace });
  await sandbox.settle();
  return {
    far,
    provider,
    start,
    widgets,
    until: (reason) => sandbox.waitFor(async () => (await widgets.ready()).reason === reason && widgets.ready()),
    gone: () => sandbox.waitFor(async () => !(await widgets.get())),
  };
}

sandboxTest(
  "the thing goes only after the children there have",
  async (sandbox) => {
    const { far, provider, until, gone } = await withBoth(sandbox);
    await merge(far, ConfigMap, "a", { metadata: { finalizers: ["example.com/hold"] } });
    await sandbox.client.delete(Widget, a);
    await until("ChildTerminating");
    expect(provider.names).toEqual(["orders"]);
    await merge(far, ConfigMap, "a", { metadata: { finalizers: null } });
    await gone();
    expect(provider.names).toEqual([]);
    await expect.poll(() => recordsIn(sandbox.client, sandbox.recordsNamespace)).toEqual([]);
  },
  options,
);

sandboxTest(
  "with the record lost, neither is deleted or forgotten until a person says so",
  async (sandbox) => {
    const { client, recordsNamespace: namespace } = sandbox;
    const { far, provider, start, widgets, until, gone } = await withBoth(sandbox);
    await widgets.stop();
    await client.deleteAll(ConfigMap, { namespace, labelSelector: "kubewright.dev/record" });
    await start();
    await until("RecordLost");
    await client.delete(Widget, a);
    await sandbox.settle();
    expect((await until("RecordLost")).message).toContain("abandon=true");
    await merge(client, Widget, "a", { metadata: { annotations: { "kubewright.dev/abandon": "true" } } });
    await gone();
    expect([provider.changes, (await far.get(ConfigMap, a)).metadata.name]).toEqual([["POST orders"], "a"]);
  },
  options,
);

sandboxTest(
  "a run that waits for the cluster to answer says so, and an apply that fails there names the cluster",
  async (sandbox) => {
    const lines = [];
    sandbox.onRun = (report) => lines.push(runLine(report));
    const { widgets, until } = await withBoth(sandbox);
    expect.soft(lines[0]).toMatch(/\| waits up to 1 min: the cluster of Secret \S+edge has yet to answer/);
    await widgets.edit({ text: "absent" });
    expect((await until("ReconcileFailed")).message).toMatch(/^In the cluster of Secret \S+edge: Cannot apply Config/);
  },
  options,
);
