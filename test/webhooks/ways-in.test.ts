import { CustomResourceDefinition, Deployment, Job, Pod } from "kubewright/kinds";
import { defineAdmission } from "kubewright/webhooks";
import { expect, onTestFinished } from "vitest";
import { installCrds } from "../../tooling/control-plane/install-crds.js";
import { kubectl, unique } from "../support/cluster.js";
import { deploymentSpec, jobSpec, sandboxTest } from "../support/sandbox.js";
import { isServerBefore } from "../support/server-version.js";

const ref = { name: "a" };
const label = { type: "merge", body: { metadata: { labels: { role: "primary" } } } };
const container = (name, image = "ours/app") => ({ name, image });
const patchPod = (client, spec, subresource) =>
  client.patch(Pod, ref, { type: "strategic", body: { spec }, subresource });
const scale = ({ namespace }, resource, replicas) =>
  kubectl(["scale", "-n", namespace, resource, `--replicas=${replicas}`]);

/** Only v2 can be scaled, unless `scalable` says otherwise. */
async function jars(client, spec, scalable = ["v2"]) {
  const group = `${unique("jars")}.kubewright.dev`;
  const paths = { specReplicasPath: ".spec.size", statusReplicasPath: ".status.replicas" };
  const versions = ["v1", "v2"].map((name) => ({
    name,
    served: true,
    storage: name === "v1",
    subresources: { scale: scalable.includes(name) ? paths : undefined },
    schema: { openAPIV3Schema: { type: "object", properties: { spec: { type: "object", ...spec } } } },
  }));
  const metadata = { name: `jars.${group}` };
  const crd = { metadata, spec: { group, scope: "Namespaced", names: { kind: "Jar", plural: "jars" }, versions } };
  await installCrds(client, [new CustomResourceDefinition(crd)]);
  onTestFinished(() => kubectl(["delete", "crd", metadata.name, "--wait=false"]));
  return { Jar: { apiVersion: `${group}/v1`, kind: "Jar", plural: "jars", scope: "Namespaced" }, group };
}

for (const scalable of [["v1", "v2"], ["v2"]]) {
  sandboxTest(`validate and mutate meet a scale of a custom kind that has it in ${scalable}`, async (sandbox) => {
    const { client } = sandbox;
    const { Jar, group } = await jars(client, { properties: { size: { type: "integer" } } }, scalable);
    const seen = [];
    const webhook = defineAdmission(Jar, {
      mutate: ({ spec }) => void Object.assign(spec, { size: Math.min(spec.size, 9) }),
      validate({ spec }, ctx) {
        seen.push([ctx.old?.spec.size, spec.size]);
        if (spec.size < 3) ctx.invalid("spec.size", "A quorum needs 3.");
      },
    });
    await sandbox.serve(webhook);
    await client.create(Jar, { metadata: ref, spec: { size: 3 } });
    expect((await scale(sandbox, `jars.v2.${group}/a`, 0)).stderr).toContain("spec.size: A quorum needs 3.");
    expect(await scale(sandbox, `jars.v2.${group}/a`, 20)).toMatchObject({ code: 0 });
    expect((await client.get(Jar, ref)).spec.size).toBe(9);
    expect(seen).toContainEqual([3, 9]);
  });
}

sandboxTest("a scale is judged by the labels of the object that it scales", async (sandbox) => {
  const validate = ({ spec }, ctx) => (spec.replicas > 2 ? ctx.invalid("spec.replicas", "At most 2.") : undefined);
  await sandbox.serve(defineAdmission(Deployment, { labelSelector: "small", validate }));
  await sandbox.client.create(Deployment, { metadata: { name: "a", labels: { small: "" } }, spec: deploymentSpec() });
  await sandbox.client.create(Deployment, { metadata: { name: "b" }, spec: deploymentSpec() });
  expect((await scale(sandbox, "deployment/a", 3)).stderr).toContain("At most 2.");
  expect(await scale(sandbox, "deployment/b", 3)).toMatchObject({ code: 0 });
});

sandboxTest("a Pod's rules meet ephemeral containers and a resize", async (sandbox) => {
  const { client } = sandbox;
  const webhook = defineAdmission(Pod, {
    mutate({ spec }) {
      for (const it of [...spec.containers, ...(spec.ephemeralContainers ?? [])]) it.workingDir = "/work";
    },
    validate({ spec }, ctx) {
      if (spec.ephemeralContainers?.some(({ image }) => !image.startsWith("ours/"))) ctx.deny("Use our registry.");
      if (spec.containers[0].resources.requests.cpu === "8") ctx.deny("Too much CPU.");
    },
  });
  const cpu = (amount) => ({ containers: [{ ...container("app"), resources: { requests: { cpu: amount } } }] });
  const debug = (...given) => patchPod(client, { ephemeralContainers: [container(...given)] }, "ephemeralcontainers");
  await client.create(Pod, { metadata: ref, spec: cpu("1") });
  await debug("early");
  await sandbox.serve(webhook);
  await expect(debug("shell", "elsewhere/shell")).rejects.toThrow("Use our registry.");
  const { ephemeralContainers } = (await debug("late")).spec;
  expect(Object.fromEntries(ephemeralContainers.map((it) => [it.name, it.workingDir]))).toEqual({ late: "/work" });
  if (isServerBefore("1.33")) return;
  await expect(patchPod(client, cpu("8"), "resize")).rejects.toThrow("Too much CPU.");
  expect((await patchPod(client, cpu("2"), "resize")).spec.containers[0].resources.requests.cpu).toBe("2");
});

