// Replacing a StatefulSet or a Job. test/laws disturbs the same steps at random.
import { ConfigMap, ControllerRevision, Job, PersistentVolumeClaim, Pod, StatefulSet } from "kubewright/kinds";
import { defineAdmission } from "kubewright/webhooks";
import { expect } from "vitest";
import { Widget } from "../support/kinds.js";
import { merge, recordsIn } from "../support/operators.js";
import { deploymentSpec, jobSpec, runWidgets, sandboxTest } from "../support/sandbox.js";

const a = { name: "a" };
const readyCondition = "Ready";
const claim = (name, size) => ({
  metadata: { name },
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: `${size}Gi` } } },
});
const deletingClaims = { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" } };
const claimRights = { apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: ["patch", "delete"] };

/** A Widget whose size and names give the claims of a StatefulSet with two pods. The text "none" prunes it. */
async function withSet(sandbox, more = {}, rbac = []) {
  const { client, namespace } = sandbox;
  const widgets = await runWidgets(sandbox, {
    owns: [StatefulSet],
    rbac,
    readyCondition,
    async reconcile({ spec }, ctx) {
      if (spec.text === "throw") throw new Error("the user's code fails");
      const volumeClaimTemplates = spec.names.map((name) => claim(name, spec.size));
      const body = { spec: { ...deploymentSpec(), volumeClaimTemplates, ...more } };
      if (spec.text === "mounted") {
        body.spec.template.spec.containers[0].volumeMounts = [{ name: "data", mountPath: "/d" }];
      }
      if (spec.text !== "none") await ctx.apply(StatefulSet, body, { recreate: "orphan", once: ["spec.replicas"] });
      await ctx.prune();
    },
  });
  await widgets.create("a", { names: ["data"] });
  await sandbox.settle();
  await client.scale(StatefulSet, a, 2);
  await sandbox.settle();
  const all = async (kind) => (await client.list(kind, { namespace })).items;
  return {
    ...widgets,
    all,
    uids: async (kind) => (await all(kind)).map(({ metadata }) => metadata.uid),
    /** Changes the size, and resolves while a finalizer holds the old StatefulSet. The result lets that go. */
    async beginReplacing() {
      await merge(client, StatefulSet, "a", { metadata: { finalizers: ["example.com/slow"] } });
      await widgets.edit({ size: 2 });
      await sandbox.waitFor(async () => {
        const { deletionTimestamp, finalizers } = (await client.get(StatefulSet, a)).metadata;
        return deletionTimestamp && finalizers.length === 1;
      });
      return () => merge(client, StatefulSet, "a", { metadata: { finalizers: null } });
    },
  };
}

sandboxTest(
  "a resource that is deleted mid-way, with no operator, takes the pods and claims with it",
  async (sandbox) => {
    const set = await withSet(sandbox, deletingClaims, [claimRights]);
    const letGo = await set.beginReplacing();
    await set.stop();
    await sandbox.client.delete(Widget, a);
    await letGo();
    for (const kind of [Pod, ControllerRevision, PersistentVolumeClaim]) {
      await expect.poll(() => set.all(kind)).toEqual([]);
    }
    await sandbox.run(set.controller);
    await expect.poll(() => recordsIn(sandbox.client, sandbox.recordsNamespace)).toEqual([]);
  },
);

sandboxTest("the successor is made though the code now throws, with a scale that came mid-way", async (sandbox) => {
  const { client } = sandbox;
  const set = await withSet(sandbox);
  const pods = await set.uids(Pod);
  const letGo = await set.beginReplacing();
  await set.edit({ text: "throw" });
  await expect.poll(set.ready).toMatchObject({ reason: "ReconcileFailed" });
  await client.scale(StatefulSet, a, 3);
  await expect
    .poll(async () => JSON.stringify(await recordsIn(client, sandbox.recordsNamespace)))
    .toContain('"replicas":3');
  await letGo();
  await expect.poll(() => recordsIn(client, sandbox.recordsNamespace)).toEqual([]);
  expect((await client.get(StatefulSet, a)).spec).toMatchObject({
    replicas: 3,
    volumeClaimTemplates: [claim("data", 2)],
  });
  expect(await set.uids(Pod)).toEqual(expect.arrayContaining(pods));
  for (const { metadata } of await set.all(Pod)) {
    expect(metadata.ownerReferences).toMatchObject([{ kind: "StatefulSet" }]);
  }
});

sandboxTest("a replacement that lacks a right names it, and is dropped when the spec goes back", async (sandbox) => {
  const set = await withSet(sandbox, deletingClaims);
  const before = await set.uids(StatefulSet);
  await set.edit({ size: 2 });
  await expect
    .poll(set.ready)
    .toMatchObject({ message: expect.stringMatching(/add to rbac: .*persistentvolumeclaims/) });
  await set.edit({ size: 1 });
  await expect.poll(set.ready).toMatchObject({ status: "True", observedGeneration: 3 });
  expect([await set.uids(StatefulSet), await recordsIn(sandbox.client, sandbox.recordsNamespace)]).toEqual([
    before,
    [],
  ]);
});

sandboxTest("a StatefulSet that is pruned mid-way takes its pods with it", async (sandbox) => {
  const set = await withSet(sandbox);
  const letGo = await set.beginReplacing();
  await set.edit({ text: "none" });
  await letGo();
  for (const kind of [Pod, StatefulSet]) await expect.poll(() => set.all(kind)).toEqual([]);
  await expect.poll(() => recordsIn(sandbox.client, sandbox.recordsNamespace)).toEqual([]);
});

sandboxTest("with its record lost, the successor still keeps every pod", async (sandbox) => {
  const { client } = sandbox;
  const set = await withSet(sandbox);
  const pods = await set.uids(Pod);
  const letGo = await set.beginReplacing();
  await set.stop();
  await letGo();
  await client.deleteAll(ConfigMap, { namespace: sandbox.recordsNamespace });
  await sandbox.run(set.controller);
  await sandbox.settle();
  expect((await client.get(StatefulSet, a)).spec.replicas).toBe(2);
  expect(await set.uids(Pod)).toEqual(pods);
  await expect
    .poll(async () => (await set.all(Pod)).map(({ metadata }) => metadata.ownerReferences.length))
    .toEqual([1, 1]);
});

sandboxTest("a change that would wedge the rollout is refused by name, and deletes nothing", async (sandbox) => {
  const { client } = sandbox;
  const set = await withSet(sandbox);
  const before = await set.uids(StatefulSet);
  await set.edit({ names: [], text: "mounted" });
  await sandbox.settle();
  expect((await set.ready()).message).toMatch(/"data"/);
  await set.edit({ names: ["data", "wal"], text: null });
  await sandbox.settle();
  expect((await set.ready()).message).toMatch(/gains "wal", and the running pod a-0 .*scale it to 0/);
  expect(await set.uids(StatefulSet)).toEqual(before);

  await client.scale(StatefulSet, a, 0);
  await expect.poll(set.ready).toMatchObject({ status: "True" });
  expect((await client.get(StatefulSet, a)).spec.volumeClaimTemplates).toHaveLength(2);
});

sandboxTest("a resource is not ready until its claims are as large as their template", async (sandbox) => {
  const { client } = sandbox;
  const set = await withSet(sandbox);
  await set.edit({ size: 2 });
  await sandbox.settle();
  expect(await set.ready()).toMatchObject({
    reason: "ClaimTooSmall",
    message: expect.stringMatching(/data-a-0 asks for 1Gi, and its template for 2Gi/),
  });
  // Only a bound claim can grow, so the pods get new ones.
  for (const kind of [PersistentVolumeClaim, Pod]) await client.deleteAll(kind, { labelSelector: "app=a" });
  await expect.poll(set.ready, { timeout: 90_000 }).toMatchObject({ status: "True" });
});

sandboxTest("what admission added to a Job is no change of ours, and what others own moves on", async (sandbox) => {
  const { client } = sandbox;
  const mutate = ({ spec }, ctx) => {
    const { tolerations } = spec.template.spec;
    if (!ctx.old && tolerations.length === 1) tolerations.push({ key: "spot", operator: "Exists" });
  };
  await sandbox.serve(defineAdmission(Job, { mutate }));
  const widgets = await runWidgets(sandbox, {
    owns: [Job],
    readyCondition,
    async reconcile({ spec }, ctx) {
      const body = { metadata: { labels: { size: `${spec.size}` } }, spec: jobSpec(spec.text) };
      body.spec.template.spec.tolerations = [{ key: "batch", operator: "Exists" }];
      await ctx.apply(Job, body, { recreate: true });
    },
  });
  const jobAfter = async (change) => {
    await change;
    await sandbox.settle();
    expect(await widgets.ready()).toMatchObject({ status: "True" });
    return client.get(Job, a);
  };
  const { uid } = (await jobAfter(widgets.create("a", { text: "one" }))).metadata;
  await widgets.stop();
  expect((await jobAfter(sandbox.run(widgets.controller))).metadata.uid).toBe(uid);
  expect((await jobAfter(widgets.edit({ size: 2 }))).metadata).toMatchObject({ uid, labels: { size: "2" } });

  await merge(client, Job, "a", { metadata: { annotations: { team: "blue" } } });
  const successor = await jobAfter(widgets.edit({ text: "two" }));
  expect(successor.metadata).toMatchObject({ uid: expect.not.stringMatching(uid), annotations: { team: "blue" } });
  expect((await jobAfter(widgets.edit({ size: 3 }))).metadata.annotations.team).toBe("blue");
});

sandboxTest(
  "another serviceName is refused unless the pods are replaced too, as they keep their DNS name",
  async (sandbox) => {
    const more = { serviceName: "old" };
    const set = await withSet(sandbox, more);
    const subdomains = async () => (await set.all(Pod)).map(({ spec }) => spec.subdomain);
    more.serviceName = "new";
    await set.edit({ text: "renamed" });
    await sandbox.settle();
    expect([await subdomains(), await set.ready()]).toMatchObject([
      ["old", "old"],
      { status: "False", message: expect.stringMatching(/spec.serviceName/) },
    ]);
    await set.edit({ text: "mounted" });
    await expect.poll(subdomains).toEqual(["new", "new"]);
  },
);
