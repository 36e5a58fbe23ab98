import { findCondition } from "kubewright";
import { ClusterRole, ConfigMap, CustomResourceDefinition, Deployment, Job, Namespace } from "kubewright/kinds";
import { expect } from "vitest";
import { bundleSpec, configMap, namespaceNamed, runBundles, toyKind } from "../support/bundles.js";
import { Widget } from "../support/kinds.js";
import { eventsIn, merge, recordsIn } from "../support/operators.js";
import { deploymentSpec, jobSpec, sandboxTest, summary } from "../support/sandbox.js";

const a = { name: "a" };
const options = { timeoutMs: 40_000 };
const deployment = (namespace) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "app", namespace },
  spec: deploymentSpec("app"),
});
const clusterRole = (name) => ({ apiVersion: ClusterRole.apiVersion, kind: "ClusterRole", metadata: { name } });
const watchedKinds = (bundles) => bundles.inspect().watches.map(({ spec }) => spec.kind.kind);
const isGoing = async (client, kind, ref) => {
  const object = await client.get(kind, ref);
  return !object || object.metadata.deletionTimestamp !== undefined;
};

sandboxTest(
  "a CRD, its instance, a Namespace and a Deployment become ready, are repaired and are pruned",
  async (sandbox) => {
    const { client } = sandbox;
    const [toy, far] = [toyKind(sandbox), `${sandbox.namespace}-far`];
    const [toyRef, appRef] = [
      { name: "toy", namespace: far },
      { name: "app", namespace: far },
    ];
    const bundles = await runBundles(sandbox);
    await bundles.make([toy.instance("toy", far), deployment(far), namespaceNamed(far), toy.crd]);
    expect(await bundles.ready()).toMatchObject({ status: "True" });

    await client.patch(toy.Kind, toyRef, { type: "merge", body: { spec: { size: 9 } } });
    await client.delete(Deployment, appRef);
    await sandbox.waitFor(async () => (await client.get(toy.Kind, toyRef)).spec.size === 1);
    await sandbox.waitFor(() => client.get(Deployment, appRef));
    await client.delete(CustomResourceDefinition, toy.crd.metadata);
    await sandbox.waitFor(async () => (await client.get(toy.Kind, toyRef))?.metadata.generation === 1);
    await sandbox.settle();

    await bundles.change([]);
    expect([await client.get(toy.Kind, toyRef), await client.get(Deployment, appRef)]).toEqual([undefined, undefined]);
    expect(await isGoing(client, Namespace, { name: far })).toBe(false);
    expect(await isGoing(client, CustomResourceDefinition, toy.crd.metadata)).toBe(false);
    expect(watchedKinds(bundles)).toEqual(["Widget"]);

    await bundles.change([], { prune: { namespaces: true, customResourceDefinitions: true } });
    expect(await isGoing(client, Namespace, { name: far })).toBe(true);
    expect(await isGoing(client, CustomResourceDefinition, toy.crd.metadata)).toBe(true);
  },
  options,
);

sandboxTest(
  "a restart writes nothing, and kinds that were dropped meanwhile are pruned",
  async (sandbox) => {
    const { client, namespace } = sandbox;
    const toy = toyKind(sandbox);
    const objects = [toy.crd, toy.instance("toy"), configMap("c"), clusterRole(namespace)];
    const first = await runBundles(sandbox);
    await first.make(objects);
    await first.stop();
    sandbox.writes.length = 0;
    const second = await runBundles(sandbox);
    await sandbox.settle();
    expect(summary(sandbox.writes)).toEqual([]);

    await second.stop();
    await second.edit(bundleSpec([deployment()]));
    await runBundles(sandbox);
    await sandbox.settle();
    expect(summary(sandbox.writes).filter((it) => it.startsWith("delete"))).toEqual([
      "delete toys toy",
      "delete configmaps c",
      `delete clusterroles ${namespace}`,
    ]);
    expect(await client.get(Deployment, { name: "app" })).toBeDefined();
  },
  options,
);

sandboxTest(
  "an object that changes its version is the same child",
  async (sandbox) => {
    const toy = toyKind(sandbox, "Toy", ["v1", "v2"]);
    const bundles = await runBundles(sandbox);
    await bundles.make([toy.crd, toy.instance("toy")]);
    const { uid } = (await sandbox.client.get(toy.Kind, { name: "toy" })).metadata;
    await bundles.change([toy.crd, { ...toy.instance("toy"), apiVersion: toy.Kind.apiVersion.replace(/1$/, "2") }]);
    expect((await sandbox.client.get(toy.Kind, { name: "toy" })).metadata.uid).toBe(uid);
    expect(await bundles.ready()).toMatchObject({ status: "True" });
  },
  options,
);

