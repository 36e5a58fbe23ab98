import { ClusterRole, ConfigMap, Namespace, Secret } from "kubewright/kinds";
import { expect } from "vitest";
import { bundleSpec, configMap, grant, runBundles } from "../support/bundles.js";
import { Widget } from "../support/kinds.js";
import { merge } from "../support/operators.js";
import { sandboxTest, summary } from "../support/sandbox.js";

const options = { timeoutMs: 40_000 };
const asTenant = { rights: { serviceAccount: "tenant" } };
const configMaps = (verbs, more) => [{ apiGroups: [""], resources: ["configmaps"], verbs, ...more }];
const ALL = ["get", "list", "create", "patch", "delete"];
const failsWith = (sandbox, bundles, pattern) =>
  sandbox.waitFor(async () => pattern.test((await bundles.ready()).message));

async function farNamespace(sandbox) {
  const { metadata } = await sandbox.client.create(Namespace, { metadata: { name: `${sandbox.namespace}-far` } });
  return metadata.name;
}

sandboxTest(
  "an account makes what it may, and nothing else",
  async (sandbox) => {
    const { client, namespace } = sandbox;
    const far = await farNamespace(sandbox);
    await grant(sandbox, configMaps(ALL), namespace);
    const bundles = await runBundles(sandbox, { dynamicKinds: { groups: "*", only: "serviceAccount" } });
    await bundles.make([configMap("own")], asTenant);
    expect(await bundles.ready()).toMatchObject({ status: "True" });
    const role = { apiVersion: ClusterRole.apiVersion, kind: "ClusterRole", metadata: { name: namespace } };
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" } };
    sandbox.writes.length = 0;
    for (const [object, plural] of [
      [configMap("c", far), "configmaps"],
      [role, "clusterroles"],
      [secret, "secrets"],
    ]) {
      await bundles.edit(bundleSpec([object], asTenant));
      await failsWith(
        sandbox,
        bundles,
        new RegExp(`^${plural}.* is forbidden: User "system:serviceaccount:${namespace}:tenant"`),
      );
    }
    expect(summary(sandbox.writes).filter((it) => !it.includes("widgets/status"))).toEqual([]);
    expect(bundles.inspect().watches.map(({ spec }) => spec.kind.kind)).not.toContain("Secret");
    expect(await client.get(Secret, { name: "s" })).toBeUndefined();
  },
  options,
);

sandboxTest(
  "no name, and no choice, never stands for the operator",
  async (sandbox) => {
    const bundles = await runBundles(sandbox);
    await bundles.make([]);
    const elsewhere = { name: "default", namespace: "kube-system" };
    for (const rights of [
      {},
      { serviceAccount: "" },
      { serviceAccount: null },
      { serviceAccount: "a:b" },
      { asOperator: false },
      { serviceAccount: "", asOperator: true },
      { serviceAccount: elsewhere },
    ]) {
      await bundles.change([configMap("c")], { rights });
      expect(await bundles.ready(), JSON.stringify(rights)).toMatchObject({ reason: "InvalidAccount" });
    }
    expect(await sandbox.client.get(ConfigMap, { name: "c" })).toBeUndefined();
  },
  options,
);

sandboxTest(
  "the cache shows nothing to an account that has lost its right to read",
  async (sandbox) => {
    const seen = [];
    await grant(sandbox, configMaps(["get", "create", "patch"], { resourceNames: ["c"] }), sandbox.namespace);
    const bundles = await runBundles(sandbox, {
      async reconcile(_, ctx) {
        const [{ data }] = await ctx.applyAll([configMap("c")], asTenant.rights);
        seen.push(data.theirs);
      },
    });
    await bundles.make([]);
    await merge(sandbox.client, ConfigMap, "c", { data: { theirs: "open" } });
    await sandbox.waitFor(() => seen.includes("open"));
    await sandbox.settle();
    await grant(sandbox, configMaps(["create", "patch"]), sandbox.namespace);
    await sandbox.waitFor(async () => {
      sandbox.operators[0].rerunAll();
      return /cannot get resource/.test((await bundles.ready()).message);
    });
    const runs = bundles.runs.length;
    await merge(sandbox.client, ConfigMap, "c", { data: { theirs: "closed" } });
    await sandbox.waitFor(() => bundles.runs.length > runs + 1);
    expect(seen).not.toContain("closed");
  },
  options,
);

sandboxTest(
  "a child that its account may not delete stays listed, until a person forgets it",
  async (sandbox) => {
    const { client } = sandbox;
    const far = await farNamespace(sandbox);
    await grant(sandbox, configMaps(["get", "list", "create", "patch"]));
    const bundles = await runBundles(sandbox);
    await bundles.make([configMap("far", far), configMap("near")], asTenant);
    await bundles.edit(bundleSpec([configMap("near")], asTenant));
    await failsWith(sandbox, bundles, /^Cannot delete ConfigMap .*\/far: .*forbidden/);
    const [, token] = /kubewright.dev\/forget=(\w+)/.exec((await bundles.ready()).message);
    await merge(client, Widget, "a", { metadata: { annotations: { "kubewright.dev/forget": token } } });
    await bundles.readyWith("Reconciled");

    await client.delete(Widget, { name: "a" });
    await bundles.gone();
    await sandbox.waitFor(async () => !(await client.get(ConfigMap, { name: "near" })));
    expect(await client.get(ConfigMap, { name: "far", namespace: far })).toBeDefined();
  },
  options,
);
