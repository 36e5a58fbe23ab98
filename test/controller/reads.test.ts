import { defineController, findCondition } from "kubewright";
import { ConfigMap, Secret } from "kubewright/kinds";
import { expect } from "vitest";
import webapp from "../../examples/webapp/src/controllers/webapp.js";
import { Flat, Widget } from "../support/kinds.js";
import { runWidgets, sandboxTest, summary, times } from "../support/sandbox.js";

const WebApp = webapp.kind;

sandboxTest(
  "with watches 2 s late, no run reads anything older than its own write, and no child is made twice",
  async (sandbox) => {
    sandbox.faults = { watchLagMs: 2000 };
    const seen = [];
    const widgets = await runWidgets(sandbox, {
      owns: [Secret],
      writes: [ConfigMap],
      async reconcile({ status }, ctx) {
        const maps = (await ctx.list(ConfigMap, { labelSelector: "mine" })).map(
          ({ metadata, data }) => `${metadata.name}=${data.n}`,
        );
        seen.push([
          status?.note,
          maps.join(),
          (await ctx.get(ConfigMap, "map"))?.data.n,
          (await ctx.get(Secret, "a")) !== undefined,
        ]);
        const step = Number(status?.note ?? 0);
        if (step === 4) return;
        await ctx.apply(Secret, {});
        if (step === 0 || step === 3) {
          await ctx.create(ConfigMap, { metadata: { name: "map", labels: { mine: "" } }, data: { n: `${step}` } });
        }
        if (step === 1) {
          await ctx.update(ConfigMap, "map", (draft) => {
            draft.data.n = "1";
          });
        }
        if (step === 2) await ctx.delete(ConfigMap, "map");
        ctx.status.set({ note: `${step + 1}` });
        return { requeue: true };
      },
    });
    await widgets.create();
    await sandbox.settle();
    const last = ["4", "map=3", "3", true];
    expect(seen).toEqual([
      [undefined, "", undefined, false],
      ["1", "map=0", "0", true],
      ["2", "map=1", "1", true],
      ["3", "", undefined, true],
      ...seen.slice(4).map(() => last),
    ]);
    expect([
      seen.length > 4,
      summary(sandbox.writes).filter((write) => write.includes("secrets")),
      sandbox.logs,
    ]).toEqual([true, ["apply secrets a"], []]);
  },
);

sandboxTest(
  "200 WebApps: a missing ConfigMap is named, creating it wakes only its readers, and at rest nothing happens",
  async (sandbox) => {
    const { client } = sandbox;
    const runs = [];
    const { reconcile } = webapp.definition;
    await client.create(ConfigMap, { metadata: { name: "common" } });
    await sandbox.run({
      ...webapp,
      definition: {
        ...webapp.definition,
        reconcile: (app, ctx) => {
          runs.push(app.metadata.name);
          return reconcile(app, ctx);
        },
      },
    });
    await times(200, (n) =>
      client.create(WebApp, {
        metadata: { name: `app${n}` },
        spec: { image: "x", replicas: 0, configName: n < 2 ? "late" : "common" },
      }),
    );
    await sandbox.settle();
    const ready = async (name) => findCondition(await client.get(WebApp, { name }), "Ready");
    expect([await ready("app0"), await ready("app199")]).toMatchObject([
      { status: "False", message: `ConfigMap ${sandbox.namespace}/late does not exist` },
      { status: "True" },
    ]);

    runs.length = 0;
    await client.create(ConfigMap, { metadata: { name: "late" } });
    await sandbox.settle();
    expect([[...new Set(runs)].sort(), await ready("app0")]).toMatchObject([["app0", "app1"], { status: "True" }]);

    runs.length = 0;
    sandbox.writes.length = 0;
    await client.create(ConfigMap, { metadata: { name: "unrelated" } });
    // A relist replays every object, which is the most that can happen at rest.
    const [hosted] = sandbox.operators;
    hosted.injector.expireWatches();
    await client.delete(ConfigMap, { name: "unrelated" });
    await sandbox.settle();
    expect([runs, sandbox.writes, hosted.operator.inspect().controllers[0].queue.busyKeys(Infinity)]).toEqual([
      [],
      [],
      [],
    ]);
    hosted.rerunAll();
    await sandbox.settle();
    expect([runs.length, sandbox.writes, sandbox.logs]).toEqual([200, [], []]);
  },
);

