import { TerminalError } from "kubewright";
import { ConfigMap, Job } from "kubewright/kinds";
import { expect } from "vitest";
import { Widget } from "../support/kinds.js";
import { recordsIn, restoreRecords } from "../support/operators.js";
import { jobSpec, runWidgets, sandboxTest, times } from "../support/sandbox.js";

const a = { name: "a" };

/** A Widget whose text is the image of a Job that is removed as soon as it has finished. */
async function withJob(sandbox, before = () => undefined) {
  const uids = new Set();
  const widgets = await runWidgets(sandbox, {
    owns: [Job],
    readyCondition: "Ready",
    async reconcile(widget, ctx) {
      if ((await before(widget, ctx)) === "return") return;
      const job = await ctx.apply(Job, { spec: { ...jobSpec(widget.spec.text), ttlSecondsAfterFinished: 0 } });
      uids.add(job.metadata.uid);
      ctx.readyWhen(job);
    },
  });
  await widgets.create("a", { text: "one" });
  const removed = async () => {
    await sandbox.settle();
    await sandbox.waitFor(async () => !(await sandbox.client.get(Job, a)));
    await sandbox.settle();
  };
  return { ...widgets, uids, removed };
}

for (const [pods, ready] of [
  ["ready", { status: "True" }],
  ["failed", { status: "False", reason: "RolloutFailed" }],
]) {
  sandboxTest(
    `a Job with ${pods} pods runs once for each body, across a restart`,
    async (sandbox) => {
      const job = await withJob(sandbox);
      await job.removed();
      await job.stop();
      await job.edit({ size: 2 });
      await sandbox.run(job.controller);
      await job.removed();
      expect([job.uids.size, await job.ready()]).toMatchObject([1, { ...ready, observedGeneration: 2 }]);
      await job.edit({ text: "two" });
      await job.removed();
      expect(job.uids.size).toBe(2);
      await sandbox.client.delete(Widget, a);
      await expect.poll(() => recordsIn(sandbox.client, sandbox.recordsNamespace)).toEqual([]);
    },
    { pods },
  );
}

sandboxTest(
  "a Job that finishes while no operator runs waits to be seen",
  async (sandbox) => {
    const job = await withJob(sandbox);
    await sandbox.settle();
    await job.stop();
    await sandbox.setPods("ready");
    await sandbox.settle();
    expect((await sandbox.client.get(Job, a)).status.succeeded).toBe(1);
    await sandbox.run(job.controller);
    await job.removed();
    expect([job.uids.size, (await job.ready()).status]).toEqual([1, "True"]);
  },
  { pods: "pending" },
);

sandboxTest("the TTL of a Job that is applied only once still removes it", async (sandbox) => {
  let runs = 0;
  const job = await withJob(sandbox, () => runs++ > 0 && "return");
  await job.removed();
  expect(job.uids.size).toBe(1);
});

sandboxTest("a Job that the code has deleted or pruned runs again", async (sandbox) => {
  const job = await withJob(sandbox, async ({ spec }, ctx) => {
    if (spec.size === 2) await ctx.delete(Job, "a");
    if (spec.size === 3) await ctx.prune();
    return spec.size > 1 && "return";
  });
  for (const size of [1, 2, 1, 3, 1]) {
    await job.edit({ size });
    await job.removed();
  }
  expect(job.uids.size).toBe(3);
});

for (const [how, runs] of [
  ["restored", 1],
  ["new", 2],
]) {
  sandboxTest(`for a ${how} resource of the same name, the Job has run ${runs} times`, async (sandbox) => {
    const job = await withJob(sandbox);
    await job.removed();
    await job.stop();
    await sandbox.client.delete(Widget, a);
    await job.create("a", { text: "one" });
    if (how === "restored") await restoreRecords(sandbox.client, sandbox.recordsNamespace);
    await sandbox.run(job.controller);
    await job.removed();
    expect([job.uids.size, (await job.ready()).status]).toEqual([runs, "True"]);
  });
}

/** A Widget with a Job for each of its names. The text "pause" ends the run before it has applied any. */
async function withJobs(sandbox, names) {
  const uids = new Set();
  const widgets = await runWidgets(sandbox, {
    owns: [Job],
    readyCondition: "Ready",
    async reconcile({ spec }, ctx) {
      if (spec.text === "pause") return;
      const body = (name) => ({ metadata: { name }, spec: { ...jobSpec("one"), ttlSecondsAfterFinished: 0 } });
      for (const name of spec.names) uids.add((await ctx.apply(Job, body(name))).metadata.uid);
    },
  });
  const removed = async () => {
    const { client, namespace } = sandbox;
    await sandbox.settle();
    await sandbox.waitFor(async () => (await client.list(Job, { namespace })).items.length === 0);
    await sandbox.settle();
  };
  await widgets.create("a", { names });
  await removed();
  return { ...widgets, uids, removed };
}

