import { defineController } from "kubewright";
import { ConfigMap, CoreEvent, Deployment } from "kubewright/kinds";
import { expect, test } from "vitest";
import { deferred } from "../../runtime/core/async.js";
import { Correlator } from "../../runtime/events/correlator.js";
import { flush, ManualClock } from "../support/clock.js";
import { freshNamespace } from "../support/cluster.js";
import { Flat, Globe, Widget } from "../support/kinds.js";
import { operate } from "../support/operators.js";
import { deploymentSpec, runWidgets, sandboxTest } from "../support/sandbox.js";

const a = { name: "a" };

/** An operator whose time stands still, with one resource. */
async function frozen(kind, options) {
  const clock = new ManualClock();
  const { client, endpoint } = await freshNamespace();
  const { operator, logger, reports } = await operate(endpoint, kind, options, { clock });
  await client.create(kind, { metadata: a });
  /** Resolves once the cache has the latest write, so that an echo would by now have started its run. */
  const caughtUp = async () => {
    const version = (await client.get(kind, a)).metadata.resourceVersion;
    await expect.poll(() => operator.inspect().watches[0].objects[0]?.metadata.resourceVersion).toBe(version);
  };
  return { clock, client, logger, reports, caughtUp, queue: operator.inspect().controllers[0].queue };
}

test.each([Widget, Flat])(
  "a $kind reconciler that always throws, with a changing message, keeps to its backoff",
  async (kind) => {
    let count = 0;
    const reconcile = (_, ctx) => {
      ctx.status.set({ note: `${++count}` });
      throw new Error(`failure ${count}`);
    };
    const { clock, client, reports, caughtUp } = await frozen(kind, { readyCondition: "Ready", reconcile });
    for (let failures = 1; failures <= 6; failures++) {
      await expect.poll(() => reports.length).toBe(failures);
      await caughtUp();
      expect([count, clock.pending[0], (await client.get(kind, a)).status.note]).toEqual([
        failures,
        5 * 2 ** (failures - 1),
        `${failures}`,
      ]);
      clock.advance(clock.pending[0]);
    }
  },
);

test("a run that times out is aborted, can write no more, and is retried after a minute", async () => {
  const contexts = [];
  const { clock, reports, logger, queue } = await frozen(Widget, {
    owns: [ConfigMap],
    timeoutMs: 1000,
    reconcile: (_, ctx) => (contexts.push(ctx) > 1 ? undefined : new Promise(() => undefined)),
  });
  await expect.poll(() => contexts).toHaveLength(1);
  clock.advance(1000);
  await expect.poll(() => reports[0]?.error.message).toBe("the run took longer than its timeoutMs of 1000");
  expect(contexts[0].signal.aborted).toBe(true);
  await expect(contexts[0].apply(ConfigMap, {})).rejects.toThrow("timeoutMs");
  await expect(contexts[0].client.create(ConfigMap, { metadata: a })).rejects.toThrow("timeoutMs");
  clock.advance(59_999);
  await flush();
  expect(queue.busyKeys(0)).toHaveLength(1);
  expect(contexts).toHaveLength(1);
  clock.advance(1);
  await expect.poll(() => reports[1]?.trigger).toBe("retry");
  expect(logger.lines).toContainEqual(expect.stringContaining("goes on without it"));
});

test("finalize waits for code that went on past its timeout, and other resources do not", async () => {
  const order = [];
  const slow = deferred();
  const { clock, client, reports, caughtUp } = await frozen(Widget, {
    concurrency: 1,
    timeoutMs: 1000,
    finalizer: "example.com/a",
    async reconcile({ metadata: { name } }) {
      order.push(`${name} starts`);
      if (name === "a") await slow.promise;
      order.push(`${name} ends`);
    },
    finalize: () => void order.push("finalize"),
  });
  await expect.poll(() => order).toHaveLength(1);
  clock.advance(1000);
  await expect.poll(() => reports).toHaveLength(1);
  await client.delete(Widget, a);
  await caughtUp();
  await client.create(Widget, { metadata: { name: "b" } });
  await expect.poll(() => order).toContain("b ends");
  slow.resolve();
  await expect.poll(() => order).toEqual(["a starts", "b starts", "b ends", "a ends", "finalize"]);
});

