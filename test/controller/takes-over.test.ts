import { defineController } from "kubewright";
import { ConfigMap, Deployment, Job, PersistentVolumeClaim, Secret, Service, StatefulSet } from "kubewright/kinds";
import { expect, test } from "vitest";
import { controllerReference } from "../../runtime/resource/metadata.js";
import { Widget } from "../support/kinds.js";
import { deploymentSpec, jobSpec, runWidgets, sandboxTest } from "../support/sandbox.js";

const a = { name: "a" };
const takesOver = { fieldManagers: ["manager"] };
const sidecar = { name: "sidecar", image: "sidecar", ports: [{ containerPort: 81 }] };
const managersOf = ({ metadata }) => metadata.managedFields.map(({ manager }) => manager);
const namesIn = ({ spec }) => spec.template.spec.containers.map(({ name }) => name);

function withSidecar(spec) {
  spec.template.spec.containers.push(sidecar);
  return spec;
}

/** Makes the Widget, and a child of it as the operator "manager" would. */
async function leftBehind({ client }, kind, body, verb = "create", isOwned = true) {
  const widget = (await client.get(Widget, a)) ?? (await client.create(Widget, { metadata: a }));
  const metadata = { ...a, ...body.metadata, ownerReferences: isOwned ? [controllerReference(widget)] : [] };
  return client[verb](kind, { ...body, metadata }, { fieldManager: "manager" });
}

async function takeOver(sandbox, kind, body, options, more = { takesOver }) {
  const reconcile = async (_, ctx) => void (await ctx.apply(kind, body, options));
  const widgets = await runWidgets(sandbox, { owns: [kind], readyCondition: "Ready", reconcile, ...more });
  await sandbox.settle();
  expect(await widgets.ready()).toMatchObject({ status: "True", message: "" });
  return { ...widgets, child: await sandbox.client.get(kind, a) };
}

for (const verb of ["create", "apply"]) {
  sandboxTest(`what only the old operator sent by ${verb} goes, and what others set stays theirs`, async (sandbox) => {
    const old = { metadata: { labels: { old: "yes" } }, spec: withSidecar(deploymentSpec("app", 0)) };
    await leftBehind(sandbox, Deployment, old, verb);
    const body = { metadata: { labels: { team: "blue" } }, spec: { minReadySeconds: 3 } };
    await sandbox.client.patch(Deployment, a, { type: "merge", body, fieldManager: "person" });
    const { child } = await takeOver(sandbox, Deployment, { spec: deploymentSpec("app", 0) });
    expect(namesIn(child)).toEqual(["app"]);
    expect(child).toMatchObject(body);
    expect(child.metadata.labels.old).toBeUndefined();
    expect(managersOf(child)).toContain("person");
    expect(managersOf(child)).not.toContain("manager");
  });
}

sandboxTest("an equal body changes no spec, even where a default would now come out otherwise", async (sandbox) => {
  await leftBehind(sandbox, Deployment, { spec: deploymentSpec("app:latest", 0) });
  const body = [{ op: "replace", path: "/spec/template/spec/containers/0/image", value: "app:1" }];
  const before = await sandbox.client.patch(Deployment, a, { type: "json", body, fieldManager: "manager" });
  const { child } = await takeOver(sandbox, Deployment, { spec: deploymentSpec("app:1", 0) });
  expect(child.spec).toEqual(before.spec);
  expect(managersOf(child)).not.toContain("manager");
});

const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
for (const [kind, spec] of [
  [StatefulSet, { ...deploymentSpec("app", 0), volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim }] }],
  [Job, { template: { spec: jobSpec("app").template.spec } }],
]) {
  sandboxTest(`an equal ${kind.kind} is neither changed nor recreated`, async (sandbox) => {
    const { metadata, spec: before } = await leftBehind(sandbox, kind, { spec });
    const { child } = await takeOver(sandbox, kind, { spec }, { recreate: kind === Job || "orphan" });
    expect([child.metadata.uid, child.spec]).toEqual([metadata.uid, before]);
    expect(managersOf(child)).not.toContain("manager");
  });
}

sandboxTest("a claim keeps the volume and the class that it was given", async (sandbox) => {
  await leftBehind(sandbox, PersistentVolumeClaim, { spec: claim });
  const body = { spec: { volumeName: "volume", storageClassName: "fast" } };
  const before = await sandbox.client.patch(PersistentVolumeClaim, a, { type: "merge", body, fieldManager: "binder" });
  const { child } = await takeOver(sandbox, PersistentVolumeClaim, { spec: claim });
  expect([child.metadata.uid, child.spec]).toEqual([before.metadata.uid, before.spec]);
});