sandboxTest(
  "a bad item is named, and nothing is applied or pruned",
  async (sandbox) => {
    const bundles = await runBundles(sandbox);
    await bundles.make([configMap("kept")]);
    const role = clusterRole(sandbox.namespace);
    const cases = [
      [[{ apiVersion: "v1", metadata: a }], "objects[1] has no valid kind"],
      [[{ apiVersion: "v1", kind: "Secret" }], "objects[1] (Secret) has no valid metadata.name"],
      [[configMap("new", sandbox.namespace)], `objects[0] and objects[1] are both ConfigMap ${sandbox.namespace}/new`],
      [[role, { ...role, metadata: { ...role.metadata, namespace: "x" } }], "objects[1] and objects[2] are both"],
      [[{ apiVersion: "v1", kind: "Binding", metadata: a }], "objects[1] (Binding a) is of a kind that has no verb"],
    ];
    for (const [items, message] of cases) {
      sandbox.writes.length = 0;
      await bundles.change([configMap("new"), ...items]);
      expect(await bundles.ready()).toMatchObject({
        reason: "InvalidObjects",
        message: expect.stringContaining(message),
      });
      expect(findCondition(await bundles.get(), "Stalled")).toMatchObject({ status: "True", reason: "InvalidObjects" });
      expect(summary(sandbox.writes)).toEqual(["patch widgets/status a"]);
    }
    await bundles.change([configMap("kept")]);
    expect((await bundles.get()).status.conditions.map(({ type }) => type)).toEqual(["Ready"]);
  },
  options,
);

sandboxTest(
  "a kind that is not served holds up only its own object and the prune, until it comes",
  async (sandbox) => {
    const toy = toyKind(sandbox);
    const bundles = await runBundles(sandbox);
    await bundles.make([configMap("old")]);
    await bundles.change([toy.instance("toy"), configMap("new")]);
    await bundles.make([configMap("b")], {}, "b");
    expect(await bundles.ready()).toMatchObject({ status: "False", reason: "KindMissing" });
    expect(await bundles.ready("b")).toMatchObject({ status: "True" });
    expect(await sandbox.client.get(ConfigMap, { name: "new" })).toBeDefined();
    expect(await sandbox.client.get(ConfigMap, { name: "old" })).toBeDefined();
    await sandbox.client.create(CustomResourceDefinition, toy.crd);
    await bundles.readyWith("Reconciled");
    expect(await sandbox.client.get(ConfigMap, { name: "old" })).toBeUndefined();
  },
  options,
);

sandboxTest(
  "what only has a child's marks is neither changed nor deleted",
  async (sandbox) => {
    const { client, namespace } = sandbox;
    const bundles = await runBundles(sandbox);
    await bundles.make([clusterRole(namespace)]);
    const { labels, annotations } = (await client.get(ClusterRole, { name: namespace })).metadata;
    const copy = await client.create(ClusterRole, { metadata: { name: `${namespace}-copy`, labels, annotations } });
    await bundles.change([clusterRole(namespace), clusterRole(`${namespace}-copy`)]);
    expect((await bundles.ready()).message).toMatch(/exists and is not controlled by this Widget/);
    await bundles.make([clusterRole(namespace)], { rights: { asOperator: true, adopt: true } }, "b");
    expect((await bundles.ready("b")).message).toContain(`belongs to "widget Widget ${namespace}/a"`);

    await client.delete(Widget, { name: "b" });
    await bundles.gone("b");
    expect(await client.get(ClusterRole, { name: namespace })).toBeDefined();
    await client.delete(Widget, a);
    await bundles.gone();
    expect(await client.get(ClusterRole, { name: namespace })).toBeUndefined();
    expect(await client.get(ClusterRole, copy.metadata)).toEqual(copy);
  },
  options,
);

sandboxTest(
  "a deleted resource takes a Namespace or a CRD with it only if nothing else would go",
  async (sandbox) => {
    const { client, namespace } = sandbox;
    const [used, unused] = [toyKind(sandbox, "Used"), toyKind(sandbox, "Unused")];
    const [full, empty] = [`${namespace}-full`, `${namespace}-empty`];
    const bundles = await runBundles(sandbox);
    const ours = [deployment(empty), unused.instance("ours", empty), used.instance("ours", full)];
    await bundles.make([used.crd, unused.crd, namespaceNamed(full), namespaceNamed(empty), ...ours]);
    const theirs = await client.create(used.Kind, used.instance("theirs", full));
    await client.delete(Widget, a);
    await bundles.gone();
    expect(await client.get(used.Kind, theirs.metadata)).toEqual(theirs);
    expect(await client.get(used.Kind, { name: "ours", namespace: full })).toBeUndefined();
    expect(await client.get(Namespace, { name: empty })).toBeUndefined();
    expect(await client.get(CustomResourceDefinition, unused.crd.metadata)).toBeUndefined();
    await sandbox.waitFor(async () => (await eventsIn(client)).some((it) => it.includes(`Namespace ${full} was not`)));
  },
  options,
);

