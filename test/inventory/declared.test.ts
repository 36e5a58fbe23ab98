import { ClusterRole, ConfigMap, Namespace } from "kubewright/kinds";
import { expect } from "vitest";
import { Widget } from "../support/kinds.js";
import { runWidgets, sandboxTest, summary } from "../support/sandbox.js";

sandboxTest(
  "declared children in other namespaces, and cluster-scoped ones, live and go with their resource",
  async (sandbox) => {
    const { client, namespace } = sandbox;
    const far = `${namespace}-far`;
    const seen = [];
    const definition = {
      owns: [{ of: ConfigMap, anyNamespace: true }, ClusterRole, Namespace],
      readyCondition: "Ready",
      async reconcile({ spec }, ctx) {
        await ctx.apply(Namespace, { metadata: { name: far } });
        await ctx.apply(ConfigMap, {});
        if (spec.text === "keep") ctx.keep(ConfigMap, { name: "a", namespace: far });
        if (spec.text === "all") await ctx.apply(ConfigMap, { metadata: { namespace: far }, data: { a: "1" } });
        if (spec.text === "delete") await ctx.delete(ClusterRole, namespace);
        else await ctx.apply(ClusterRole, { metadata: { name: namespace } });
        await ctx.prune();
        seen.push((await ctx.children(ConfigMap)).map(({ metadata }) => metadata.namespace));
      },
    };
    const ref = { name: "a", namespace: far };
    const first = await runWidgets(sandbox, definition);
    await first.create("a", { text: "all" });
    await sandbox.settle();
    expect(first.runs).toEqual(["a"]);
    expect((await client.get(ConfigMap, ref)).metadata.ownerReferences).toBeUndefined();
    expect(seen.at(-1).toSorted()).toEqual([namespace, far]);

    await first.stop();
    sandbox.writes.length = 0;
    const second = await runWidgets(sandbox, definition);
    await sandbox.settle();
    expect(summary(sandbox.writes)).toEqual([]);
    await client.patch(ConfigMap, ref, { type: "merge", body: { data: { a: "2" } } });
    await sandbox.waitFor(async () => (await client.get(ConfigMap, ref)).data.a === "1");

    const deletesAfter = async (text) => {
      sandbox.writes.length = 0;
      await second.edit({ text });
      await sandbox.settle();
      return summary(sandbox.writes).filter((it) => it.startsWith("delete"));
    };
    expect(await deletesAfter("keep")).toEqual([]);
    expect(await deletesAfter("none")).toEqual(["delete configmaps a"]);
    expect(await deletesAfter("delete")).toEqual([`delete clusterroles ${namespace}`]);
    await deletesAfter("all");

    await client.delete(Widget, { name: "a" });
    await sandbox.waitFor(async () => !(await second.get()));
    expect(await client.get(ClusterRole, { name: namespace })).toBeUndefined();
    expect(await client.get(Namespace, { name: far })).toBeUndefined();
  },
  { timeoutMs: 40_000 },
);
