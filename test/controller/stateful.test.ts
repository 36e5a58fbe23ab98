import { randomUUID } from "node:crypto";
import { TerminalError, Unchanged } from "kubewright";
import { ConfigMap, Deployment, Pod, Secret, StatefulSet } from "kubewright/kinds";
import { Counter } from "prom-client";
import { expect, test } from "vitest";
import { deferred } from "../../runtime/core/async.js";
import { permissionsOf } from "../../tooling/rbac/controller-permissions.js";
import { flush, ManualClock } from "../support/clock.js";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { eventsIn, merge, operate } from "../support/operators.js";
import { deploymentSpec, runWidgets, sandboxTest, summary } from "../support/sandbox.js";

const a = { name: "a" };
const readyCondition = "Ready";
const applies = (sandbox) => summary(sandbox.writes.splice(0)).filter((write) => write.startsWith("apply"));
const failureOf = (promise) => promise.catch(({ name, message }) => `${name}: ${message}`);

/** Runs `act` once, and gives what it returned. */
async function inOneRun(sandbox, options, act) {
  const done = deferred();
  let isFirst = true;
  const reconcile = async (widget, ctx) => {
    if (!isFirst) return;
    isFirst = false;
    await act(ctx).then(done.resolve, done.reject);
  };
  const widgets = await runWidgets(sandbox, { ...options, reconcile });
  await widgets.create();
  return { ...widgets, seen: await done.promise };
}

sandboxTest(
  "a password is made once, across runs and restarts, and a key that is new or lost is made",
  async (sandbox) => {
    const { client } = sandbox;
    const widgets = await runWidgets(sandbox, {
      owns: [Secret],
      async reconcile({ spec }, ctx) {
        const generated = Object.fromEntries(spec.names.map((name) => [name, randomUUID()]));
        const once = spec.names.map((name) => `stringData.${name}`);
        await ctx.apply(Secret, { stringData: { ...generated, size: `${spec.size}` } }, { once });
      },
    });
    const dataAfter = async (change) => {
      await change;
      await sandbox.settle();
      return (await client.get(Secret, a)).data;
    };
    const first = await dataAfter(widgets.create("a", { names: ["db.password"] }));
    applies(sandbox);
    await widgets.stop();
    await dataAfter(sandbox.run(widgets.controller));
    await dataAfter(widgets.edit({ text: "unrelated" }));
    expect(applies(sandbox)).toEqual([]);

    const second = await dataAfter(widgets.edit({ size: 2, names: ["db.password", "token"] }));
    expect(second).toEqual({ ...first, size: btoa("2"), token: expect.any(String) });
    const rotated = await dataAfter(
      merge(client, Secret, "a", { data: { "db.password": btoa("by hand"), token: null } }),
    );
    expect(rotated).toEqual({
      ...second,
      "db.password": btoa("by hand"),
      token: expect.not.stringMatching(second.token),
    });
  },
);

sandboxTest("a misspelt key in once is refused, and nothing is written", async (sandbox) => {
  const { seen } = await inOneRun(sandbox, { owns: [Secret] }, (ctx) =>
    failureOf(ctx.apply(Secret, { stringData: { password: "x" } }, { once: ["stringData.pasword"] })),
  );
  expect(seen).toBe(
    'TerminalError: once names the key "pasword", which the data lacks. Name only keys that it has: password.',
  );
  expect(applies(sandbox)).toEqual([]);
});

sandboxTest(
  "apply gives back only the labels that were asked for, so they can be copied to a selector",
  async (sandbox) => {
    const { seen } = await inOneRun(sandbox, { owns: [ConfigMap, Secret] }, async (ctx) => ({
      labelled: await ctx.apply(ConfigMap, { metadata: { labels: { app: "a" } } }),
      bare: await ctx.apply(Secret, {}),
    }));
    expect(seen.labelled.metadata.labels).toEqual({ app: "a" });
    expect(seen.bare.metadata).not.toHaveProperty("labels");
  },
);

sandboxTest("replicas are handed to an autoscaler as they are, and its changes cause no write", async (sandbox) => {
  const { client } = sandbox;
  const widgets = await runWidgets(sandbox, {
    owns: [Deployment],
    async reconcile({ spec }, ctx) {
      const isHandedOver = spec.size > 1;
      const body = { spec: { ...deploymentSpec(spec.text), replicas: isHandedOver ? undefined : 5, paused: true } };
      await ctx.apply(Deployment, body, { once: ["spec.paused", ...(isHandedOver ? ["spec.replicas"] : [])] });
    },
  });
  const specAfter = async (change) => {
    await change;
    await sandbox.settle();
    return (await client.get(Deployment, a)).spec;
  };
  await specAfter(widgets.create());
  expect(await specAfter(widgets.edit({ size: 2 }))).toMatchObject({ replicas: 5, paused: true });
  applies(sandbox);
  await client.scale(Deployment, a, 0);
  await specAfter(merge(client, Deployment, "a", { spec: { paused: null } }));
  expect(applies(sandbox)).toEqual([]);
  const changed = await specAfter(widgets.edit({ text: "new" }));
  expect(changed).toMatchObject({ replicas: 0, template: { spec: { containers: [{ image: "new" }] } } });
  expect(changed.paused).toBeUndefined();
});

