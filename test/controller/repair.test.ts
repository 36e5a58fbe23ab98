import { ConfigMap, Deployment, Secret, Service, StatefulSet } from "kubewright/kinds";
import { expect, test } from "vitest";
import { explainRefusal, immutableFields } from "../../runtime/controller/children/apply-errors.js";
import { ApiError } from "../../runtime/core/errors.js";
import { applying, CONTAINER, containerOf, deployment, put, replace } from "../support/applying.js";
import { freshNamespace, kubectl } from "../support/cluster.js";
import { Terse } from "../support/kinds.js";
import { eventsIn } from "../support/operators.js";
import { runWidgets, sandboxTest } from "../support/sandbox.js";

const a = { name: "a" };
const quick = { timeoutMs: 30_000 };

sandboxTest(
  "an edited port is put back, and one that was added stays",
  async (sandbox) => {
    const { tamper, settled } = await applying(sandbox, Service, { spec: { ports: [{ name: "http", port: 80 }] } });
    await tamper(replace("/spec/ports/0/port", 81), put("/spec/ports/0", { name: "theirs", port: 9090 }));
    const ports = (await settled()).spec.ports.map(({ name, port }) => `${name} ${port}`);
    expect(ports.sort()).toEqual(["http 80", "theirs 9090"]);
  },
  quick,
);

sandboxTest(
  "an edited variable is put back, others' stay, and it goes when we stop sending it",
  async (sandbox) => {
    const ours = { name: "P", valueFrom: { secretKeyRef: { name: "s", key: "k" } } };
    const theirs = { name: "THEIRS", value: "1" };
    const { tamper, settled, want } = await applying(sandbox, Deployment, deployment({ env: [ours] }));
    await tamper(replace(`${CONTAINER}/env`, [{ name: "P", value: "debug" }, theirs]));
    expect(containerOf(await settled()).env).toEqual([ours, theirs]);
    await want(deployment());
    expect(containerOf(await settled()).env).toEqual([theirs]);
  },
  quick,
);

sandboxTest(
  "several clashes at once are all removed, and nothing else is",
  async (sandbox) => {
    const container = { livenessProbe: { httpGet: { port: 80 } }, volumeMounts: [{ name: "v", mountPath: "/v" }] };
    const body = deployment(container, {}, { volumes: [{ name: "v", configMap: a }] });
    const { tamper, settled } = await applying(sandbox, Deployment, body);
    await tamper(
      replace(`${CONTAINER}/livenessProbe`, { exec: { command: ["true"] }, timeoutSeconds: 7 }),
      replace("/spec/template/spec/volumes/0", { name: "v", emptyDir: {} }),
      put(`${CONTAINER}/workingDir`, "/theirs"),
    );
    const repaired = await settled();
    expect(repaired).toMatchObject(body);
    expect(containerOf(repaired)).toMatchObject({ workingDir: "/theirs", livenessProbe: { timeoutSeconds: 7 } });
  },
  quick,
);

sandboxTest(
  "of two mounts that were added, only the one of a volume that we drop goes",
  async (sandbox) => {
    const volumes = ["kept", "dropped"].map((name) => ({ name, emptyDir: {} }));
    const mounts = volumes.map(({ name }) => ({ name, mountPath: `/${name}` }));
    const { tamper, settled, want } = await applying(sandbox, Deployment, deployment({}, {}, { volumes }));
    await tamper(put(`${CONTAINER}/volumeMounts`, mounts));
    await want(deployment({}, {}, { volumes: [volumes[0]] }));
    expect(containerOf(await settled()).volumeMounts).toEqual([mounts[0]]);
  },
  quick,
);

sandboxTest(
  "a default does not block a change of type",
  async (sandbox) => {
    const { settled, want } = await applying(sandbox, Deployment, deployment());
    await want(deployment({}, { strategy: { type: "Recreate" } }));
    expect((await settled()).spec.strategy).toEqual({ type: "Recreate" });
  },
  quick,
);

