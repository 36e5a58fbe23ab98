import { defineController, findCondition } from "kubewright";
import { ConfigMap, Secret } from "kubewright/kinds";
import { reconcileOnce } from "kubewright/testing";
import { expect, test } from "vitest";
import { Widget } from "../support/kinds.js";

const controller = defineController(Widget, {
  remote: { owns: [ConfigMap], reads: [Secret], servers: ["*.example.com"] },
  readyCondition: "Ready",
  async reconcile({ spec }, ctx) {
    const far = await ctx.cluster({ secret: spec.text });
    const { data = {} } = (await far.get(Secret, "input")) ?? {};
    await far.apply(ConfigMap, { metadata: { name: "new" }, data });
    await ctx.prune();
  },
});
const widget = (text, more) => new Widget({ metadata: { name: "a", ...more }, spec: { text } });
const map = (name) => new ConfigMap({ metadata: { name } });
const names = (objects) => objects.map(({ metadata }) => metadata.name);
const edge = {
  objects: [new Secret({ metadata: { name: "input" }, stringData: { a: "1" } }), map("theirs")],
  children: [map("old")],
};

test("what is applied and pruned there is recorded apart", async () => {
  const { clusters, applied, deleted, error } = await reconcileOnce(controller, widget("edge"), { clusters: { edge } });
  expect([error, applied, deleted]).toEqual([undefined, [], []]);
  expect(clusters.edge.applied).toMatchObject([{ metadata: { name: "new" }, data: { a: btoa("1") } }]);
  expect(names(clusters.edge.deleted)).toEqual(["old"]);
});

test("children move with the spec, and go with the resource", async () => {
  const moved = await reconcileOnce(controller, widget("other"), { clusters: { edge, other: {} } });
  expect([moved.clusters.other.applied, moved.clusters.edge.deleted].map(names)).toEqual([["new"], ["old"]]);
  const deleting = widget("edge", { deletionTimestamp: "2030-01-01T00:00:00Z" });
  const { clusters, error } = await reconcileOnce(controller, deleting, { clusters: { edge } });
  expect([error, names(clusters.edge.deleted)]).toEqual([undefined, ["old"]]);
});

test("a cluster that is down, a missing Secret and a cluster that was not given each show", async () => {
  const down = await reconcileOnce(controller, widget("edge"), { clusters: { edge: { ...edge, down: true } } });
  expect([findCondition(down, "Ready").reason, down.clusters.edge.deleted]).toEqual(["ClusterUnreachable", []]);
  expect(findCondition(await reconcileOnce(controller, widget("edge")), "Ready").reason).toBe("KubeconfigMissing");
  const file = {
    clusters: [{ name: "a", cluster: { server: "a.example.com" } }],
    users: [{ name: "a" }],
    contexts: [{ name: "a", context: { cluster: "a", user: "a" } }],
  };
  const objects = [new Secret({ metadata: { name: "edge" }, stringData: { value: JSON.stringify(file) } })];
  expect((await reconcileOnce(controller, widget("edge"), { objects })).error.message).toContain("option clusters");
});
