// The checks of a conversion, where a mutator or a subresource stands between the client and the object.
import { CustomResourceDefinition } from "kubewright/kinds";
import { defineAdmission } from "kubewright/webhooks";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { assertNothingIsLost } from "../../cli/migrate/losses.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { connectTo } from "../../tooling/control-plane/endpoint.js";
import { installCrds } from "../../tooling/control-plane/install-crds.js";
import { serveLocally } from "../../tooling/control-plane/webhooks/local-webhooks.js";
import { definitionsOf } from "../../runtime/webhooks/definitions.js";
import { freshNamespace, recordingLogger, unique } from "../support/cluster.js";
import { versionedKind } from "../support/versions.js";

const ref = { name: "a" };
const { crd, V1, V2, conversion } = versionedKind(`${unique("both")}.kubewright.dev`, "v2", (versions) => {
  const [v1, v2] = versions;
  v1.subresources.scale = { specReplicasPath: ".spec.size", statusReplicasPath: ".status.replicas" };
  const rule = { rule: "!has(self.quota) || self.replicas <= self.quota", message: "over the quota" };
  v2.schema.openAPIV3Schema.properties.spec["x-kubernetes-validations"] = [rule];
});
const lowerCase = defineAdmission(V2, {
  mutate: ({ spec }) => spec.ports?.forEach((it) => Object.assign(it, { name: it.name.toLowerCase() })),
});
const admin = connectTo(sharedCluster().endpoint);
let served;

beforeAll(async () => {
  await installCrds(admin, [crd]);
  const scope = { namespacesFor: () => [] };
  const options = { name: unique("both"), admin, reader: admin, logger: recordingLogger(), scope };
  served = await serveLocally(definitionsOf([conversion, lowerCase]), options);
});
afterAll(async () => {
  await admin.delete(CustomResourceDefinition, crd.metadata);
  await vi.waitUntil(async () => !(await admin.get(CustomResourceDefinition, crd.metadata)), { timeout: 60_000 });
  await served.stop();
  await admin.close();
});

async function start(spec) {
  const { client } = await freshNamespace();
  const apply = (kind, fieldManager, body) => client.apply(kind, { metadata: ref, spec: body }, { fieldManager });
  await apply(V2, "new", spec);
  return { client, apply };
}

test("an apply may add an item whose key a mutator changes", async () => {
  const { apply } = await start({ ports: [{ name: "web" }] });
  await apply(V1, "old", { legacy: "x" });
  const added = [{ name: "dns", protocol: "SCTP" }, { name: "api" }];
  const { spec } = await apply(V2, "new", { ports: [{ name: "web" }, ...added, { name: "Admin" }] });
  expect(spec.ports).toEqual([{ name: "web" }, ...added, { name: "admin" }]);
});

test("a scale at an old version cannot get round a rule about what that version does not show", async () => {
  const { client } = await start({ quota: 7 });
  const scale = (replicas) =>
    client.patch(V1, ref, { type: "merge", subresource: "scale", body: { spec: { replicas } } });
  await scale(7);
  await expect(scale(8)).rejects.toThrow(/over the quota.*Write it through v2/);
  expect((await client.get(V2, ref)).spec.replicas).toBe(7);
});

test("an apply of an object that is too large for another manager's version is refused, and loses nothing", async () => {
  const { client, apply } = await start({ quota: 7 });
  await apply(V1, "old", { legacy: "x" });
  const backup = { schedule: "x".repeat(300_000) };
  await client.patch(V2, ref, { type: "merge", body: { spec: { backup } } });
  await expect(apply(V2, "new", { quota: 8 })).rejects.toThrow("256 KiB");
  expect((await client.get(V2, ref)).spec).toMatchObject({ quota: 7, backup });
});

test("migrate sees no loss in an object that only the storage version has room for", async () => {
  const { client } = await start({ backup: { schedule: "x".repeat(300_000) } });
  const target = { crd, kind: V2, storageVersion: "v2", storedVersions: ["v1", "v2"], isConverted: true };
  await assertNothingIsLost(client, target, (await client.get(V2, ref)).metadata);
});
