import { findCondition, isConflict } from "kubewright";
import { ConfigMap, CronJob, Job, Pod } from "kubewright/kinds";
import { reloadWorkload, superviseWorkloads, updateWorkload } from "kubewright/workloads";
import { describe, expect, onTestFinished, test } from "vitest";
import { deferred } from "../../runtime/core/async.js";
import { FaultInjector } from "../../testing/fault-injector.js";
import { connect, freshNamespace } from "../support/cluster.js";
import { Rollout, Widget } from "../support/kinds.js";
import { operate } from "../support/operators.js";
import { jobSpec, runWidgets, sandboxTest, times } from "../support/sandbox.js";

const a = { name: "a" };
const containerOf = (job) => job?.spec.template.spec.containers[0];
const setImage = (image) => (draft) => {
  containerOf(draft).image = image;
};
const backoff = { steps: 20, durationMs: 5 };

async function withJob(metadata, spec) {
  const { client, namespace, endpoint } = await freshNamespace();
  const {
    metadata: { uid },
  } = await client.create(Job, { metadata: { ...a, ...metadata }, spec: { ...jobSpec("one"), ...spec } });
  const get = () => client.get(Job, a);
  await expect.poll(async () => (await get()).status.active).toBe(1);
  return {
    client,
    namespace,
    endpoint,
    uid,
    get,
    saved: async () => (await client.list(ConfigMap, { namespace })).items.length,
  };
}

function supervise(client) {
  const stopping = new AbortController();
  const done = superviseWorkloads(client, { kinds: [Job], signal: stopping.signal });
  onTestFinished(() => {
    stopping.abort();
    return done;
  });
}

/** A client whose nth write meets a fault. `crashed` resolves if that is a crash. */
function faulty(endpoint, fault, nth) {
  let writes = 0;
  const { promise: crashed, resolve: onCrash } = deferred();
  const injector = new FaultInjector({
    onWrite: () => undefined,
    onCrash,
    faultFor: () => (++writes === nth ? fault : undefined),
  });
  const client = connect(endpoint);
  return {
    client: client.derive({}, { send: injector.wrap(client.parts.connections.send) }),
    crashed,
    struck: () => writes >= nth,
  };
}

/** Runs `interfere` just before the Job's delete leaves, once. */
function beforeDelete(client, interfere) {
  let done = false;
  const send = async (request, cancellation) => {
    if (!done && request.method === "DELETE" && request.path.includes("/jobs/")) {
      done = true;
      await interfere();
    }
    return client.parts.connections.send(request, cancellation);
  };
  return client.derive({}, { send });
}

const FAULTS = ["crash-before", "crash-after", "lost-reply", "409", "429", "500"];