sandboxTest("a run that returns early forgets no Job, however many there are", async (sandbox) => {
  const jobs = await withJobs(sandbox, await times(105, (index) => `step-${index}`));
  for (const text of ["pause", "go"]) {
    await jobs.edit({ text });
    await jobs.removed();
  }
  expect(jobs.uids.size).toBe(105);
});

sandboxTest("a full record gives up the Jobs that runs have not applied for longest", async (sandbox) => {
  const { client, recordsNamespace: namespace } = sandbox;
  const jobs = await withJobs(sandbox, ["init"]);
  await jobs.stop();
  const [{ metadata }] = (await client.list(ConfigMap, { namespace, labelSelector: "kubewright.dev/record" })).items;
  await client.update(ConfigMap, metadata, ({ data }) => {
    const record = JSON.parse(data["record.json"]);
    const [[id, job]] = Object.entries(record.entries.finishedJobs);
    const count = Math.floor((1024 * 1024 - 1000) / JSON.stringify({ [`${id}-0000`]: job }).length);
    for (let n = 1; n < count; n++) record.entries.finishedJobs[`${id}-${String(n).padStart(4, "0")}`] = job;
    data["record.json"] = JSON.stringify(record);
  });
  await sandbox.run(jobs.controller);
  for (const spec of [{ names: ["init", "b", "c", "d", "e", "f", "g"] }, { text: "pause" }, { text: "go" }]) {
    await jobs.edit(spec);
    await jobs.removed();
  }
  const [{ finishedJobs }] = await recordsIn(client, namespace);
  const has = (suffix) => Object.keys(finishedJobs).some((id) => id.endsWith(suffix));
  expect([jobs.uids.size, has("init"), has("init-0001"), has("init-1000")]).toEqual([7, true, false, true]);
});

sandboxTest("a Job runs again for a body that it once had, if another has started since", async (sandbox) => {
  const widgets = await runWidgets(sandbox, {
    owns: [Job],
    readyCondition: "Ready",
    async reconcile({ spec }, ctx) {
      const body = { spec: { ...jobSpec(spec.text), ttlSecondsAfterFinished: 0 } };
      ctx.readyWhen(await ctx.apply(Job, body, { recreate: true }));
    },
  });
  const image = async () => (await sandbox.client.get(Job, a))?.spec.template.spec.containers[0].image;
  await widgets.create("a", { text: "one" });
  await sandbox.settle();
  await expect.poll(image).toBeUndefined();
  await sandbox.setPods("pending");
  for (const text of ["two", "one"]) {
    await widgets.edit({ text });
    await sandbox.settle();
    expect([await image(), (await widgets.ready()).status]).toEqual([text, "False"]);
  }
});

sandboxTest("a finished Job that the code deletes in the foreground runs again", async (sandbox) => {
  const uids = new Set();
  const widgets = await runWidgets(sandbox, {
    owns: [Job],
    async reconcile({ spec }, ctx) {
      if (spec.text === "delete") return void (await ctx.delete(Job, "a", { propagationPolicy: "Foreground" }));
      uids.add((await ctx.apply(Job, { spec: { ...jobSpec("one"), ttlSecondsAfterFinished: 3600 } })).metadata.uid);
    },
  });
  await widgets.create("a", { text: "run" });
  await sandbox.settle();
  await widgets.edit({ text: "delete" });
  await expect.poll(() => sandbox.client.get(Job, a)).toBeUndefined();
  await widgets.edit({ text: "run" });
  await sandbox.settle();
  expect(uids.size).toBe(2);
});

