import { findCondition } from "kubewright";
import { ConfigMap, Role, RoleBinding, Secret } from "kubewright/kinds";
import { checkSpecs, withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { Bundle } from "../generated/bundle.kubewright.dev/v1/index.js";
import controller from "./bundle.js";

const manifest = (kind: string, name: string) => ({ apiVersion: "v1", kind, metadata: { name } });

const [metadata, shop] = [{ name: "deployer" }, { name: "shop" }];
const verbs = ["get", "list", "create", "patch", "delete"];
const role = new Role({ metadata, rules: [{ apiGroups: [""], resources: ["configmaps"], verbs }] });
const binding = new RoleBinding({
  metadata,
  roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "deployer" },
  subjects: [{ kind: "ServiceAccount", name: "deployer" }],
});

test("applies and prunes what its account may, and nothing else", () =>
  withSandbox(async (sandbox) => {
    const { client } = sandbox;
    await client.create(Role, role);
    await client.create(RoleBinding, binding);
    const list = (...objects: ReturnType<typeof manifest>[]) =>
      client.apply(Bundle, { metadata: shop, spec: { account: "deployer", objects } });
    const ready = async () => findCondition((await client.get(Bundle, shop)) ?? {}, "Ready");
    await sandbox.run(controller);

    await list(manifest("ConfigMap", "a"), manifest("ConfigMap", "b"));
    await sandbox.settle();
    expect(await ready()).toMatchObject({ status: "True" });
    expect(await client.get(ConfigMap, { name: "b" })).toBeDefined();

    await list(manifest("ConfigMap", "a"));
    await sandbox.settle();
    expect(await client.get(ConfigMap, { name: "b" })).toBeUndefined();

    await list(manifest("ConfigMap", "a"), manifest("Secret", "c"));
    await sandbox.waitFor(async () => (await ready())?.message.includes("is forbidden"));
    expect(await client.get(Secret, { name: "c" })).toBeUndefined();
  }));

test("applies, prunes and cleans up in a target cluster", () =>
  withSandbox(async (sandbox) => {
    const far = await sandbox.secondCluster({ secret: "edge" });
    const list = async (...names: string[]) => {
      const objects = names.map((name) => manifest("Secret", name));
      await sandbox.client.apply(Bundle, { metadata: { name: "shop" }, spec: { target: "edge", objects } });
      await sandbox.settle();
    };
    const there = async () =>
      (await far.list(Secret, { namespace: far.namespace })).items.map((it) => it.metadata.name);
    await sandbox.run(controller);

    await list("a", "b");
    expect(await there()).toEqual(["a", "b"]);
    await list("a");
    expect(await there()).toEqual(["a"]);
    await sandbox.deleteAll(Bundle);
    await sandbox.settle();
    expect(await there()).toEqual([]);
  }));

test("ends the same by any way", () => {
  const spec = { account: "deployer", objects: [manifest("ConfigMap", "a"), manifest("ConfigMap", "b")] };
  return checkSpecs({
    controllers: [controller],
    sample: [new Bundle({ metadata: shop, spec }), role, binding],
    cases: 2,
  });
});