sandboxTest(
  "a custom resource has gone before its operator's Deployment is deleted",
  async (sandbox) => {
    const { client } = sandbox;
    const toy = toyKind(sandbox);
    const bundles = await runBundles(sandbox);
    await bundles.make([toy.crd, deployment(), toy.instance("toy")]);
    await merge(client, toy.Kind, "toy", { metadata: { finalizers: ["example.com/hold"] } });
    await client.delete(Widget, a);
    expect((await bundles.readyWith("ChildTerminating")).message).toMatch(/^Toy .*toy is being deleted/);
    expect(await isGoing(client, Deployment, { name: "app" })).toBe(false);
    await merge(client, toy.Kind, "toy", { metadata: { finalizers: null } });
    await bundles.gone();
  },
  options,
);

sandboxTest(
  "an orphaning delete that no operator saw spares the children, and the next resource takes them back",
  async (sandbox) => {
    const { client, namespace } = sandbox;
    const objects = [clusterRole(namespace), configMap("c")];
    const uids = async () => [
      (await client.get(ClusterRole, { name: namespace })).metadata.uid,
      (await client.get(ConfigMap, { name: "c" })).metadata.uid,
    ];
    const first = await runBundles(sandbox);
    await first.make(objects);
    const before = await uids();
    await first.stop();
    await client.delete(Widget, a, { propagationPolicy: "Orphan" });
    await sandbox.waitFor(async () => !(await first.get()).metadata.finalizers.includes("orphan"));
    const second = await runBundles(sandbox);
    await second.gone();
    await second.make(objects);
    expect(await second.ready()).toMatchObject({ status: "True" });
    expect(await uids()).toEqual(before);
  },
  options,
);

sandboxTest(
  "a resource whose record is lost waits for a person",
  async (sandbox) => {
    const { client, namespace, recordsNamespace } = sandbox;
    const first = await runBundles(sandbox);
    await first.make([clusterRole(namespace)]);
    await first.stop();
    await client.deleteAll(ConfigMap, { namespace: recordsNamespace, labelSelector: "kubewright.dev/record" });
    await client.delete(Widget, a);
    const second = await runBundles(sandbox);
    expect((await second.readyWith("RecordLost")).message).toContain("kubewright.dev/abandon=true");
    await merge(client, Widget, "a", { metadata: { annotations: { "kubewright.dev/abandon": "true" } } });
    await second.gone();
    expect(await client.get(ClusterRole, { name: namespace })).toBeDefined();
  },
  options,
);

sandboxTest(
  "a Job in another namespace that its TTL has removed runs again only when it changes",
  async (sandbox) => {
    const far = `${sandbox.namespace}-far`;
    const job = (image) => ({
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: { name: "job", namespace: far },
      spec: { ...jobSpec(image), ttlSecondsAfterFinished: 0 },
    });
    const creates = () => summary(sandbox.writes).filter((it) => it === "apply jobs job").length;
    const removed = () => sandbox.waitFor(async () => !(await sandbox.client.get(Job, job().metadata)));
    const first = await runBundles(sandbox);
    await first.make([namespaceNamed(far), job("one")]);
    await removed();
    await first.stop();
    const second = await runBundles(sandbox);
    await sandbox.settle();
    expect([creates(), (await second.ready()).status]).toEqual([1, "True"]);
    await second.change([namespaceNamed(far), job("two")]);
    await removed();
    expect(creates()).toBe(2);
    await second.change([namespaceNamed(far)]);
    const [{ inventory }] = await recordsIn(sandbox.client, sandbox.recordsNamespace);
    expect(Object.keys(inventory.clusters.home.children)).toEqual([`/Namespace//${far}`]);
  },
  options,
);

sandboxTest(
  "code that catches a failed applyAll is not ready, and cannot prune",
  async (sandbox) => {
    const bundles = await runBundles(sandbox, {
      owns: [ConfigMap],
      async reconcile({ spec }, ctx) {
        await ctx.apply(ConfigMap, { metadata: { name: "declared" } });
        await ctx.applyAll(JSON.parse(spec.text).objects, { asOperator: true }).catch(() => undefined);
        await ctx.prune().catch(() => undefined);
      },
    });
    await bundles.make([configMap("listed")]);
    await bundles.change([{}]);
    expect(await bundles.ready()).toMatchObject({ status: "False" });
    expect(summary(sandbox.writes).filter((it) => it.startsWith("delete"))).toEqual([]);
  },
  options,
);
