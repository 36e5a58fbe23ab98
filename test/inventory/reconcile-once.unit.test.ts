import { defineController } from "kubewright";
import { ClusterRole, ConfigMap } from "kubewright/kinds";
import { reconcileOnce } from "kubewright/testing";
import { expect, test } from "vitest";
import { configMap, namespaceNamed, toyKind } from "../support/bundles.js";
import { Widget } from "../support/kinds.js";

const resource = { metadata: { name: "a", namespace: "shop" } };
const toy = toyKind({ namespace: "shop" });
const names = (objects) => objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`);
const reasonOf = ({ status }) => status.conditions.find(({ type }) => type === "Ready").reason;

function run(objects, options = {}, given = resource) {
  const controller = defineController(Widget, {
    dynamicKinds: { groups: "*" },
    readyCondition: "Ready",
    async reconcile(_, ctx) {
      ctx.readyWhen(...(await ctx.applyAll(objects, { serviceAccount: "tenant" })));
      await ctx.prune();
    },
  });
  return reconcileOnce(controller, given, options);
}

test("a bundle is recorded in its stages, without the runtime's marks, and can be given back", async () => {
  const ingress = { apiVersion: "networking.k8s.io/v1", kind: "Ingress", metadata: { name: "web" } };
  const first = await run([ingress, configMap("far", "other"), configMap("near"), namespaceNamed("other")]);
  expect(first.error).toBeUndefined();
  expect(first.status.conditions).toMatchObject([{ type: "Ready", status: "True" }]);
  expect(first.applied.map(({ kind }) => kind)).toEqual(["Namespace", "ConfigMap", "ConfigMap", "Ingress"]);
  expect(first.applied).toContainEqual(configMap("far", "other"));

  const second = await run([configMap("far", "other", { b: "2" })], {
    children: first.applied,
    objects: [configMap("theirs", "other")],
  });
  expect(second.error).toBeUndefined();
  expect(names(second.applied)).toEqual(["ConfigMap far"]);
  expect(names(second.deleted)).toEqual(["Ingress web", "ConfigMap near"]);
});

test("a kind is known by crds or by a CRD in the bundle, and no other is guessed", async () => {
  const instance = toy.instance("t");
  expect((await run([instance])).error.message).toMatch(/cannot work out whether the cluster serves .* Toy/);
  expect(reasonOf(await run([instance], { absent: [toy.Kind] }))).toBe("KindMissing");
  const crds = ["test/fixtures/kinds/crds.yaml", toy.crd];
  expect(names((await run([instance], { crds })).applied)).toEqual(["Toy t"]);

  const first = await run([instance, toy.crd]);
  expect([first.error, reasonOf(first), first.applied.length]).toEqual([undefined, "StageNotReady", 1]);
  const second = await run([instance, toy.crd], { children: [toy.crd, toy.instance("old")] });
  expect([second.error, names(second.applied).at(-1), names(second.deleted)]).toEqual([
    undefined,
    "Toy t",
    ["Toy old"],
  ]);
});

test("a resource that is being deleted takes its listed children with it", async () => {
  const deleted = { metadata: { ...resource.metadata, deletionTimestamp: "2026-01-01T00:00:00Z" } };
  const record = await run([], { children: [configMap("far", "other")] }, deleted);
  expect([record.error, names(record.deleted)]).toEqual([undefined, ["ConfigMap far"]]);
});

test("declared children elsewhere are applied and pruned", async () => {
  const controller = defineController(Widget, {
    owns: [{ of: ConfigMap, anyNamespace: true }, ClusterRole],
    async reconcile(_, ctx) {
      await ctx.apply(ClusterRole, {});
      await ctx.prune();
    },
  });
  const children = [new ClusterRole({ metadata: { name: "a" } }), configMap("far", "other"), configMap("near")];
  const { error, applied, deleted } = await reconcileOnce(controller, resource, { children });
  expect([error, names(applied), names(deleted)]).toEqual([
    undefined,
    ["ClusterRole a"],
    ["ConfigMap near", "ConfigMap far"],
  ]);
});
