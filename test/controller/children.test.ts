import { isConflict } from "kubewright";
import {
  ConfigMap,
  CoreEvent,
  DaemonSet,
  Deployment,
  Job,
  NetworkPolicy,
  PersistentVolumeClaim,
  Secret,
  Service,
  StatefulSet,
} from "kubewright/kinds";
import { expect } from "vitest";
import { Widget } from "../support/kinds.js";
import { deploymentSpec, jobSpec, runWidgets, sandboxTest, summary } from "../support/sandbox.js";

const a = { name: "a" };
const readyCondition = "Ready";
const oneMap = (options) => ({
  owns: [ConfigMap],
  readyCondition,
  reconcile: async ({ spec }, ctx) => void (await ctx.apply(ConfigMap, { data: { size: `${spec.size}` } }, options)),
});
const childWrites = (sandbox) => summary(sandbox.writes.splice(0)).filter((write) => !write.includes("widgets"));
const names = async ({ client, namespace }, kind) =>
  (await client.list(kind, { namespace })).items
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .map(({ metadata }) => metadata.name);

sandboxTest('the server takes resourceVersion "1" as create-only, which apply relies on', async ({ client }) => {
  for (const kind of [ConfigMap, Secret, Widget]) {
    const apply = () => client.apply(kind, { metadata: { ...a, resourceVersion: "1" } });
    await apply();
    expect(await apply().catch(isConflict)).toBe(true);
  }
});

sandboxTest("an edited or deleted child is repaired, and its own echo starts no run", async (sandbox) => {
  const { client } = sandbox;
  const widgets = await runWidgets(sandbox, oneMap());
  await widgets.create();
  await sandbox.settle();
  expect(widgets.runs).toHaveLength(1);
  await client.patch(ConfigMap, a, { type: "merge", body: { data: { size: "9", theirs: "x" } } });
  await sandbox.settle();
  expect((await client.get(ConfigMap, a)).data).toEqual({ size: "1", theirs: "x" });
  await client.delete(ConfigMap, a);
  await sandbox.settle();
  expect([(await client.get(ConfigMap, a)).data, widgets.runs.length]).toEqual([{ size: "1" }, 3]);
});

sandboxTest("nothing is sent again, whatever the server rewrites, even after a restart", async (sandbox) => {
  const spec = deploymentSpec();
  spec.template.spec.containers[0].resources = { limits: { cpu: "0.5", memory: "1024Mi" } };
  const widgets = await runWidgets(sandbox, {
    owns: [NetworkPolicy, Deployment, Service],
    async reconcile(_, ctx) {
      await ctx.apply(NetworkPolicy, { spec: { podSelector: {}, ingress: [] } });
      await ctx.apply(Deployment, { spec });
      await ctx.apply(Service, { spec: { selector: { app: "a" }, ports: [{ port: 80 }] } });
    },
  });
  await widgets.create();
  await sandbox.settle();
  sandbox.operators[0].rerunAll();
  await sandbox.settle();
  const once = ["apply networkpolicies a", "apply deployments a", "apply services a"];
  expect(childWrites(sandbox)).toEqual(once);

  await sandbox.client.patch(Service, a, { type: "merge", body: { spec: { selector: { extra: "x" } } } });
  await sandbox.settle();
  expect([childWrites(sandbox), (await sandbox.client.get(Service, a)).spec.selector]).toEqual([
    ["apply services a"],
    { app: "a" },
  ]);
  await widgets.stop();
  await sandbox.run(widgets.controller);
  await sandbox.settle();
  expect(childWrites(sandbox)).toEqual([]);
});

sandboxTest("a foreign object is left alone and reported, until it goes", async (sandbox) => {
  const { client, namespace } = sandbox;
  const foreign = await client.create(ConfigMap, { metadata: a, data: { mine: "yes" } });
  const widgets = await runWidgets(sandbox, oneMap());
  await widgets.create();
  await sandbox.settle();
  const message = expect.stringContaining(`ConfigMap ${namespace}/a exists and is not controlled by this Widget`);
  expect([await client.get(ConfigMap, a), await widgets.ready()]).toMatchObject([
    foreign,
    { status: "False", message },
  ]);
  expect((await client.list(CoreEvent, { namespace })).items).toMatchObject([{ type: "Warning", message }]);
  await client.delete(ConfigMap, a);
  await expect.poll(widgets.ready).toMatchObject({ status: "True" });
});

sandboxTest("a foreign object that the cache has not seen is left alone too, and adopt takes it", async (sandbox) => {
  const widgets = await runWidgets(sandbox, {
    ...oneMap(),
    reconcile: (widget, ctx) => oneMap({ adopt: widget.spec.size > 1 }).reconcile(widget, ctx),
  });
  const { injector } = sandbox.operators[0];
  injector.watchLagMs = 300;
  await widgets.create();
  injector.watchLagMs = 1500;
  const foreign = await sandbox.client.create(ConfigMap, { metadata: a });
  await sandbox.settle();
  expect(await sandbox.client.get(ConfigMap, a)).toEqual(foreign);
  injector.watchLagMs = 0;
  await widgets.edit({ size: 2 });
  await sandbox.settle();
  expect((await sandbox.client.get(ConfigMap, a)).metadata).toMatchObject({
    uid: foreign.metadata.uid,
    ownerReferences: [{ kind: "Widget", controller: true }],
  });
});