describe("recreating a Job", () => {
  test("gives it a new uid and new pods, and keeps its own metadata", async () => {
    const { client, namespace, uid, get, saved } = await withJob({ labels: { mine: "yes" } });
    expect(await updateWorkload(client, Job, a, setImage("two"), { backoff })).toBe(true);
    const job = await get();
    expect([job.metadata.uid === uid, job.metadata.labels.mine, await saved()]).toEqual([false, "yes", 0]);
    await expect
      .poll(async () => (await client.list(Pod, { namespace })).items.map(({ spec }) => spec.containers[0].image))
      .toEqual(["two"]);
  });

  // The writes: save the copy, delete the Job, create the Job, mark the copy, release the Job, discard the copy.
  test.each([1, 2, 3, 4, 5, 6].flatMap((nth) => FAULTS.map((fault) => [fault, nth])))(
    "survives %s at write %i",
    async (fault, nth) => {
      const { client, endpoint, get, saved } = await withJob();
      const victim = faulty(endpoint, fault, nth);
      const outcome = await Promise.race([
        updateWorkload(victim.client, Job, a, setImage("two"), { backoff }).catch(() => "error"),
        victim.crashed,
      ]);
      expect(victim.struck()).toBe(true);
      expect((await get()) ?? (await saved())).toBeTruthy();

      supervise(client);
      await expect.poll(saved).toBe(0);
      expect(outcome === true ? ["two"] : ["one", "two"]).toContain(containerOf(await get()).image);
      expect((await get()).metadata.finalizers).toBeUndefined();
    },
  );

  test.each([3, 4, 5])("a new one that is deleted after a crash at write %i does not come back", async (nth) => {
    const { client, endpoint, get, saved } = await withJob();
    const victim = faulty(endpoint, "crash-after", nth);
    await Promise.race([updateWorkload(victim.client, Job, a, setImage("two"), { backoff }), victim.crashed]);
    expect([await client.delete(Job, a), await saved()]).toEqual([true, 1]);
    supervise(client);
    await expect.poll(saved).toBe(0);
    expect(await get()).toBeUndefined();
  });

  test("the next update finishes what a crash left, with no supervisor", async () => {
    const { client, endpoint, get, saved } = await withJob();
    const victim = faulty(endpoint, "crash-after", 2);
    await Promise.race([updateWorkload(victim.client, Job, a, setImage("two")), victim.crashed]);
    expect(await get()).toBeUndefined();
    expect([await updateWorkload(client, Job, a, () => false), containerOf(await get()).image, await saved()]).toEqual([
      false,
      "two",
      0,
    ]);
  });

  test("an invalid change is refused before anything is deleted", async () => {
    const { client, uid, get, saved } = await withJob();
    await expect(updateWorkload(client, Job, a, setImage(""))).rejects.toThrow("image: Required value");
    expect([(await get()).metadata.uid, await saved()]).toEqual([uid, 0]);
  });

  test("a manual selector is kept", async () => {
    const selector = { matchLabels: { app: "a" } };
    const { client, get } = await withJob({}, { manualSelector: true, selector });
    await updateWorkload(client, Job, a, setImage("two"), { backoff });
    expect((await get()).spec).toMatchObject({ selector, template: { spec: { containers: [{ image: "two" }] } } });
  });

  test("one that a finalizer holds comes back once it is released", async () => {
    const { client, get, saved } = await withJob({ finalizers: ["example.com/hold"] });
    await expect(updateWorkload(client, Job, a, setImage("two"), { backoff, waitMs: 0 })).rejects.toThrow(
      /finalizers still hold the old one. It is saved in ConfigMap/,
    );
    supervise(client);
    await client.patch(Job, a, { type: "merge", body: { metadata: { finalizers: null } } });
    await expect.poll(saved).toBe(0);
    expect([containerOf(await get()).image, (await get()).metadata.finalizers]).toEqual(["two", ["example.com/hold"]]);
  });

  test("one that the user deletes meanwhile is not resurrected", async () => {
    const { client, get, saved } = await withJob();
    expect(
      await updateWorkload(
        beforeDelete(client, () => client.delete(Job, a)),
        Job,
        a,
        setImage("two"),
      ),
    ).toBe(false);
    expect([await get(), await saved()]).toEqual([undefined, 0]);
  });

  test("a newer Job of that name is not overwritten from a stale copy", async () => {
    const { client, get } = await withJob();
    const replace = async () => {
      await client.delete(Job, a);
      await client.create(Job, { metadata: { ...a, labels: { newer: "yes" } }, spec: jobSpec("theirs") });
    };
    const addSuffix = (draft) => {
      containerOf(draft).image += "+ours";
    };
    await updateWorkload(beforeDelete(client, replace), Job, a, addSuffix, { backoff });
    expect(containerOf(await get()).image).toBe("theirs+ours");
  });

  test("concurrent updates each land or report a conflict, and the Job survives", async () => {
    const { client, get, saved } = await withJob();
    const add = (name) => (draft) => {
      containerOf(draft).env = [...(containerOf(draft).env ?? []).filter((it) => it.name !== name), { name }];
    };
    const outcomes = await times(8, (n) =>
      updateWorkload(client, Job, a, add(`V${n}`)).then(() => `V${n}`, isConflict),
    );
    expect(outcomes).not.toContain(false);
    expect([containerOf(await get()).env.map(({ name }) => name), await saved()]).toEqual([
      expect.arrayContaining(outcomes.filter((it) => it !== true)),
      0,
    ]);
  });

  sandboxTest("a finished one runs again only on request", async ({ client }) => {
    await client.create(Job, { metadata: a, spec: jobSpec("one") });
    await expect.poll(async () => findCondition(await client.get(Job, a), "Complete")).toBeDefined();
    expect(await updateWorkload(client, Job, a, setImage("two"))).toBe(false);
    expect(await updateWorkload(client, Job, a, setImage("two"), { rerunFinished: true, backoff })).toBe(true);
  });
});

