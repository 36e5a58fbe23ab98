import { createInformer, defineController, startOperator } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { defineAdmission } from "kubewright/webhooks";
import { expect, onTestFinished, test } from "vitest";
import { freshNamespace, recordingLogger } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { runWidgets, sandboxTest } from "../support/sandbox.js";

const labelSelector = { app: "mine" };
const names = (objects) => objects.map(({ metadata }) => metadata.name);

async function createBoth(client, kind) {
  for (const app of ["alien", "mine"]) await client.create(kind, { metadata: { name: app, labels: { app } } });
}

test("a map of labels narrows a list and an informer", async () => {
  const { client, namespace } = await freshNamespace();
  await createBoth(client, ConfigMap);
  expect(names((await client.list(ConfigMap, { namespace, labelSelector })).items)).toEqual(["mine"]);

  const informer = createInformer(client, ConfigMap, { namespace, labelSelector });
  const { initialized, stop } = informer.run();
  onTestFinished(stop);
  await initialized;
  expect(names(informer.store.list())).toEqual(["mine"]);
});

sandboxTest("a map of labels narrows ctx.list and reads", async (sandbox) => {
  await createBoth(sandbox.client, ConfigMap);
  const seen = {};
  const listing = (name, options) => async (_, ctx) => {
    seen[name] = names(await ctx.list(ConfigMap, options));
  };
  await runWidgets(sandbox, { name: "list", reads: [ConfigMap], reconcile: listing("list", { labelSelector }) });
  const reads = [{ of: ConfigMap, labelSelector }];
  const widgets = await runWidgets(sandbox, { name: "reads", reads, reconcile: listing("reads") });
  await widgets.create();
  await sandbox.settle();
  expect(seen).toEqual({ list: ["mine"], reads: ["mine"] });
});

test("a map of labels narrows an operator", async () => {
  const { client, namespace } = await freshNamespace();
  await createBoth(client, Widget);
  const runs = [];
  const controllers = [defineController(Widget, { reconcile: (widget) => void runs.push(widget) })];
  const options = { client, controllers, namespaces: [namespace], logger: recordingLogger() };
  await expect(startOperator({ ...options, labelSelector: null })).rejects.toThrow("Bad label selector null");

  const operator = await startOperator({ ...options, labelSelector });
  onTestFinished(() => operator.stop());
  await expect.poll(() => names(runs)).toEqual(["mine"]);
});

sandboxTest("a selector that is there but undefined is an error wherever it is given", async (sandbox) => {
  const { client } = sandbox;
  const unset = { labelSelector: undefined };
  const reconcile = () => undefined;
  await createBoth(client, ConfigMap);
  const uses = {
    list: () => client.list(ConfigMap, unset),
    deleteAll: () => client.deleteAll(ConfigMap, unset),
    informer: () => createInformer(client, ConfigMap, unset),
    reads: () => defineController(Widget, { reads: [{ of: ConfigMap, ...unset }], reconcile }),
    writes: () => defineController(Widget, { writes: [{ of: ConfigMap, ...unset }], reconcile }),
    admission: () => defineAdmission(Widget, { ...unset, validate: reconcile }),
    namespaces: () => defineAdmission(Widget, { namespaceSelector: undefined, validate: reconcile }),
    operator: () => startOperator({ client, controllers: [defineController(Widget, { reconcile })], ...unset }),
  };
  for (const [name, use] of Object.entries(uses)) {
    await expect(async () => use(), name).rejects.toThrow("Selector is undefined");
  }
  expect(await client.get(ConfigMap, { name: "alien" })).toBeDefined();

  const widgets = await runWidgets(sandbox, {
    readyCondition: "Ready",
    reads: [ConfigMap],
    reconcile: async (_, ctx) => void (await ctx.list(ConfigMap, unset)),
  });
  await widgets.create();
  await expect
    .poll(widgets.ready)
    .toMatchObject({ status: "False", message: expect.stringContaining("leave labelSelector out") });
});