sandboxTest(
  "a clash under a CRD's own rule is removed",
  async (sandbox) => {
    const { tamper, settled } = await applying(sandbox, Terse, { spec: { url: "ours" } });
    await tamper(replace("/spec", { path: "edited", text: "theirs", size: 3 }));
    expect((await settled()).spec).toEqual({ url: "ours", text: "theirs", size: 3 });
  },
  quick,
);

sandboxTest("a body that is itself invalid removes nothing, and is retried", async (sandbox) => {
  const { want, ready, child, runs } = await applying(sandbox, Deployment, deployment());
  const before = await child();
  await want(deployment({ image: "" }, { strategy: { type: "Recreate" } }));
  await expect
    .poll(ready)
    .toMatchObject({ message: expect.stringMatching(/^Cannot apply Deployment.*image: Required/) });
  const failed = runs.length;
  await expect.poll(() => runs.length).toBeGreaterThan(failed + 1);
  expect((await child()).spec).toEqual(before.spec);
});

sandboxTest("a port in use is tried again until it is free", async (sandbox) => {
  const old = await sandbox.client.create(Service, {
    metadata: { name: "old" },
    spec: { type: "NodePort", ports: [{ port: 80 }] },
  });
  const { ready, settled } = await applying(sandbox, Service, { spec: { type: "NodePort", ports: old.spec.ports } });
  expect((await ready()).message).toContain("already allocated");
  await sandbox.client.delete(Service, old.metadata);
  expect((await settled()).spec.ports).toEqual(old.spec.ports);
});

for (const flags of [[], ["--server-side"]]) {
  sandboxTest(
    `what we stop sending goes from a child adopted from kubectl apply ${flags}`,
    async (sandbox) => {
      const [flag, theirs] = ["FLAG", "THEIRS"].map((name) => ({ name, value: "1" }));
      const livenessProbe = { httpGet: { port: 80 } };
      const manifest = new Deployment({ metadata: a, ...deployment({ env: [flag, theirs], livenessProbe }) });
      await kubectl(["apply", "-n", sandbox.namespace, "-f", "-", ...flags], { input: JSON.stringify(manifest) });
      const { settled, want } = await applying(sandbox, Deployment, deployment({ env: [flag], livenessProbe }), {
        adopt: true,
      });
      await settled();
      await want(deployment());
      const container = containerOf(await settled());
      expect(container.env).toEqual([theirs]);
      expect(container.livenessProbe).toBeUndefined();
    },
    quick,
  );
}

sandboxTest(
  "a resource takes back its child after an orphaning delete, and no other resource does",
  async (sandbox) => {
    const { client } = sandbox;
    const body = { metadata: a, data: { a: "b" } };
    const { settled, create, get, ready, controller } = await applying(sandbox, ConfigMap, body);
    const { uid } = (await settled()).metadata;
    await client.delete(controller.kind, a, { propagationPolicy: "Orphan" });
    await expect.poll(get).toBeUndefined();
    await create("b", { text: JSON.stringify(body) });
    await expect.poll(() => ready("b")).toMatchObject({ message: expect.stringContaining("is not controlled by") });
    const reborn = await create("a", { text: JSON.stringify(body) });
    expect((await settled()).metadata).toMatchObject({ uid, ownerReferences: [{ uid: reborn.metadata.uid }] });
  },
);

sandboxTest("a restored Secret of the first release is seen through any selector, and taken back", async (sandbox) => {
  const { client } = sandbox;
  const annotations = { "kubewright.dev/applied-by": "widget" };
  await client.create(Secret, { metadata: { ...a, annotations }, stringData: { password: "restored" } });
  const listed = [];
  const widgets = await runWidgets(sandbox, {
    owns: [Secret],
    reads: [{ of: Secret, labelSelector: "tls" }],
    async reconcile(_, ctx) {
      listed.push((await ctx.list(Secret)).length);
      await ctx.apply(Secret, { data: (await ctx.get(Secret, "a"))?.data ?? { password: btoa("new") } });
    },
  });
  await widgets.create();
  await sandbox.settle();
  await widgets.edit({ size: 2 });
  await sandbox.settle();
  expect(await client.get(Secret, a)).toMatchObject({
    metadata: { ownerReferences: [{ kind: "Widget" }] },
    data: { password: btoa("restored") },
  });
  expect(new Set(listed)).toEqual(new Set([1]));
});

