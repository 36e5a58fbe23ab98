import { defineController, reconcileWithFinalizer, Requeue, requeueAfter } from "kubewright";
import { expect } from "vitest";
import { Globe, Widget } from "../support/kinds.js";
import { runWidgets, sandboxTest, summary, times } from "../support/sandbox.js";

const finalizer = "test.kubewright.dev/cleanup";

sandboxTest(
  "five controllers at once on 100 objects lose none of each other's finalizers, and every object goes",
  async (sandbox) => {
    const { client, namespace } = sandbox;
    const cleaned = new Set();
    const names = [0, 1, 2, 3, 4].map((n) => `test.kubewright.dev/f${n}`);
    // Each has an operator, and so a cache, of its own.
    for (const name of names) {
      await runWidgets(sandbox, {
        finalizer: name,
        finalize: ({ metadata }) => void cleaned.add(`${name} ${metadata.name}`),
      });
    }
    await times(100, (n) => client.create(Widget, { metadata: { name: `w${n}` } }));
    await sandbox.settle();
    const { items } = await client.list(Widget, { namespace });
    expect(items.map(({ metadata }) => metadata.finalizers.toSorted())).toEqual(Array(100).fill(names));

    await times(100, (n) => client.delete(Widget, { name: `w${n}` }));
    await sandbox.settle();
    expect([(await client.list(Widget, { namespace })).items, cleaned.size, sandbox.logs]).toEqual([[], 500, []]);
  },
);

sandboxTest(
  "it is in place before the first reconcile, and an object deleted while the operator was down is cleaned up",
  async (sandbox) => {
    const seen = [];
    const widgets = await runWidgets(sandbox, {
      finalizer,
      reconcile: ({ metadata }) => void seen.push(metadata.finalizers),
      finalize: () => void seen.push("cleaned"),
    });
    await widgets.create();
    await sandbox.settle();
    await widgets.stop();
    await sandbox.client.delete(Widget, { name: "a" });
    expect(await widgets.get()).toBeDefined();
    await sandbox.run(widgets.controller);
    await sandbox.settle();
    expect([seen, await widgets.get()]).toEqual([[[finalizer], "cleaned"], undefined]);
  },
);

sandboxTest("a throw or a requeue keeps it, and the ready condition says why", async (sandbox) => {
  let finalize = () => Promise.reject(new Error("the provider is down"));
  const widgets = await runWidgets(sandbox, {
    finalizer,
    readyCondition: "Ready",
    filter: ({ spec }) => spec.size === 1,
    finalize: () => finalize(),
  });
  await widgets.create();
  await sandbox.settle();
  // An object that has left the filter is still finalized.
  await widgets.edit({ size: 2 });
  await sandbox.client.delete(Widget, { name: "a" });
  await expect
    .poll(widgets.ready)
    .toMatchObject({ status: "False", reason: "FinalizeFailed", message: "the provider is down" });
  finalize = () => requeueAfter(10);
  await expect.poll(widgets.ready).toMatchObject({ reason: "Finalizing" });
  finalize = () => undefined;
  await expect.poll(widgets.get).toBeUndefined();
});

sandboxTest("retired names are replaced, honoured on a deleted object, or just dropped", async (sandbox) => {
  const { client } = sandbox;
  const [old, theirs] = ["test.kubewright.dev/old", "test.kubewright.dev/theirs"];
  for (const name of ["live", "dying"]) {
    await client.create(Widget, { metadata: { name, finalizers: [old, theirs, old] } });
  }
  await client.delete(Widget, { name: "dying" });
  const cleaned = [];
  const widgets = await runWidgets(sandbox, {
    finalizer,
    retiredFinalizers: [old],
    finalize: ({ metadata }) => void cleaned.push(metadata.name),
  });
  const held = async () =>
    Promise.all(["live", "dying"].map(async (name) => (await widgets.get(name)).metadata.finalizers));
  await sandbox.settle();
  expect([await held(), cleaned]).toEqual([[[theirs, finalizer], [theirs]], ["dying"]]);

  await widgets.stop();
  await runWidgets(sandbox, { retiredFinalizers: [finalizer] });
  await sandbox.settle();
  expect(await held()).toEqual([[theirs], [theirs]]);
});

sandboxTest("a cluster-scoped kind", async (sandbox) => {
  const name = sandbox.namespace;
  await sandbox.run(defineController(Globe, { finalizer, reconcile: () => undefined, finalize: () => undefined }));
  await sandbox.client.create(Globe, { metadata: { name } });
  await sandbox.settle();
  await sandbox.client.delete(Globe, { name });
  await sandbox.settle();
  expect([summary(sandbox.writes), await sandbox.client.get(Globe, { name })]).toEqual([
    Array(2).fill(`patch globes ${name}`),
    undefined,
  ]);
});

sandboxTest("with pinUid, a stale removal does not land on a new object of the same name", async ({ client }) => {
  const metadata = { name: "a", finalizers: [finalizer] };
  const reborn = await client.create(Widget, { metadata });
  const stale = {
    ...reborn,
    metadata: { ...reborn.metadata, uid: "earlier", deletionTimestamp: "2030-01-01T00:00:00Z" },
  };
  const nothing = () => undefined;
  expect(
    await reconcileWithFinalizer(client, Widget, stale, { finalizer, pinUid: true, apply: nothing, cleanup: nothing }),
  ).toEqual(Requeue);
  expect(await client.get(Widget, metadata)).toEqual(reborn);
});
