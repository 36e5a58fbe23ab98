import { ConfigMap, CustomResourceDefinition } from "kubewright/kinds";
import { startTestCluster, withSandbox } from "kubewright/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { installCrds } from "../../tooling/control-plane/install-crds.js";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { operate } from "../support/operators.js";
import { runWidgets } from "../support/sandbox.js";

// A CRD that goes would disturb the garbage collector of a shared cluster.
let cluster;
beforeAll(async () => {
  cluster = await startTestCluster({ crds: ["test/fixtures/kinds/crds.yaml"] });
});
afterAll(() => cluster.stop());

const Monitor = { apiVersion: "optional.example.com/v1", kind: "Monitor", plural: "monitors", scope: "Namespaced" };
const crd = new CustomResourceDefinition({
  metadata: { name: "monitors.optional.example.com" },
  spec: {
    group: "optional.example.com",
    scope: "Namespaced",
    names: { kind: "Monitor", plural: "monitors" },
    versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
  },
});

test("an optional kind is followed as it comes and goes, and the operator stays ready", () =>
  withSandbox(
    async (sandbox) => {
      const widgets = await runWidgets(sandbox, {
        owns: [ConfigMap, { of: Monitor, optional: true }],
        readyCondition: "Ready",
        async reconcile({ metadata }, ctx) {
          ctx.status.set({ note: `${ctx.has(Monitor)}`, other: `${(await ctx.list(Monitor)).length}` });
          if (metadata.name === "insists" || ctx.has(Monitor)) await ctx.apply(Monitor, {});
          await ctx.prune();
        },
      });
      const expectAbsent = async () => {
        await expect
          .poll(() => widgets.ready("insists"))
          .toMatchObject({ reason: "KindMissing", message: expect.stringContaining("Monitor") });
        await expect
          .poll(() => widgets.get("asks"))
          .toMatchObject({ status: { note: "false", other: "0", conditions: [{ status: "True" }] } });
        expect(sandbox.operators[0].operator.problems()).toEqual([]);
      };
      for (const name of ["asks", "insists"]) await widgets.create(name);
      await expectAbsent();
      expect(sandbox.logs).toEqual([]);

      await installCrds(cluster.client, [crd]);
      await sandbox.settle();
      expect((await widgets.get("asks")).status).toMatchObject({ note: "true", other: "2" });
      expect(await widgets.ready("insists")).toMatchObject({ status: "True" });

      await cluster.client.delete(CustomResourceDefinition, crd.metadata);
      await expectAbsent();
    },
    { cluster, timeoutMs: 60_000 },
  ));

test("a new leader catches up with a kind that is absent", async () => {
  const { client, endpoint } = await freshNamespace(cluster.controlPlane.endpoint);
  const definition = { reads: [{ of: { ...Monitor, plural: "nevers" }, optional: true }] };
  const leaderElection = { retryPeriodMs: 100 };
  await client.create(Widget, { metadata: { name: "a" } });
  const leader = await operate(endpoint, Widget, definition, { leaderElection });
  await expect.poll(() => leader.reports).toHaveLength(1);
  const standby = await operate(endpoint, Widget, definition, { leaderElection });
  await leader.operator.stop();
  await expect.poll(() => standby.reports).toHaveLength(1);
});