sandboxTest("an orphaning delete leaves the children alive, even under a run with a stale view", async (sandbox) => {
  const { client } = sandbox;
  const widgets = await runWidgets(sandbox, {
    owns: [ConfigMap],
    async reconcile({ spec }, ctx) {
      if (spec.size > 1) {
        sandbox.operators[0].injector.pauseWatches();
        await client.delete(Widget, a, { propagationPolicy: "Orphan" });
        await expect.poll(widgets.get).toBeUndefined();
        sandbox.operators[0].injector.expireWatches();
        await ctx.prune();
      }
      await ctx.apply(ConfigMap, { data: { size: `${spec.size}` } }, { adopt: true });
    },
  });
  await widgets.create();
  await sandbox.settle();
  await widgets.edit({ size: 2 });
  await sandbox.settle();
  const child = await client.get(ConfigMap, a);
  expect([child.data, child.metadata.ownerReferences, sandbox.logs]).toEqual([{ size: "1" }, undefined, []]);
});

sandboxTest("prune deletes what was neither applied nor kept, and claims only on request", async (sandbox) => {
  const widgets = await runWidgets(sandbox, {
    owns: [ConfigMap, PersistentVolumeClaim],
    async reconcile({ spec }, ctx) {
      if (spec.text === "return") return;
      for (const name of spec.names ?? []) await ctx.apply(ConfigMap, { metadata: { name } });
      if (!spec.text) {
        await ctx.apply(PersistentVolumeClaim, {
          spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: 1 } } },
        });
      }
      ctx.keep(ConfigMap, "kept");
      await ctx.prune({ persistentVolumeClaims: spec.text === "claims" });
    },
  });
  await sandbox.client.create(ConfigMap, { metadata: { name: "foreign" } });
  await widgets.create("a", { names: ["dropped", "kept", "stays"] });
  const after = async (spec) => {
    await sandbox.settle();
    await widgets.edit(spec);
    await sandbox.settle();
    return [...(await names(sandbox, ConfigMap)), ...(await names(sandbox, PersistentVolumeClaim))];
  };
  expect(await after({ text: "return", names: ["stays"] })).toEqual(["dropped", "foreign", "kept", "stays", "a"]);
  expect(await after({ text: "prune" })).toEqual(["foreign", "kept", "stays", "a"]);
  expect(await after({ text: "claims" })).toEqual(["foreign", "kept", "stays"]);
});

sandboxTest("mistakes are refused with the fix", async (sandbox) => {
  const errors = [];
  const widgets = await runWidgets(sandbox, {
    owns: [ConfigMap, Deployment],
    async reconcile(_, ctx) {
      const note = (promise) => promise.catch((error) => errors.push(`${error.name}: ${error.message}`));
      const unawaited = ctx.apply(ConfigMap, {});
      await note(ctx.prune());
      await unawaited;
      await note(ctx.apply(ConfigMap, {}));
      await note(ctx.prune());
      await note(ctx.apply(ConfigMap, { metadata: { namespace: "default" } }));
      await note(ctx.apply(Deployment, { spec: { replicaz: 1 } }));
      await note(ctx.apply(Secret, {}));
    },
  });
  await widgets.create();
  await sandbox.settle();
  const patterns = [
    /prune was refused/,
    /^Terminal.*applied twice/,
    /prune was refused/,
    /^Terminal.*in another namespace/,
    /^Terminal.*replicaz/,
    /^Terminal.*Declare Secret in the controller's owns/,
  ];
  expect(errors).toEqual(patterns.map((pattern) => expect.stringMatching(pattern)));
});

sandboxTest("a key dropped from stringData leaves the Secret, and a refusal quotes no data", async (sandbox) => {
  const widgets = await runWidgets(sandbox, {
    owns: [Secret],
    readyCondition,
    reconcile: async ({ spec }, ctx) =>
      void (await ctx.apply(
        Secret,
        spec.text
          ? { data: { pin: 271828 } }
          : { stringData: Object.fromEntries(spec.names.map((name) => [name, "hunter2"])) },
      )),
  });
  await widgets.create("a", { names: ["one", "two"] });
  await sandbox.settle();
  await widgets.edit({ names: ["two"] });
  await sandbox.settle();
  expect((await sandbox.client.get(Secret, a)).data).toEqual({ two: btoa("hunter2") });
  await widgets.edit({ text: "bad" });
  await expect.poll(widgets.ready).toMatchObject({ status: "False" });
  expect(JSON.stringify([sandbox.logs, await widgets.ready()])).not.toContain("271828");
});