sandboxTest(
  "a StatefulSet is made again around its pods, with its once fields, but not for another selector",
  async (sandbox) => {
    const { client, namespace } = sandbox;
    const widgets = await runWidgets(sandbox, {
      owns: [StatefulSet],
      readyCondition,
      async reconcile({ spec }, ctx) {
        const claim = {
          metadata: a,
          spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: spec.size } } },
        };
        const body = { spec: { ...deploymentSpec(), volumeClaimTemplates: [claim] } };
        if (spec.text) body.spec.selector = { matchExpressions: [{ key: "app", operator: "Exists" }] };
        ctx.readyWhen(await ctx.apply(StatefulSet, body, { recreate: "orphan", once: ["spec.replicas"] }));
      },
    });
    const pods = async () => (await client.list(Pod, { namespace })).items.map(({ metadata }) => metadata.uid);
    await widgets.create();
    await sandbox.settle();
    await client.scale(StatefulSet, a, 2);
    await sandbox.settle();
    const before = await pods();
    await widgets.edit({ size: 2 });
    await sandbox.settle();
    expect(await widgets.ready()).toMatchObject({ status: "False", observedGeneration: 2, reason: "ClaimTooSmall" });
    const { metadata, spec } = await client.get(StatefulSet, a);
    expect(spec).toMatchObject({
      replicas: 2,
      volumeClaimTemplates: [{ spec: { resources: { requests: { storage: "2" } } } }],
    });
    expect(await pods()).toEqual(before);

    await widgets.edit({ text: "other selector" });
    await expect.poll(widgets.ready).toMatchObject({ message: expect.stringContaining("Keep the old selector") });
    expect((await client.get(StatefulSet, a)).metadata.uid).toBe(metadata.uid);
  },
);

sandboxTest("a selector and verbs in writes limit the RBAC, the reads and the writes", async (sandbox) => {
  const { client } = sandbox;
  await client.create(ConfigMap, { metadata: { name: "mine", labels: { mine: "yes" } } });
  const theirs = await client.create(ConfigMap, { metadata: { name: "theirs" } });
  const edit = (draft) => {
    draft.metadata.labels = { mine: "yes", edited: "yes" };
  };
  const writes = [
    { of: ConfigMap, labelSelector: "mine", verbs: ["update", "delete"] },
    { of: Secret, labelSelector: "mine", verbs: ["create"] },
  ];
  const { seen, controller } = await inOneRun(sandbox, { writes }, async (ctx) => ({
    listed: (await ctx.list(ConfigMap)).map(({ metadata }) => metadata.name),
    updated: (await ctx.update(ConfigMap, "mine", edit)).metadata.labels.edited,
    deleted: await ctx.delete(ConfigMap, "mine"),
    updateOutside: await failureOf(ctx.update(ConfigMap, "theirs", edit)),
    deleteOutside: await failureOf(ctx.delete(ConfigMap, "theirs")),
    createOutside: await failureOf(ctx.create(Secret, { metadata: a })),
    otherVerb: await failureOf(ctx.create(ConfigMap, { metadata: a })),
  }));
  const outside = expect.stringMatching(/^TerminalError: Will not .*lacks the labels mine/);
  expect(seen).toEqual({
    listed: ["mine"],
    updated: "yes",
    deleted: true,
    updateOutside: outside,
    deleteOutside: outside,
    createOutside: outside,
    otherVerb: expect.stringContaining('Add "create" to the verbs of ConfigMap'),
  });
  expect(await client.get(ConfigMap, theirs.metadata)).toEqual(theirs);
  const rule = permissionsOf([controller.definition]).watched.find(({ resources }) => resources[0] === "configmaps");
  expect(rule.verbs).toEqual(["get", "list", "watch", "update", "delete"]);
});