describe("a CronJob", () => {
  const source = (value) => ({ kind: "ConfigMap", metadata: { name: "app" }, data: { value } });

  async function withCronJob(spec, name = "a") {
    const { client, namespace, endpoint } = await freshNamespace();
    const jobTemplate = { metadata: { labels: { from: "template" } }, spec: jobSpec("one") };
    const created = await client.create(CronJob, {
      metadata: { name },
      spec: { schedule: "0 0 31 2 *", jobTemplate, ...spec },
    });
    const reload = (value, through = client) =>
      reloadWorkload(through, CronJob, { name }, { source: source(value), backoff });
    return { client, endpoint, created, reload, jobs: async () => (await client.list(Job, { namespace })).items };
  }

  test("gets exactly one Job per change, and keeps its template", async () => {
    const { client, created, reload, jobs } = await withCronJob({}, "n".repeat(52));
    const counts = [];
    for (const value of ["A", "A", "B", "A", "B"]) {
      counts.push(
        await times(3, () => reload(value))
          .then(jobs)
          .then(({ length }) => length),
      );
    }
    expect([counts, (await client.get(CronJob, created.metadata)).spec]).toEqual([[1, 1, 2, 3, 4], created.spec]);

    const [job] = await jobs();
    expect(job.metadata).toMatchObject({
      labels: { from: "template" },
      annotations: { "cronjob.kubernetes.io/instantiate": "manual" },
      ownerReferences: [{ kind: "CronJob", uid: created.metadata.uid, controller: true, blockOwnerDeletion: true }],
    });
    // Its Jobs are never recreated, and removing one does not make its change new again.
    expect(await updateWorkload(client, Job, job.metadata, setImage("two"), { rerunFinished: true })).toBe(false);
    for (const { metadata } of await jobs()) await client.delete(Job, metadata);
    expect([await reload("B"), await jobs()]).toEqual([false, []]);
  });

  test("a repeated updateWorkload starts one Job", async () => {
    const { client, jobs } = await withCronJob();
    const update = () =>
      updateWorkload(client, CronJob, a, (draft) => setImage("two")(draft.spec.jobTemplate), { backoff });
    expect([await update(), await update(), (await jobs()).map((job) => containerOf(job).image)]).toEqual([
      true,
      false,
      ["two"],
    ]);
  });

  test.each([1, 2].flatMap((nth) => FAULTS.map((fault) => [fault, nth])))(
    "gets one Job despite %s at write %i",
    async (fault, nth) => {
      const { endpoint, reload, jobs } = await withCronJob();
      const victim = faulty(endpoint, fault, nth);
      await Promise.race([reload("A", victim.client).catch(() => undefined), victim.crashed]);
      await reload("A");
      expect([victim.struck(), (await jobs()).length]).toEqual([true, 1]);
    },
  );

  test.each(["Forbid", "Replace"])(
    "under %s, gets one Job at a time, which its schedule knows of",
    async (concurrencyPolicy) => {
      const { client, reload, jobs } = await withCronJob({ concurrencyPolicy });
      const values = ["A", "B", "C"];
      const outcomes = await Promise.all(values.map((value) => reload(value)));
      const [job, ...others] = await jobs();
      const active = async () => (await client.get(CronJob, a)).status.active?.map(({ uid }) => uid);
      expect([outcomes.filter(Boolean), others, await active()]).toEqual([[true], [], [job.metadata.uid]]);

      await client.delete(Job, job.metadata);
      await expect.poll(active).toBeUndefined();
      expect([await reload(values[outcomes.indexOf(false)]), (await jobs()).length]).toEqual([true, 1]);
    },
  );

  test.each([
    ["another kind", Widget],
    ["its own kind", CronJob],
  ])(
    "under Forbid, a change that had to wait is made when the Job ends, in a controller of %s",
    async (_name, kind) => {
      const { client, endpoint, reload, jobs } = await withCronJob({ concurrencyPolicy: "Forbid" });
      await reload("A");
      const [first] = await jobs();
      await client.create(Widget, { metadata: a });
      const outcomes = [];
      const reconcile = async (_, ctx) =>
        void outcomes.push(await ctx.reloadWorkload(CronJob, "a", { source: source("B") }));
      await operate(endpoint, kind, { workloads: [CronJob], reconcile });
      await expect.poll(() => outcomes).toContain(false);
      expect(await jobs()).toHaveLength(1);
      await client.delete(Job, first.metadata);
      await expect.poll(() => outcomes).toContain(true);
    },
  );

  // The writes: create the Job, enter it in the status, record the change.
  test.each([1, 2, 3].flatMap((nth) => FAULTS.map((fault) => [fault, nth])))(
    "under Forbid, gets one Job despite %s at write %i and a second change",
    async (fault, nth) => {
      const { client, endpoint, reload, jobs } = await withCronJob({ concurrencyPolicy: "Forbid" });
      const victim = faulty(endpoint, fault, nth);
      await Promise.race([reload("A", victim.client).catch(() => undefined), victim.crashed]);
      await reload("B");
      const { status } = await client.get(CronJob, a);
      expect([victim.struck(), (await jobs()).length, status.active.length]).toEqual([true, 1, 1]);
    },
  );

  test("gets none while it is suspended", async () => {
    const { reload, jobs } = await withCronJob({ suspend: true });
    expect([await reload("A"), await jobs()]).toEqual([false, []]);
  });
});

