import { expect, test } from "vitest";
import { inDeletionStages, inStages } from "../../runtime/controller/inventory/stages.js";

const KEYS = [
  "apiextensions.k8s.io/CustomResourceDefinition",
  "/Namespace",
  "scheduling.k8s.io/PriorityClass",
  "rbac.authorization.k8s.io/ClusterRole",
  "rbac.authorization.k8s.io/ClusterRoleBinding",
  "/ServiceAccount",
  "rbac.authorization.k8s.io/RoleBinding",
  "/PersistentVolumeClaim",
  "apps/Deployment",
  "example.com/Toy",
  "admissionregistration.k8s.io/ValidatingWebhookConfiguration",
].map((groupKind) => `${groupKind}/shop/a`);
const kindsIn = (stages) => stages.map((keys) => keys.map((key) => key.split("/")[1]).toSorted());
const applied = (keys) => inStages(keys, (key) => key);

test.each([[KEYS], [KEYS.toReversed()]])("what others need is applied first, and admission last", (keys) =>
  expect(kindsIn(applied(keys))).toEqual([
    ["CustomResourceDefinition", "Namespace"],
    ["ClusterRole", "PriorityClass"],
    ["ClusterRoleBinding"],
    ["ServiceAccount"],
    ["RoleBinding"],
    ["PersistentVolumeClaim"],
    ["Deployment"],
    ["Toy"],
    ["ValidatingWebhookConfiguration"],
  ]),
);

test("custom resources and classes go before their operator, a claim with its pods, and rights after them", () =>
  expect(kindsIn(inDeletionStages(KEYS))).toEqual([
    ["ValidatingWebhookConfiguration"],
    ["Toy"],
    ["PriorityClass"],
    ["Deployment", "PersistentVolumeClaim"],
    ["RoleBinding"],
    ["ServiceAccount"],
    ["ClusterRoleBinding"],
    ["ClusterRole"],
    ["CustomResourceDefinition", "Namespace"],
  ]));

test("a stage keeps the list's order, and only a key's group and kind choose it", () => {
  const others = ["example.com/Namespace//b", "example.com/Toy/shop/myClass", "example.com/Namespace//a"];
  expect(applied([...others, "apps/Deployment/shop/a"])).toEqual([["apps/Deployment/shop/a"], others]);
  expect([applied([]), inDeletionStages([])]).toEqual([[], []]);
});