sandboxTest("another's key stays in a map that the old operator made and that we do not send", async (sandbox) => {
  await leftBehind(sandbox, ConfigMap, { data: { unused: "1" } });
  await sandbox.client.patch(ConfigMap, a, { type: "merge", body: { data: { theirs: "1" } }, fieldManager: "person" });
  expect((await takeOver(sandbox, ConfigMap, {})).child.data).toEqual({ theirs: "1" });
});

sandboxTest("a Service keeps its address and its node port", async (sandbox) => {
  const spec = { type: "NodePort", selector: { app: "a" }, ports: [{ name: "web", port: 80 }] };
  const before = await leftBehind(sandbox, Service, { spec: { ...spec, publishNotReadyAddresses: true } });
  const { child } = await takeOver(sandbox, Service, { spec });
  expect(child.spec).toEqual({ ...before.spec, publishNotReadyAddresses: undefined });
});

sandboxTest("a once field keeps the old operator's value", async (sandbox) => {
  await leftBehind(sandbox, Secret, { data: { password: btoa("first"), unused: btoa("x") } });
  const { child } = await takeOver(sandbox, Secret, { stringData: { password: "new" } }, { once: ["data.password"] });
  expect(child.data).toEqual({ password: btoa("first") });
});

sandboxTest("an adopted object loses the old operator's fields, though another shares one of ours", async (sandbox) => {
  await leftBehind(sandbox, ConfigMap, { data: { kept: "1", unused: "1" } }, "create", false);
  await sandbox.client.apply(ConfigMap, { metadata: a, data: { kept: "1", theirs: "1" } }, { fieldManager: "person" });
  const { child } = await takeOver(sandbox, ConfigMap, { data: { kept: "1" } }, { adopt: true });
  expect(child.data).toEqual({ kept: "1", theirs: "1" });
});

sandboxTest("takesOver can be added later, and a failure before its apply loses nothing", async (sandbox) => {
  await leftBehind(sandbox, ConfigMap, { data: { kept: "1", unused: "1" } });
  const body = { data: { kept: "1" } };
  const first = await takeOver(sandbox, ConfigMap, body, {}, {});
  expect(first.child.data).toEqual({ kept: "1", unused: "1" });
  await first.stop();

  const reconcile = async (_, ctx) => void (await ctx.apply(ConfigMap, { ...body, immutable: "not a flag" }));
  const refused = await runWidgets(sandbox, { owns: [ConfigMap], takesOver, reconcile });
  await expect.poll(async () => managersOf(await sandbox.client.get(ConfigMap, a))).not.toContain("manager");
  await refused.stop();
  expect((await takeOver(sandbox, ConfigMap, body)).child.data).toEqual(body.data);
});

sandboxTest("fields that were written through another version stop the apply, and say so", async (sandbox) => {
  const scaler = (version) => ({
    apiVersion: `autoscaling/${version}`,
    kind: "HorizontalPodAutoscaler",
    plural: "horizontalpodautoscalers",
    scope: "Namespaced",
  });
  const spec = { maxReplicas: 2, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "a" } };
  await leftBehind(sandbox, scaler("v1"), { spec });
  const reconcile = async (_, ctx) => void (await ctx.apply(scaler("v2"), { spec }));
  const widgets = await runWidgets(sandbox, { owns: [scaler("v2")], readyCondition: "Ready", takesOver, reconcile });
  await expect.poll(widgets.ready).toMatchObject({ status: "False", message: expect.stringMatching("autoscaling/v1") });
});

test.each([
  [{ fieldManagers: "manager" }, "takesOver.fieldManagers"],
  [{ fieldManagers: [""] }, "takesOver.fieldManagers"],
  [{ fieldManagers: ["kubewright-widget"] }, "its own field manager"],
  [{ fieldManagers: ["kube-controller-manager"] }, "Kubernetes itself"],
  [{ fieldManager: ["manager"] }, "takesOver takes"],
  [{ lease: "shop/lock" }, "takesOver.lease"],
  [{ lease: { name: "lock", namespace: "a.b" } }, "takesOver.lease"],
  [{ lease: { namespace: "shop" } }, "takesOver.lease"],
])("takesOver: %j is refused", (given, message) => {
  expect(() => defineController(Widget, { takesOver: given, reconcile() {} })).toThrow(message);
});