sandboxTest("through ctx, a kind of the user's own gets the RBAC of its declared strategy", async (sandbox) => {
  const { metadata } = await sandbox.client.create(Rollout, {
    metadata: a,
    spec: { template: jobSpec("one").template },
  });
  const reconcile = async (_, ctx) => void (await ctx.updateWorkload(Rollout, "a", setImage("two")));
  await (await runWidgets(sandbox, { workloads: [{ of: Rollout, update: "recreate" }], reconcile })).create();
  await sandbox.settle();
  const after = await sandbox.client.get(Rollout, a);
  expect([containerOf(after).image, after.metadata.uid === metadata.uid, sandbox.logs]).toEqual(["two", false, []]);
});

sandboxTest("through ctx, a CronJob that forbids concurrent Jobs gets the RBAC for that", async (sandbox) => {
  const spec = { schedule: "0 0 31 2 *", concurrencyPolicy: "Forbid", jobTemplate: { spec: jobSpec("one") } };
  await sandbox.client.create(CronJob, { metadata: a, spec });
  const change = (draft) => setImage("two")(draft.spec.jobTemplate);
  const reconcile = async (_, ctx) => void (await ctx.updateWorkload(CronJob, "a", change));
  await (await runWidgets(sandbox, { workloads: [CronJob], reconcile })).create();
  await sandbox.settle();
  const { items } = await sandbox.client.list(Job, { namespace: sandbox.namespace });
  expect([items.length, sandbox.logs]).toEqual([1, []]);
});
