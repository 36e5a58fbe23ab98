import { ConfigMap, Secret, StatefulSet } from "kubewright/kinds";
import { expect } from "vitest";
import { merge } from "../support/operators.js";
import { deploymentSpec, runWidgets, sandboxTest } from "../support/sandbox.js";

const a = { name: "a" };
const readyCondition = "Ready";
const fill = (draft) => {
  draft.data = { filled: "yes" };
};

sandboxTest("an update waits for its missing object", async (sandbox) => {
  const { client } = sandbox;
  const widgets = await runWidgets(sandbox, {
    writes: [ConfigMap],
    reconcile: async (_, ctx) => void (await ctx.update(ConfigMap, "a", fill)),
  });
  await widgets.create();
  await sandbox.settle();
  await client.create(ConfigMap, { metadata: a });
  await sandbox.settle();
  expect((await client.get(ConfigMap, a)).data).toEqual({ filled: "yes" });
});

for (const verb of ["update", "delete"]) {
  sandboxTest(`a refused ${verb} goes through once the object has the labels`, async (sandbox) => {
    await sandbox.client.create(ConfigMap, { metadata: a });
    const widgets = await runWidgets(sandbox, {
      writes: [{ of: ConfigMap, labelSelector: "mine" }],
      readyCondition,
      reconcile: async (_, ctx) => void (await ctx[verb](ConfigMap, "a", verb === "update" ? fill : {})),
    });
    await widgets.create();
    await sandbox.settle();
    expect((await widgets.ready()).message).toContain("lacks the labels mine");
    await merge(sandbox.client, ConfigMap, "a", { metadata: { labels: { mine: "yes" } } });
    await sandbox.settle();
    expect((await widgets.ready()).status).toBe("True");
  });
}

sandboxTest("a filter that looks past a Secret's metadata gets the whole Secret, and follows it", async (sandbox) => {
  const { client } = sandbox;
  await client.create(Secret, { metadata: a, stringData: { use: "yes" } });
  await client.create(Secret, { metadata: { name: "b" }, stringData: { use: "no" } });
  const lists = [];
  const filter = (secret) => atob(secret.data.use) === "yes";
  const widgets = await runWidgets(sandbox, {
    reads: [Secret],
    reconcile: async (_, ctx) =>
      void lists.push((await ctx.list(Secret, { filter })).map(({ metadata }) => metadata.name)),
  });
  await widgets.create();
  await sandbox.settle();
  expect(lists.at(-1)).toEqual(["a"]);
  await merge(client, Secret, "b", { stringData: { use: "yes" } });
  await sandbox.settle();
  expect(lists.at(-1)).toEqual(["a", "b"]);
});

sandboxTest("a selector that changes while a StatefulSet is being made again is refused", async (sandbox) => {
  const { client } = sandbox;
  const widgets = await runWidgets(sandbox, {
    owns: [StatefulSet],
    readyCondition,
    async reconcile({ spec }, ctx) {
      const body = { spec: { ...deploymentSpec(), podManagementPolicy: spec.size > 1 ? "Parallel" : "OrderedReady" } };
      if (spec.text) body.spec.selector = { matchExpressions: [{ key: "app", operator: "Exists" }] };
      await ctx.apply(StatefulSet, body, { recreate: "orphan" });
    },
  });
  await widgets.create("a", { size: 1 });
  await sandbox.settle();
  await merge(client, StatefulSet, "a", { metadata: { finalizers: ["example.com/hold"] } });
  await widgets.edit({ size: 2 });
  await sandbox.waitFor(async () => (await widgets.ready()).reason === "Recreating");
  await widgets.edit({ text: "other selector" });
  await merge(client, StatefulSet, "a", { metadata: { finalizers: null } });
  await sandbox.waitFor(async () => (await client.get(StatefulSet, a))?.spec.podManagementPolicy === "Parallel");
  await sandbox.settle();
  expect((await widgets.ready()).message).toContain("Keep the old selector");
  expect((await client.get(StatefulSet, a)).spec.selector).toEqual(deploymentSpec().selector);
});