test("every part of ctx that could change something throws after the run", async () => {
  const contexts = [];
  const { reports } = await frozen(Widget, {
    owns: [ConfigMap],
    writes: [ConfigMap],
    workloads: [Deployment],
    readyCondition: "Ready",
    reconcile: (_, ctx) => void contexts.push(ctx),
  });
  await expect.poll(() => reports).toHaveLength(1);
  const [ctx] = contexts;
  const calls = [
    () => ctx.status.set({ note: "x" }),
    () => ctx.status.setCondition({ type: "A", status: "True" }),
    () => ctx.status.removeCondition("A"),
    () => ctx.event("Normal", "Late", ""),
    () => ctx.notReady("Late", ""),
    () => ctx.readyWhen(),
    () => ctx.client.get(ConfigMap, a),
    () => ctx.prune(),
    () => ctx.status.flush(),
    ...["exec", "logs", "evict"].map((name) => () => ctx[name]("a")),
    ...["has", "children"].map((name) => () => ctx[name](ConfigMap)),
    () => ctx.list(ConfigMap),
    ...["get", "require", "keep", "update", "delete"].map((name) => () => ctx[name](ConfigMap, "a")),
    ...["apply", "create"].map((name) => () => ctx[name](ConfigMap, {})),
    ...["updateWorkload", "reloadWorkload"].map((name) => () => ctx[name](Deployment, "a")),
  ];
  for (const call of calls) await expect(async () => call(), `${call}`).rejects.toThrow("This run has ended");
});

test("a run that makes a new object each time because of its last is named and slowed", async () => {
  const { logger, reports, queue } = await frozen(Widget, {
    writes: [ConfigMap],
    async reconcile(_, ctx) {
      const { length } = await ctx.list(ConfigMap);
      await ctx.create(ConfigMap, { metadata: { name: `copy-${length}` } });
    },
  });
  await expect.poll(() => logger.lines).toEqual([expect.stringMatching(/makes a new object.*ConfigMap .*copy-20/)]);
  await expect.poll(() => queue.busyKeys(250)).toHaveLength(1);
  expect(queue.busyKeys(249)).toEqual([]);
  expect(reports).toHaveLength(21);
});

test("resources that answer each other's status are named and slowed", async () => {
  const { client, logger, queue } = await frozen(Widget, {
    reads: [Widget],
    async reconcile({ metadata }, ctx) {
      const other = await ctx.get(Widget, metadata.name === "a" ? "b" : "a");
      ctx.status.set({ note: `${Number(other?.status?.note ?? 0) + 1}` });
    },
  });
  await client.create(Widget, { metadata: { name: "b" } });
  await expect.poll(() => logger.lines[0]).toMatch(/keeps being rewritten.*field=status.note/);
  await expect.poll(() => queue.busyKeys(999)).toEqual([]);
});

sandboxTest("a status that follows another's, however often, is no hot loop", async (sandbox) => {
  const widgets = await runWidgets(sandbox, {
    reads: [Widget],
    async reconcile({ metadata, spec }, ctx) {
      const other = await ctx.get(Widget, metadata.name === "a" ? "b" : "a");
      ctx.status.set({ note: metadata.name === "a" ? `${spec.size}` : other?.status?.note });
    },
  });
  await widgets.create("a");
  await widgets.create("b");
  for (let size = 2; size < 16; size++) {
    await widgets.edit({ size });
    await sandbox.waitFor(async () => (await widgets.get("b")).status?.note === `${size}`);
  }
  expect(sandbox.logs).toEqual([]);
});

test("resync, and a change of status starts no run while one of labels does", async () => {
  const { clock, client, reports, caughtUp } = await frozen(Widget, { resyncMs: 3000, reconcile: () => undefined });
  await client.patch(Widget, a, { type: "merge", subresource: "status", body: { status: { note: "x" } } });
  await caughtUp();
  clock.advance(3000);
  await expect.poll(() => reports).toHaveLength(2);
  await client.patch(Widget, a, { type: "merge", body: { metadata: { labels: { a: "b" } } } });
  await expect.poll(() => reports.map(({ trigger }) => trigger)).toEqual(["created", "timer", "changed"]);
});

test("a hot loop is named once and slowed, and a change of spec goes through at once", async () => {
  let stamp = 0;
  const { client, logger, reports, queue, clock } = await frozen(Widget, {
    owns: [Deployment],
    reconcile: async (_, ctx) =>
      void (await ctx.apply(Deployment, { spec: { ...deploymentSpec("x", 0), minReadySeconds: ++stamp } })),
  });
  await expect
    .poll(() => logger.lines)
    .toEqual([expect.stringMatching(/keeps being rewritten.*object="Deployment .*\/a" field=spec.minReadySeconds/)]);
  for (const holdMs of [1000, 2000]) {
    await expect
      .poll(() => [queue.busyKeys(holdMs - 1), queue.busyKeys(holdMs)].map(({ length }) => length))
      .toEqual([0, 1]);
    clock.advance(holdMs);
  }
  await expect.poll(() => queue.busyKeys(3999)).toEqual([]);
  expect(reports.length).toBeLessThan(20);
  await client.patch(Widget, a, { type: "merge", body: { spec: { size: 2 } } });
  await expect.poll(() => reports.at(-1).object.spec.size).toBe(2);
  expect(logger.lines).toHaveLength(1);
});

