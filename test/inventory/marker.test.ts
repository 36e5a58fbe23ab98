// The marker tells how a resource was deleted, also to an operator that did not see it.
import { TerminalError } from "kubewright";
import { ClusterRole, ConfigMap, ControllerRevision } from "kubewright/kinds";
import { withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { findRemaining } from "../../runtime/operator/uninstall/remaining.js";
import { runBundles } from "../support/bundles.js";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { merge } from "../support/operators.js";
import { runWidgets, sandboxTest } from "../support/sandbox.js";

const a = { name: "a" };
const options = { timeoutMs: 20_000 };
const markersIn = async (client, namespace) => (await client.list(ControllerRevision, { namespace })).items;

async function withClusterRole(sandbox, more) {
  const { client, namespace } = sandbox;
  const bundles = await runBundles(sandbox, more);
  await bundles.make([{ apiVersion: ClusterRole.apiVersion, kind: "ClusterRole", metadata: { name: namespace } }]);
  const [{ metadata: marker }] = await markersIn(client, namespace);
  return {
    bundles,
    marker,
    hasChild: async () => (await client.get(ClusterRole, { name: namespace })) !== undefined,
    markerGone: () => sandbox.waitFor(async () => !(await client.get(ControllerRevision, marker))),
    /** Gives the next operator, which starts once the garbage collector has done its part. */
    async deleteUnseen(propagationPolicy) {
      await bundles.stop();
      await client.delete(Widget, a, { propagationPolicy });
      await sandbox.waitFor(async () => (await bundles.get()).metadata.finalizers.length === 1);
      return runBundles(sandbox);
    },
  };
}

for (const [policy, isHandDeleted, staysThere] of [
  ["Orphan", true, true],
  ["Background", true, false],
  ["Foreground", false, false],
]) {
  sandboxTest(
    `an unseen ${policy} delete ${staysThere ? "spares" : "deletes"} the child, though the marker was deleted`,
    async (sandbox) => {
      const it = await withClusterRole(sandbox);
      if (isHandDeleted) await sandbox.client.delete(ControllerRevision, it.marker);
      await (await it.deleteUnseen(policy)).gone();
      expect(await it.hasChild()).toBe(staysThere);
      await it.markerGone();
    },
    options,
  );
}

sandboxTest(
  "with its marker removed by force, a resource deletes nothing, and waits for a person",
  async (sandbox) => {
    const { client, namespace } = sandbox;
    const it = await withClusterRole(sandbox);
    await merge(client, ControllerRevision, it.marker.name, { metadata: { finalizers: null } });
    await client.delete(ControllerRevision, it.marker);
    const next = await it.deleteUnseen("Orphan");
    expect((await next.readyWith("MarkerLost")).message).toMatch(/ClusterRole.*by hand.*abandon=true/);
    expect(await it.hasChild()).toBe(true);
    await client.delete(ClusterRole, { name: namespace });
    await next.gone();
  },
  options,
);

sandboxTest(
  "a marker is not held once no child needs it, or its resource has gone",
  async (sandbox) => {
    const { client } = sandbox;
    const it = await withClusterRole(sandbox);
    const { spec } = await it.bundles.get();
    const finalizers = async () => (await client.get(ControllerRevision, it.marker)).metadata.finalizers;
    await it.bundles.change([]);
    expect(await finalizers()).toBeUndefined();
    await it.bundles.edit(spec);
    await sandbox.settle();
    expect(await finalizers()).toEqual(["kubewright.dev/marker"]);
    await it.bundles.stop();
    await merge(client, Widget, "a", { metadata: { finalizers: null } });
    await client.delete(Widget, a);
    await runBundles(sandbox);
    await it.markerGone();
  },
  options,
);

sandboxTest(
  "a release that retires the finalizer of its children releases the marker",
  async (sandbox) => {
    const it = await withClusterRole(sandbox);
    await it.bundles.stop();
    await runWidgets(sandbox, { retiredFinalizers: (await it.bundles.get()).metadata.finalizers });
    await sandbox.client.delete(Widget, a);
    await it.markerGone();
  },
  options,
);

sandboxTest(
  "a renamed controller with a finalizer of its own releases the marker of its old name",
  async (sandbox) => {
    const own = { finalizer: "example.com/own", finalize: () => undefined };
    const it = await withClusterRole(sandbox, own);
    await it.bundles.stop();
    const retiredFinalizers = [`children.kubewright.dev/${it.bundles.controller.name}`];
    await runWidgets(sandbox, { ...own, name: "renamed", retiredFinalizers });
    await sandbox.client.delete(Widget, a);
    await it.markerGone();
  },
  options,
);

sandboxTest(
  "a release that keeps its own finalizer, and may no longer release the marker, names it and waits",
  async (sandbox) => {
    const { client } = sandbox;
    const own = { finalizer: "example.com/own", finalize: () => undefined, readyCondition: "Ready" };
    const it = await withClusterRole(sandbox, own);
    await it.bundles.stop();
    await runWidgets(sandbox, own);
    const annotate = (key, value) => merge(client, Widget, "a", { metadata: { annotations: { [key]: value } } });
    await annotate("kubewright.dev/abandon", "true");
    await client.delete(Widget, a);
    const { message } = await it.bundles.readyWith("MarkerHeld");
    expect(message).toContain(`kubectl patch controllerrevision -n ${sandbox.namespace} ${it.marker.name}`);
    await annotate(...message.match(/(kubewright\.dev\/forget)=(\w+)/).slice(1));
    await it.bundles.gone();
  },
  options,
);

sandboxTest(
  "a marker goes with a resource that is removed by force after its record was lost",
  async (sandbox) => {
    const { client, recordsNamespace } = sandbox;
    const finalize = () => Promise.reject(new TerminalError("stuck"));
    const it = await withClusterRole(sandbox, { finalizer: "example.com/own", finalize });
    await client.delete(Widget, a);
    await sandbox.waitFor(async () => (await it.bundles.ready()).message.includes("stuck"));
    await client.deleteAll(ConfigMap, { namespace: recordsNamespace, labelSelector: "kubewright.dev/record" });
    await merge(client, Widget, "a", { metadata: { finalizers: null } });
    await it.markerGone();
  },
  options,
);

sandboxTest(
  "an uninstall is refused while a marker is held",
  async (sandbox) => {
    const { client, namespace, recordsNamespace } = sandbox;
    const it = await withClusterRole(sandbox);
    const { finalizers } = (await it.bundles.get()).metadata;
    await it.bundles.stop();
    await merge(client, Widget, "a", { metadata: { finalizers: null } });
    await client.delete(Widget, a);
    await client.deleteAll(ConfigMap, { namespace: recordsNamespace, labelSelector: "kubewright.dev/record" });
    const controllers = [{ name: it.bundles.controller.name, kind: Widget, finalizers, keepsRecords: true }];
    const plan = { namespace: recordsNamespace, watched: [namespace], controllers, converted: [] };
    expect(await findRemaining(client, plan)).toMatchObject([{ names: [expect.stringContaining(it.marker.name)] }]);
    await merge(client, ControllerRevision, it.marker.name, { metadata: { finalizers: null } });
    expect(await findRemaining(client, plan)).toEqual([]);
  },
  options,
);

test("no marker holds the namespace of a sandbox that has closed", async () => {
  const { client } = await freshNamespace();
  const { marker } = await withSandbox(withClusterRole, options);
  await expect.poll(() => markersIn(client, marker.namespace)).toEqual([]);
});
