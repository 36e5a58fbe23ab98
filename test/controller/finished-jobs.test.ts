import { Job } from "kubewright/kinds";
import { expect } from "vitest";
import { Widget } from "../support/kinds.js";
import { recordsIn, restoreRecords } from "../support/operators.js";
import { jobSpec, runWidgets, sandboxTest } from "../support/sandbox.js";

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
