// The marker tells how a resource was deleted, also to an operator that did not see it.
import { ClusterRole, ControllerRevision } from "kubewright/kinds";
import { withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { runBundles } from "../support/bundles.js";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { merge } from "../support/operators.js";
import { sandboxTest } from "../support/sandbox.js";

const a = { name: "a" };
const options = { timeoutMs: 20_000 };
const markersIn = async (client, namespace) => (await client.list(ControllerRevision, { namespace })).items;

async function withClusterRole(sandbox) {
  const { client, namespace } = sandbox;
  const bundles = await runBundles(sandbox);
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

test("no marker holds the namespace of a sandbox that has closed", async () => {
  const { client } = await freshNamespace();
  const { marker } = await withSandbox(withClusterRole, options);
  await expect.poll(() => markersIn(client, marker.namespace)).toEqual([]);
});
