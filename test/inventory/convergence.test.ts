import { defineController } from "kubewright";
import { ClusterRole } from "kubewright/kinds";
import { checkConvergence } from "kubewright/testing";
import { expect, test } from "vitest";
import { Widget } from "../support/kinds.js";

const a = { name: "a" };
const create = ({ client }) => client.create(Widget, { metadata: a });
const role = (name, annotations) => new ClusterRole({ metadata: { name, labels: { team: "blue" }, annotations } });
const controllers = (reconcile) => [
  defineController(Widget, { dynamicKinds: { groups: ["rbac.authorization.k8s.io"] }, reconcile }),
];
const applying = controllers(async ({ metadata }, ctx) => {
  await ctx.applyAll([role(metadata.namespace)], { asOperator: true });
});

test.concurrent("the children of a bundle are tampered with, and an orphaning delete may leave them", async () => {
  const scenario = { create, orphan: ({ client }) => client.delete(Widget, a, { propagationPolicy: "Orphan" }) };
  const replay = "hand-delete@create";
  expect(await checkConvergence({ controllers: applying, scenario, replay, concurrency: 2 })).toEqual({
    injected: [replay],
    notReached: [],
  });
});

test.concurrent("a child that outlives its resource fails the check, though no step deletes that", async () => {
  const unlisted = controllers(async ({ metadata: { namespace } }, ctx) => {
    const marks = {
      "kubewright.dev/owner": `widget Widget ${namespace}/a`,
      "kubewright.dev/owned-as": `rbac.authorization.k8s.io/ClusterRole//${namespace}`,
    };
    await ctx.client.apply(ClusterRole, role(namespace, marks));
  });
  await expect(checkConvergence({ controllers: unlisted, scenario: { create } })).rejects.toThrow(
    /even without a fault.*ClusterRole test-\w+ is left behind by Widget test-\w+\/a/s,
  );
});