sandboxTest("many real changes in a row are no hot loop", async (sandbox) => {
  const widgets = await runWidgets(sandbox, {
    owns: [ConfigMap],
    readyCondition: "Ready",
    reconcile: async ({ spec }, ctx) => void (await ctx.apply(ConfigMap, { data: { size: `${spec.size}` } })),
  });
  await widgets.create();
  for (let size = 2; size < 16; size++) await widgets.edit({ size }).then(() => sandbox.settle());
  expect([sandbox.logs, (await widgets.ready()).observedGeneration]).toEqual([[], 15]);
});

sandboxTest("setup gives deps and enqueue, and its signal ends with the controller", async (sandbox) => {
  let context;
  const seen = [];
  const widgets = await runWidgets(sandbox, {
    setup: (given) => {
      context = given;
      return { answer: 42 };
    },
    reconcile: (_, { deps }) => void seen.push(deps.answer),
  });
  const { metadata } = await widgets.create();
  await sandbox.settle();
  context.enqueue(metadata);
  await sandbox.settle();
  expect([seen, context.signal.aborted]).toEqual([[42, 42], false]);
  await widgets.stop();
  expect(context.signal.aborted).toBe(true);
  await expect(runWidgets(sandbox, { setup: () => Promise.reject(new Error("no database")) })).rejects.toThrow(
    'The setup of controller "widget" failed: no database',
  );
});

sandboxTest(
  "Events are counted, folded and rate-limited, and a cluster-scoped object's go to default",
  async (sandbox) => {
    const { client, namespace: name } = sandbox;
    await runWidgets(sandbox, {
      kind: Globe,
      reconcile(_, ctx) {
        for (let n = 0; n < 3; n++) ctx.event("Normal", "Same", "again");
        for (let n = 0; n < 40; n++) ctx.event("Warning", "Varied", `number ${n}`);
      },
    });
    await client.create(Globe, { metadata: { name } });
    await sandbox.settle();
    const { items } = await client.list(CoreEvent, {
      namespace: "default",
      fieldSelector: `involvedObject.name=${name}`,
    });
    const singles = Array.from({ length: 9 }, (_, n) => `1 number ${n}`);
    expect(items.map(({ count, message }) => `${count} ${message}`)).toEqual([
      "3 again",
      ...singles,
      "16 (combined from similar events): number 24",
    ]);
  },
);

test("the rate limit on Events refills by one every five minutes", () => {
  const correlator = new Correlator();
  const at = (atMs) => correlator.observe({ subject: "s", reason: "R", message: "m", atMs })?.count;
  expect([...Array(26).fill(0), 299_000, 300_001, 300_002].map(at).slice(24)).toEqual([
    25,
    undefined,
    undefined,
    28,
    undefined,
  ]);
});

test.each([
  [{ finalizer: "a.io/b" }, "finalizer and finalize come together"],
  [{ dynamicKinds: { groups: ["*"] } }, 'dynamicKinds needs groups: "*", or a list'],
  [{ dynamicKinds: { groups: "*", olny: "asOperator" } }, 'dynamicKinds has the key "olny"'],
  [{ reads: [undefined] }, "take classes"],
  [{ owns: [{ of: ConfigMap, optinal: true }] }, 'has the key "optinal"'],
  [{ owns: [{ of: ConfigMap, optional: true }], reads: [ConfigMap] }, "optional in one entry and not in another"],
  [{ writes: [{ of: ConfigMap, verbs: ["patch"] }] }, "must be some of create, update, delete"],
  [{ writes: [{ of: ConfigMap, verbs: [] }] }, "must be some of create, update, delete"],
  [{ pods: ["attach"] }, "pods takes some of exec, logs, evict"],
  [{ name: "My Name" }, "lower-case letters"],
  [{ concurrency: 0 }, "concurrency"],
  [{ rbac: [{ verbs: ["*"] }] }, 'may not use "*"'],
])("a bad definition fails at once: %j", (options, message) => {
  expect(() => defineController(Widget, { reconcile: () => undefined, ...options })).toThrow(message);
});