sandboxTest("a Pod and a Job that are older than an injector take every update that they could", async (sandbox) => {
  const { client } = sandbox;
  const inject = (metadata, spec) => {
    metadata.annotations = { ...metadata.annotations, seen: "yes" };
    if (!spec.containers.some(({ name }) => name === "agent")) spec.containers.unshift(container("agent"));
    for (const it of spec.containers) it.image = it.image.replace("elsewhere/", "ours/");
  };
  await client.create(Pod, { metadata: ref, spec: { containers: [container("app")] } });
  await client.create(Job, { metadata: ref, spec: jobSpec() });
  await sandbox.serve(
    defineAdmission(Pod, { mutate: ({ metadata, spec }) => inject(metadata, spec) }),
    defineAdmission(Job, { mutate: ({ metadata, spec }) => inject(metadata, spec.template.spec) }),
  );
  for (const kind of [Pod, Job]) expect((await client.patch(kind, ref, label)).metadata.annotations.seen).toBe("yes");
  const { spec } = await patchPod(client, { containers: [container("app", "elsewhere/next")] });
  expect(spec.containers).toMatchObject([container("app", "ours/next")]);
  const made = await client.create(Pod, { metadata: { name: "b" }, spec: { containers: [container("app")] } });
  expect(made.spec.containers).toHaveLength(2);
});

sandboxTest("mutate leaves alone what a CRD's rules keep from changing, and nothing else", async (sandbox) => {
  const { client } = sandbox;
  const text = { type: "string" };
  const fixed = { ...text, maxLength: 9, "x-kubernetes-validations": [{ rule: "self == oldSelf" }] };
  const disks = {
    type: "array",
    maxItems: 9,
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["name"],
    items: { type: "object", required: ["name"], properties: { name: text, class: fixed } },
  };
  const { Jar } = await jars(client, {
    properties: { zone: fixed, late: fixed, tier: text, free: text, disks },
    "x-kubernetes-validations": [{ rule: "has(self.tier) == has(oldSelf.tier)" }],
  });
  await client.create(Jar, { metadata: ref, spec: { zone: "old", free: "old", disks: [{ name: "a", class: "old" }] } });
  const mutate = ({ spec }) => {
    Object.assign(spec, { zone: "new", late: "new", tier: "new", free: "new" });
    for (const disk of spec.disks) disk.class = "new";
  };
  await sandbox.serve(defineAdmission(Jar, { mutate }));
  const body = { spec: { disks: [{ name: "b" }, { name: "a", class: "old" }] } };
  expect((await client.patch(Jar, ref, { type: "merge", body })).spec).toEqual({
    zone: "old",
    late: "new",
    free: "new",
    disks: [
      { name: "b", class: "new" },
      { name: "a", class: "old" },
    ],
  });
});

sandboxTest("mutate changes a field that a rule fixes only in some cases", async (sandbox) => {
  const text = { type: "string", maxLength: 9 };
  const rules = [
    "oldSelf.node == '' || self.node == oldSelf.node",
    "oldSelf.node == 'a&&' ? has(self.node) && self.rack == oldSelf.rack : true",
    "!has(oldSelf.lock) || self.tier == oldSelf.tier",
    "(!has(oldSelf.zone) || (has(self.zone) && self.zone == oldSelf.zone)) && self.site == oldSelf.site",
  ];
  const { Jar } = await jars(sandbox.client, {
    properties: { node: text, rack: text, lock: text, tier: text, zone: text, site: text },
    "x-kubernetes-validations": rules.map((rule) => ({ rule })),
  });
  const spec = { node: "", rack: "old", tier: "old", zone: "old", site: "old" };
  await sandbox.client.create(Jar, { metadata: ref, spec });
  const wanted = { node: "new", rack: "new", tier: "new", zone: "new", site: "new" };
  await sandbox.serve(defineAdmission(Jar, { mutate: (jar) => void Object.assign(jar.spec, wanted) }));
  expect((await sandbox.client.patch(Jar, ref, label)).spec).toEqual({ ...wanted, zone: "old", site: "old" });
});

sandboxTest("mutate can still say where a suspended Job will run", async (sandbox) => {
  const { client } = sandbox;
  const before = await client.create(Job, { metadata: ref, spec: { ...jobSpec(), suspend: true } });
  const nodeSelector = { pool: "batch" };
  const mutate = ({ spec }) => void Object.assign(spec.template.spec, { nodeSelector, hostname: "fixed" });
  await sandbox.serve(defineAdmission(Job, { mutate }));
  const { spec } = await client.patch(Job, ref, label);
  expect(spec.template.spec).toEqual({ ...before.spec.template.spec, nodeSelector });
});

sandboxTest("operations limits what is sent", async (sandbox) => {
  const { client } = sandbox;
  await client.create(Deployment, { metadata: ref, spec: deploymentSpec() });
  await sandbox.serve(defineAdmission(Deployment, { operations: ["CREATE"], validate: (_, ctx) => ctx.deny("No.") }));
  await client.patch(Deployment, ref, label);
  expect(await scale(sandbox, "deployment/a", 3)).toMatchObject({ code: 0 });
  await expect(client.create(Deployment, { metadata: { name: "b" }, spec: deploymentSpec() })).rejects.toThrow("No.");
});
