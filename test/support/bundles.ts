import { ClusterRole, ClusterRoleBinding, Role, RoleBinding } from "kubewright/kinds";
import { runWidgets } from "./sandbox.js";

export const configMap = (name, namespace, data = { a: "1" }) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace },
  data,
});
export const namespaceNamed = (name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });

/** A CRD in a group of the sandbox's own, with its kind, and a maker of its instances. */
export function toyKind({ namespace }, kind = "Toy", versions = ["v1"], more = {}) {
  const [group, plural] = [`${namespace}.example.com`, `${kind.toLowerCase()}s`];
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const crd = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: versions.map((name, index) => ({ name, served: true, storage: index === 0, schema, ...more })),
    },
  };
  const apiVersion = `${group}/${versions[0]}`;
  const instance = (name, namespace, spec = { size: 1 }) => ({ apiVersion, kind, metadata: { name, namespace }, spec });
  return { crd, instance, Kind: { apiVersion, kind, plural, scope: "Namespaced" } };
}

export const bundleSpec = (objects, rest = {}) => ({ text: JSON.stringify({ objects, ...rest }) });

/** A controller of Widgets whose text holds `objects`, and perhaps `rights` and the options of `prune`. */
export async function runBundles(sandbox, options = {}) {
  const widgets = await runWidgets(sandbox, {
    dynamicKinds: { groups: "*" },
    readyCondition: "Ready",
    async reconcile({ spec }, ctx) {
      const { objects, rights = { asOperator: true }, prune } = JSON.parse(spec.text);
      ctx.readyWhen(...(await ctx.applyAll(objects, rights)));
      await ctx.prune(prune);
    },
    ...options,
  });
  const settled = async (change) => {
    await change;
    await sandbox.settle();
  };
  return {
    ...widgets,
    make: (objects, rest, name = "a") => settled(widgets.create(name, bundleSpec(objects, rest))),
    change: (objects, rest, name = "a") => settled(widgets.edit(bundleSpec(objects, rest), name)),
    gone: (name = "a") => sandbox.waitFor(async () => !(await widgets.get(name))),
    readyWith: (reason, name = "a") =>
      sandbox.waitFor(async () => {
        const ready = await widgets.ready(name);
        return ready?.reason === reason && ready;
      }),
  };
}

/** Gives the sandbox's account `tenant` these rules in a namespace, or everywhere. */
export async function grant({ client, namespace: home }, rules, namespace) {
  const [role, binding] = namespace ? [Role, RoleBinding] : [ClusterRole, ClusterRoleBinding];
  const metadata = { name: `tenant-${home}`, namespace };
  await client.apply(role, { metadata, rules });
  await client.apply(binding, {
    metadata,
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: role.kind, name: metadata.name },
    subjects: [{ kind: "ServiceAccount", name: "tenant", namespace: home }],
  });
}
