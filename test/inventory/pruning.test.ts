import { ConfigMap, CustomResourceDefinition, HorizontalPodAutoscaler, Secret } from "kubewright/kinds";
import { expect } from "vitest";
import { bundleSpec, configMap, namespaceNamed, runBundles, toyKind } from "../support/bundles.js";
import { eventsIn, merge } from "../support/operators.js";
import { sandboxTest, summary } from "../support/sandbox.js";

const options = { timeoutMs: 20_000 };
const deletes = ({ writes }) => summary(writes).filter((it) => it.startsWith("delete"));

sandboxTest(
  "a Secret that moves from the list to generateSecret keeps its value",
  async (sandbox) => {
    const bundles = await runBundles(sandbox, {
      owns: [Secret],
      async reconcile({ spec }, ctx) {
        const { objects } = JSON.parse(spec.text);
        if (objects.length === 0) await ctx.generateSecret("login", "password", () => "new");
        await ctx.applyAll(objects, { asOperator: true });
        await ctx.prune();
      },
    });
    const metadata = { name: "login" };
    await bundles.make([{ apiVersion: "v1", kind: "Secret", metadata, stringData: { password: "old" } }]);
    await bundles.change([]);
    expect(atob((await sandbox.client.get(Secret, metadata)).data.password)).toBe("old");
  },
  options,
);

sandboxTest(
  "an apply that is refused before it begins stops the prune, though the code catches that",
  async (sandbox) => {
    const bundles = await runBundles(sandbox, {
      owns: [ConfigMap],
      async reconcile({ spec }, ctx) {
        const [name] = JSON.parse(spec.text).objects;
        try {
          await ctx.apply(ConfigMap, name && { metadata: { name } });
        } catch {
          // It goes on with its other children.
        }
        await ctx.prune();
      },
    });
    await bundles.make(["c"]);
    await bundles.edit(bundleSpec([]));
    await sandbox.waitFor(async () => (await bundles.ready()).observedGeneration === 2);
    expect(deletes(sandbox)).toEqual([]);
  },
  options,
);

sandboxTest(
  "a child stays listed while its CRD serves no version",
  async (sandbox) => {
    const { client } = sandbox;
    const toy = toyKind(sandbox);
    const serve = (served) =>
      merge(client, CustomResourceDefinition, toy.crd.metadata.name, {
        spec: { versions: [{ ...toy.crd.spec.versions[0], served }] },
      });
    await client.create(CustomResourceDefinition, toy.crd);
    const bundles = await runBundles(sandbox);
    await bundles.make([toy.instance("toy")]);
    await bundles.readyWith("Reconciled");
    await serve(false);
    await bundles.readyWith("KindMissing");
    await bundles.edit(bundleSpec([]));
    await sandbox.waitFor(async () => (await bundles.ready()).observedGeneration === 2);
    await serve(true);
    await sandbox.waitFor(() => deletes(sandbox).includes("delete toys toy"));
  },
  options,
);

sandboxTest(
  "a Namespace or a CRD is not pruned from under a child that is still wanted",
  async (sandbox) => {
    const toy = toyKind(sandbox);
    const far = `${sandbox.namespace}-far`;
    const wanted = [configMap("c", far), toy.instance("toy")];
    const bundles = await runBundles(sandbox);
    const prune = { namespaces: true, customResourceDefinitions: true };
    await bundles.make([namespaceNamed(far), toy.crd, ...wanted], { prune });
    await bundles.readyWith("Reconciled");
    await bundles.edit(bundleSpec(wanted, { prune }));
    await sandbox.waitFor(async () => (await bundles.ready()).observedGeneration === 2);
    expect(deletes(sandbox)).toEqual([]);
    await bundles.change([], { prune });
    await sandbox.waitFor(() => deletes(sandbox).length === 4);
  },
  options,
);

sandboxTest(
  "a declared child that moves to the list in another version is not pruned",
  async (sandbox) => {
    const bundles = await runBundles(sandbox, {
      owns: [HorizontalPodAutoscaler],
      async reconcile({ spec }, ctx) {
        const { objects, declared = [] } = JSON.parse(spec.text);
        for (const object of declared) await ctx.apply(HorizontalPodAutoscaler, object);
        await ctx.applyAll(objects, { asOperator: true });
        await ctx.prune();
      },
    });
    const spec = { maxReplicas: 2, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "app" } };
    const declared = Array.from({ length: 8 }, (_, index) => ({ metadata: { name: `s${index}` }, spec }));
    await bundles.make([], { declared });
    await bundles.change(
      declared.map((it) => ({ apiVersion: "autoscaling/v1", kind: "HorizontalPodAutoscaler", ...it })),
    );
    expect(deletes(sandbox)).toEqual([]);
  },
  options,
);

sandboxTest(
  "a lost record is reported though every child has an owner reference",
  async (sandbox) => {
    const { client, recordsNamespace: namespace } = sandbox;
    const first = await runBundles(sandbox);
    await first.make([configMap("dropped"), configMap("kept")]);
    await first.stop();
    expect(sandbox.logs.join()).not.toContain("was lost");
    await client.deleteAll(ConfigMap, { namespace, labelSelector: "kubewright.dev/record" });
    await first.edit(bundleSpec([configMap("kept")]));
    await runBundles(sandbox);
    await sandbox.waitFor(async () => (await eventsIn(client)).some((it) => it.includes("children was lost")));
  },
  options,
);
