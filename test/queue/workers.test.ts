import { createInformer, runEventReconciler, runReconciler, TerminalError } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { expect, onTestFinished, test } from "vitest";
import { FaultInjector } from "../../testing/fault-injector.js";
import { ManualClock } from "../support/clock.js";
import { freshNamespace } from "../support/cluster.js";

async function watching(options) {
  const { client, namespace } = await freshNamespace(undefined, options);
  const injector = new FaultInjector({ onWrite: () => undefined });
  const informer = createInformer(
    client.derive({}, { send: injector.wrap(client.parts.connections.send) }),
    ConfigMap,
    {
      namespace,
      random: () => 0,
    },
  );
  const run = informer.run();
  onTestFinished(run.stop);
  await run.initialized;
  return { client, informer, injector, create: (name) => client.create(ConfigMap, { metadata: { name } }) };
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
  const { client, informer, injector, create } = await watching({ clock });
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

  injector.pauseWatches();
  await client.delete(ConfigMap, { name: "hopeless" });
  injector.expireWatches();
  await expect.poll(() => clock.pending[0]).toBe(800);
  clock.advance(800);
  await expect.poll(() => calls.slice(5)).toEqual(["delete hopeless true"]);
});