sandboxTest("a StatefulSet's refusal names the real field, and a way that keeps its pods", async (sandbox) => {
  const claiming = (storage, replicas) => {
    const claim = { metadata: a, spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage } } } };
    return deployment({}, { replicas, volumeClaimTemplates: [claim] });
  };
  const { want, ready } = await applying(sandbox, StatefulSet, claiming("1Gi", 0));
  await want(claiming("2Gi", 1));
  await sandbox.settle();
  expect((await ready()).message).toMatch(/: spec.volumeClaimTemplates cannot be changed\..* recreate: "orphan" /);
});

sandboxTest("a template that is changed while its applies are on their way is not confused", async (sandbox) => {
  const widgets = await runWidgets(sandbox, {
    owns: [ConfigMap],
    async reconcile({ spec }, ctx) {
      const data = {};
      const applies = spec.names.map((value, index) => {
        data.value = value;
        return ctx.apply(ConfigMap, { metadata: { name: `c${index}` }, data });
      });
      await Promise.all(applies);
    },
  });
  await widgets.create("a", { names: ["x", "y"] });
  await sandbox.settle();
  await widgets.edit({ names: ["y", "y"] });
  await sandbox.settle();
  expect((await sandbox.client.get(ConfigMap, { name: "c0" })).data.value).toBe("y");
});

test("a refusal names a kind whose CRD is absent", async () => {
  const { client } = await freshNamespace();
  const absent = { apiVersion: "absent.example.com/v1", kind: "Monitor", plural: "monitors", scope: "Namespaced" };
  const refusal = await client.apply(absent, { metadata: a }).catch((error) => error);
  expect(explainRefusal(absent, a, refusal).message).toBe(
    "Cannot apply Monitor a: the server does not serve absent.example.com/v1 Monitor. Install its CRD.",
  );
});

test.each([
  { message: "ValidatingAdmissionPolicy 'freeze' denied request: workloads may not be changed today" },
  { field: "metadata.labels", message: 'Invalid value: "immutable!": a valid label must be alphanumeric' },
])("free text is not taken for an immutable field: $message", (cause) => {
  expect(immutableFields(new ApiError({ code: 422, reason: "Invalid", causes: [cause] }))).toEqual([]);
});

sandboxTest(
  "of limits that were set by hand, only the one that clashes goes, and an Event says so",
  async (sandbox) => {
    const requesting = (cpu) => deployment({ resources: { requests: { cpu } } });
    const { tamper, settled, want } = await applying(sandbox, Deployment, requesting("100m"));
    await tamper(put(`${CONTAINER}/resources/limits`, { cpu: "200m", memory: "1Gi" }));
    await want(requesting("500m"));
    expect(containerOf(await settled()).resources).toEqual({ requests: { cpu: "500m" }, limits: { memory: "1Gi" } });
    expect(await eventsIn(sandbox.client)).toContainEqual(expect.stringMatching(/^ClashRemoved: .*limits.cpu from/));
  },
  quick,
);

sandboxTest("an orphan that is only kept is taken back, and one that is not named is not pruned", async (sandbox) => {
  const { client } = sandbox;
  const annotations = { "kubewright.dev/applied-by": "widget", "kubewright.dev/child-of": "Widget/a" };
  for (const name of ["kept", "let-go"]) await client.create(Secret, { metadata: { name, annotations } });
  const widgets = await runWidgets(sandbox, {
    owns: [Secret],
    async reconcile(_, ctx) {
      ctx.keep(Secret, "kept");
      await ctx.prune();
    },
  });
  const { metadata } = await widgets.create();
  await sandbox.settle();
  expect((await client.get(Secret, { name: "kept" })).metadata.ownerReferences).toMatchObject([{ uid: metadata.uid }]);
  expect((await client.get(Secret, { name: "let-go" })).metadata.ownerReferences).toBeUndefined();
});