sandboxTest("a Job whose TTL another writer has set runs once for each body", async (sandbox) => {
  const uids = new Set();
  const widgets = await runWidgets(sandbox, {
    owns: [Job],
    reconcile: async ({ spec }, ctx) =>
      void uids.add((await ctx.apply(Job, { spec: jobSpec(spec.text) })).metadata.uid),
  });
  const setTtl = (ttlSecondsAfterFinished) =>
    sandbox.client.patch(Job, a, { type: "merge", body: { spec: { ttlSecondsAfterFinished } } });
  await widgets.create("a", { text: "one" });
  await sandbox.settle();
  for (const seconds of [3600, 0]) {
    await setTtl(seconds);
    await sandbox.settle();
  }
  await widgets.stop();
  await sandbox.run(widgets.controller);
  await sandbox.settle();
  expect([uids.size, await sandbox.client.get(Job, a)]).toEqual([1, undefined]);
  await widgets.edit({ text: "two" });
  await sandbox.settle();
  expect(uids.size).toBe(2);
});

sandboxTest("a Job whose TTL another writer has set does not run again after a restore", async (sandbox) => {
  const uids = new Set();
  const widgets = await runWidgets(sandbox, {
    owns: [Job],
    reconcile: async (_, ctx) => void uids.add((await ctx.apply(Job, { spec: jobSpec("one") })).metadata.uid),
  });
  await widgets.create("a", {});
  await sandbox.settle();
  for (const ttlSecondsAfterFinished of [3600, 0]) {
    await sandbox.client.patch(Job, a, { type: "merge", body: { spec: { ttlSecondsAfterFinished } } });
    await sandbox.settle();
  }
  await widgets.stop();
  await sandbox.client.delete(Widget, a);
  await widgets.create("a", {});
  await restoreRecords(sandbox.client, sandbox.recordsNamespace);
  await sandbox.run(widgets.controller);
  await sandbox.settle();
  expect(uids.size).toBe(1);
});

/** A Widget with a Job for each of its names. Each takes two fifths of a record. The text ends the run early. */
async function withLargeJobs(sandbox) {
  const uids = new Set();
  const widgets = await runWidgets(sandbox, {
    owns: [Job],
    readyCondition: "Ready",
    async reconcile({ spec }, ctx) {
      if (spec.text === "returns") return;
      const body = (name) => ({ metadata: { name }, spec: { ...jobSpec("one"), ttlSecondsAfterFinished: 3600 } });
      for (const name of spec.names) {
        uids.add((await ctx.apply(Job, body(name))).metadata.uid);
        if (spec.text === "throws") throw new TerminalError("thrown");
      }
    },
  });
  await widgets.create("a", { names: ["x", "y", "z"] });
  await sandbox.settle();
  const finish = async (name) => {
    const now = (await sandbox.client.get(Job, { name })).status.startTime;
    const message = "m".repeat(150 * 1024);
    const conditions = ["SuccessCriteriaMet", "Complete"].map((type) => ({ type, status: "True", message }));
    const status = { completionTime: now, succeeded: 1, active: 0, ready: 0, conditions };
    await sandbox.client.patch(Job, { name }, { type: "merge", subresource: "status", body: { status } });
    await sandbox.settle();
  };
  for (const name of ["x", "y", "z"]) await finish(name);
  /** Deletes the Jobs whose TTL counts, and names the others. */
  const left = async () => {
    const { items } = await sandbox.client.list(Job, { namespace: sandbox.namespace });
    const expired = items.filter(({ spec }) => spec.ttlSecondsAfterFinished === 3600);
    for (const { metadata } of expired) await sandbox.client.delete(Job, metadata);
    await sandbox.settle();
    return items.filter((job) => !expired.includes(job)).map(({ metadata }) => metadata.name);
  };
  return { ...widgets, uids, left };
}

sandboxTest(
  "a run that applies more finished Jobs than fit fails, until it applies fewer",
  async (sandbox) => {
    const jobs = await withLargeJobs(sandbox);
    expect(await jobs.ready()).toMatchObject({ status: "False", message: expect.stringMatching(/has room for/) });
    expect(await jobs.left()).toEqual(["z"]);
    await jobs.edit({ names: ["y", "z"] });
    await sandbox.settle();
    expect([jobs.uids.size, (await jobs.ready()).status, await jobs.left()]).toEqual([3, "True", []]);
  },
  { pods: "pending" },
);

for (const how of ["throws", "returns"]) {
  sandboxTest(
    `a run that ${how} early takes no Job out of a full record`,
    async (sandbox) => {
      const jobs = await withLargeJobs(sandbox);
      for (const text of [how, "go"]) {
        await jobs.left();
        await jobs.edit({ text });
        await sandbox.settle();
      }
      expect([jobs.uids.size, await jobs.left()]).toEqual([3, ["z"]]);
    },
    { pods: "pending" },
  );
}