sandboxTest("children lists only this resource's, and delete takes only those, in finalize too", async (sandbox) => {
  const { client, namespace } = sandbox;
  await client.create(Secret, { metadata: { name: "foreign" } });
  const finalize = async (_, ctx) => {
    for (const { metadata } of await ctx.children(Secret)) await ctx.delete(Secret, metadata);
  };
  const { seen, get } = await inOneRun(
    sandbox,
    { owns: [Secret], finalizer: "example.com/a", finalize },
    async (ctx) => {
      for (const name of ["two", "one"]) await ctx.apply(Secret, { metadata: { name }, stringData: { name } });
      return {
        children: (await ctx.children(Secret)).map(({ data }) => atob(data.name)),
        own: await ctx.delete(Secret, "one"),
        absent: await ctx.delete(Secret, "absent"),
        foreign: await failureOf(ctx.delete(Secret, "foreign")),
      };
    },
  );
  expect(seen).toEqual({
    children: ["one", "two"],
    own: true,
    absent: false,
    foreign: expect.stringContaining("is no child of this Widget"),
  });
  await client.delete(Widget, a);
  await expect.poll(get).toBeUndefined();
  expect(summary(sandbox.writes)).toContain("delete secrets two");
  expect((await client.list(Secret, { namespace })).items).toMatchObject([{ metadata: { name: "foreign" } }]);
});

sandboxTest(
  "Unchanged leaves the ready condition and observedGeneration, and a TerminalError gives its reason",
  async (sandbox) => {
    const widgets = await runWidgets(sandbox, {
      readyCondition,
      reconcile({ spec }, ctx) {
        if (!spec.text) throw new TerminalError("Pin the image.", { reason: "InvalidSpec" });
        ctx.status.set({ note: spec.text });
        return Unchanged;
      },
    });
    await widgets.create();
    await sandbox.settle();
    await widgets.edit({ text: "paused" });
    await sandbox.settle();
    expect((await widgets.get()).status).toMatchObject({
      note: "paused",
      observedGeneration: 1,
      conditions: [
        { status: "False", reason: "InvalidSpec", observedGeneration: 1 },
        { type: "Stalled", status: "True", observedGeneration: 1 },
      ],
    });
    expect(await eventsIn(sandbox.client)).toEqual(["InvalidSpec: Pin the image."]);
  },
);

sandboxTest(
  "with runOnStatusChange another's status starts a run, and ours does not, flushed or not",
  async (sandbox) => {
    const { client } = sandbox;
    const flushed = [];
    const widgets = await runWidgets(sandbox, {
      runOnStatusChange: true,
      reads: [Widget],
      async reconcile(_, ctx) {
        if (flushed.length > 0) await ctx.get(Widget, "a");
        ctx.status.set({ note: "working" });
        await Promise.all([ctx.status.flush(), ctx.status.flush()]);
        flushed.push((await client.get(Widget, a)).status.note);
        ctx.status.set({ note: `run ${widgets.runs.length}` });
      },
    });
    await widgets.create();
    await sandbox.settle();
    await client.patch(Widget, a, { type: "merge", subresource: "status", body: { status: { other: "x" } } });
    await sandbox.settle();
    expect(flushed).toEqual(["working", "working"]);
    expect((await widgets.get()).status).toEqual({ note: "run 2", other: "x" });
  },
);

test("a metric from setup is served, now is the injected clock, and teardown follows the last run", async () => {
  const { client, endpoint } = await freshNamespace();
  const clock = new ManualClock();
  const order = [];
  const slow = deferred();
  const definition = {
    setup: ({ registry, signal, client: own }) => ({
      signal,
      own,
      runs: new Counter({ name: "mine_total", help: "Mine.", registers: [registry] }),
    }),
    async reconcile(_, ctx) {
      ctx.deps.runs.inc();
      order.push(ctx.now());
      await slow.promise;
      order.push("run ended");
    },
    async teardown({ signal, own }) {
      await own.create(ConfigMap, { metadata: a });
      order.push(`torn down, aborted: ${signal.aborted}`);
      throw new Error("the pool is stuck");
    },
  };
  const { operator, logger } = await operate(endpoint, Widget, definition, { clock, port: 0, host: "127.0.0.1" });
  await client.create(Widget, { metadata: a });
  await expect.poll(() => order).toHaveLength(1);
  expect(await (await fetch(`http://127.0.0.1:${operator.port}/metrics`)).text()).toContain("mine_total 1");
  const stopping = operator.stop();
  await flush();
  slow.resolve();
  await stopping;
  expect(order).toEqual([clock.now(), "run ended", "torn down, aborted: true"]);
  expect(logger.lines).toEqual([expect.stringMatching(/The teardown failed.*the pool is stuck/)]);
});

test("a teardown that hangs does not outlast the grace period", async () => {
  const { endpoint } = await freshNamespace();
  const teardown = () => new Promise(() => undefined);
  const { operator, logger } = await operate(endpoint, Widget, { teardown }, { gracePeriodMs: 1 });
  await operator.stop();
  expect(logger.lines).toEqual([expect.stringContaining("outlasted the grace period")]);
});