sandboxTest("each run's reads replace the last run's, and all is freed when the resource goes", async (sandbox) => {
  const { client } = sandbox;
  const widgets = await runWidgets(sandbox, {
    owns: [Secret],
    reads: [ConfigMap],
    resyncMs: 3_600_000,
    async reconcile({ spec }, ctx) {
      await ctx.get(ConfigMap, spec.text);
      await ctx.list(ConfigMap, { filter: ({ data }) => data?.for === spec.text });
      await ctx.apply(Secret, {});
    },
  });
  const runsAfter = async (act) => {
    await act();
    await sandbox.settle();
    return widgets.runs.splice(0).length;
  };
  const put = (name, data) => () => client.apply(ConfigMap, { metadata: { name }, data });
  expect(await runsAfter(() => widgets.create("a", { text: "old" }))).toBe(1);
  expect(await runsAfter(put("old"))).toBe(1);
  expect(await runsAfter(() => widgets.edit({ text: "new" }))).toBe(1);
  expect(await runsAfter(put("old", { for: "old" }))).toBe(0);
  expect(await runsAfter(put("member", { for: "new" }))).toBe(1);
  expect(await runsAfter(put("member", { for: "nobody" }))).toBe(1);
  expect(await runsAfter(() => client.delete(ConfigMap, { name: "member" }))).toBe(0);

  await runsAfter(() => client.delete(Widget, { name: "a" }));
  const [{ keys, subscriptions, queue }] = widgets.inspect().controllers;
  expect([keys.length, subscriptions, queue.busyKeys(Infinity)]).toEqual([0, [0, 0], []]);
});

sandboxTest("a change during a run earns another", async (sandbox) => {
  const widgets = await runWidgets(sandbox, {
    reads: [ConfigMap],
    async reconcile(_, ctx) {
      if (await ctx.get(ConfigMap, "c")) return;
      await sandbox.client.create(ConfigMap, { metadata: { name: "c" } });
      await expect.poll(() => ctx.get(ConfigMap, "c")).toBeDefined();
    },
  });
  await widgets.create();
  await sandbox.settle();
  expect(widgets.runs).toHaveLength(2);
});

sandboxTest(
  "Secrets are read without caching their data, selectors narrow a cache, and controllers share caches",
  async (sandbox) => {
    const { client } = sandbox;
    await client.create(Secret, { metadata: { name: "s" }, stringData: { password: "hunter2" } });
    await client.create(ConfigMap, { metadata: { name: "unlabelled" } });
    const seen = [];
    const options = {
      reads: [Secret, { of: ConfigMap, labelSelector: "watched" }],
      reconcile: async (_, ctx) =>
        void seen.push([atob((await ctx.require(Secret, "s")).data.password), await ctx.get(ConfigMap, "unlabelled")]),
    };
    await sandbox.run(defineController(Widget, options), defineController(Flat, options));
    await client.create(Widget, { metadata: { name: "a" } });
    await sandbox.settle();
    const { watches } = sandbox.operators[0].operator.inspect();
    expect([seen, watches.length]).toEqual([[["hunter2", undefined]], 4]);
    expect(JSON.stringify(watches.map(({ objects }) => objects))).not.toMatch(/password|unlabelled/);
  },
);

sandboxTest("a selector narrows reads even when the kind is also written", async (sandbox) => {
  for (const labels of [{}, { mine: "yes" }]) {
    await sandbox.client.create(ConfigMap, { metadata: { name: labels.mine ?? "foreign", labels } });
  }
  const seen = [];
  const widgets = await runWidgets(sandbox, {
    reads: [{ of: ConfigMap, labelSelector: "mine=yes" }],
    writes: [ConfigMap],
    reconcile: async (_, ctx) =>
      void seen.push(
        ...(await ctx.list(ConfigMap)).map(({ metadata }) => metadata.name),
        await ctx.get(ConfigMap, "foreign"),
      ),
  });
  await widgets.create();
  await sandbox.settle();
  expect(seen).toEqual(["yes", undefined]);
});

sandboxTest("a later get does not hide that a list had missed the object", async (sandbox) => {
  const lengths = [];
  const widgets = await runWidgets(sandbox, {
    reads: [ConfigMap],
    async reconcile(_, ctx) {
      if (lengths.push((await ctx.list(ConfigMap)).length) > 1) return;
      await sandbox.client.create(ConfigMap, { metadata: { name: "c" } });
      await expect
        .poll(() => widgets.inspect().watches.find(({ spec }) => spec.kind === ConfigMap).objects)
        .toHaveLength(1);
      await ctx.get(ConfigMap, "c");
    },
  });
  await widgets.create();
  await sandbox.settle();
  expect(lengths).toEqual([0, 1]);
});

sandboxTest("a resource that lists its own kind is not woken by its own status", async (sandbox) => {
  const widgets = await runWidgets(sandbox, {
    reads: [Widget],
    reconcile: async (_, ctx) =>
      ctx.status.set({ note: `${(await ctx.list(Widget)).length} in run ${widgets.runs.length}` }),
  });
  await widgets.create();
  await sandbox.settle();
  expect((await widgets.get()).status.note).toBe("1 in run 1");
});