sandboxTest("restartOn rolls the pods when the data changes, and only then", async (sandbox) => {
  const { client } = sandbox;
  await client.create(Secret, { metadata: a, stringData: { v: "1" } });
  const widgets = await runWidgets(sandbox, {
    owns: [Deployment],
    reads: [Secret],
    reconcile: async (_, ctx) =>
      void (await ctx.apply(Deployment, { spec: deploymentSpec() }, { restartOn: [await ctx.require(Secret, "a")] })),
  });
  await widgets.create();
  const stampAfter = async (body) => {
    await client.patch(Secret, a, { type: "merge", body });
    await sandbox.settle();
    return (await client.get(Deployment, a)).spec.template.metadata.annotations;
  };
  const first = await stampAfter({});
  expect(await stampAfter({ metadata: { labels: { a: "b" } } })).toEqual(first);
  expect(await stampAfter({ stringData: { v: "2" } })).not.toEqual(first);
});

sandboxTest(
  "readyWhen takes StatefulSets, DaemonSets and Jobs",
  async (sandbox) => {
    const { replicas, ...daemon } = deploymentSpec();
    const widgets = await runWidgets(sandbox, {
      owns: [StatefulSet, DaemonSet, Job],
      readyCondition,
      reconcile: async (_, ctx) =>
        ctx.readyWhen(
          await ctx.apply(StatefulSet, { spec: deploymentSpec() }),
          await ctx.apply(DaemonSet, { spec: daemon }),
          await ctx.apply(Job, { spec: jobSpec() }),
        ),
    });
    await widgets.create();
    await expect.poll(widgets.ready).toMatchObject({ message: "StatefulSet a: 0 of 1 pods are ready" });
    await sandbox.setPods("ready");
    await expect.poll(widgets.ready).toMatchObject({ status: "True" });
  },
  { pods: "pending" },
);

sandboxTest(
  "an immutable field is a terminal error that names it, unless a Job opts in to recreate",
  async (sandbox) => {
    const widgets = await runWidgets(sandbox, {
      owns: [Job],
      readyCondition,
      reconcile: async ({ spec }, ctx) =>
        void (await ctx.apply(Job, { spec: jobSpec(spec.text) }, { recreate: spec.size > 1 })),
    });
    const uid = async () => {
      await sandbox.settle();
      return (await sandbox.client.get(Job, a)).metadata.uid;
    };
    await widgets.create("a", { text: "one" });
    const first = await uid();
    await widgets.edit({ text: "two" });
    expect([await uid(), (await widgets.ready()).message]).toEqual([
      first,
      expect.stringMatching(/spec.template cannot be changed.*recreate: true/),
    ]);
    // An invalid replacement costs nothing.
    await widgets.edit({ text: "", size: 2 });
    expect([await uid(), (await widgets.ready()).message]).toEqual([
      first,
      expect.stringContaining("image: Required value"),
    ]);
    await widgets.edit({ text: "two" });
    expect(await uid()).not.toBe(first);
    expect(await widgets.ready()).toMatchObject({ status: "True" });
  },
  { pods: "pending" },
);

sandboxTest("a child that is made and deleted within a gap in the watch is made again", async (sandbox) => {
  const { client } = sandbox;
  const widgets = await runWidgets(sandbox, {
    owns: [ConfigMap],
    async reconcile(_, ctx) {
      if (widgets.runs.length === 1) sandbox.operators[0].injector.pauseWatches();
      await ctx.apply(ConfigMap, {});
    },
  });
  await widgets.create();
  await expect.poll(() => client.delete(ConfigMap, a)).toBe(true);
  sandbox.operators[0].injector.expireWatches();
  await expect.poll(() => client.get(ConfigMap, a)).toBeDefined();
});

sandboxTest("two controllers of one kind do not prune each other's children", async (sandbox) => {
  const pruning = (name) => ({
    name,
    owns: [ConfigMap],
    reconcile: (_, ctx) => ctx.apply(ConfigMap, { metadata: { name } }).then(() => ctx.prune()),
  });
  await runWidgets(sandbox, pruning("one"));
  await (await runWidgets(sandbox, pruning("two"))).create();
  await sandbox.settle();
  expect(childWrites(sandbox).sort()).toEqual(["apply configmaps one", "apply configmaps two"]);
});

sandboxTest("a child that keeps being deleted is a hot loop too", async (sandbox) => {
  const reconcile = async (_, ctx) =>
    void (await sandbox.client.delete(ConfigMap, (await ctx.apply(ConfigMap, {})).metadata));
  await (await runWidgets(sandbox, { owns: [ConfigMap], reconcile })).create();
  await expect.poll(() => sandbox.logs).toEqual([expect.stringMatching(/keeps being rewritten.*field=metadata.uid/)]);
});
