import { ConfigMap, Deployment, Job, NetworkPolicy, Role, Secret, Service, StatefulSet } from "kubewright/kinds";
import { expect } from "vitest";
import { Terse } from "../support/kinds.js";
import { deploymentSpec, jobSpec, runWidgets, sandboxTest, summary } from "../support/sandbox.js";

const a = { name: "a" };
const ENV = "/spec/template/spec/containers/0/env";

function bodies() {
  const workload = deploymentSpec("app", 0);
  Object.assign(workload.template.spec.containers[0], {
    args: ["--serve"],
    ports: [{ containerPort: 80 }],
    resources: { limits: { cpu: "0.5" } },
    env: [
      { name: "A", value: "" },
      { name: "B", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
    ],
    volumeMounts: [],
  });
  workload.template.spec.volumes = [{ name: "scratch", emptyDir: {} }];
  const claim = {
    metadata: a,
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1024Mi" } } },
  };
  return new Map([
    [ConfigMap, { metadata: { labels: { mine: "yes" }, finalizers: [] }, data: { a: "b", c: "d" } }],
    [Secret, { stringData: { password: "hunter2" } }],
    [
      Service,
      {
        spec: {
          selector: { app: "a" },
          ports: [
            { name: "tcp", port: 53 },
            { name: "udp", port: 53, protocol: "UDP" },
          ],
        },
      },
    ],
    [Deployment, { spec: workload }],
    [StatefulSet, { spec: { ...workload, volumeClaimTemplates: [claim] } }],
    [Job, { spec: { ...jobSpec(), suspend: true } }],
    [Role, { rules: [] }],
    [NetworkPolicy, { spec: { podSelector: {}, policyTypes: ["Ingress"] } }],
    [Terse, { spec: { url: "ours" } }],
  ]);
}

/** Returns what a restarted controller writes to its children, after `meanwhile`. */
async function restarting(sandbox) {
  const wanted = bodies();
  const widgets = await runWidgets(sandbox, {
    owns: [...wanted.keys()],
    async reconcile(_, ctx) {
      for (const [kind, body] of wanted) await ctx.apply(kind, body);
    },
  });
  await widgets.create();
  await sandbox.settle();
  let { stop } = widgets;
  return async (meanwhile) => {
    await stop();
    await meanwhile(wanted);
    sandbox.writes.length = 0;
    stop = await sandbox.run(widgets.controller);
    await sandbox.settle();
    return [...new Set(summary(sandbox.writes))].filter((write) => write.startsWith("apply"));
  };
}

const all = ["configmaps", "secrets", "services", "deployments", "statefulsets", "terses"].map((it) => `apply ${it} a`);

sandboxTest("a restart writes nothing, whatever others have added", async (sandbox) => {
  const restart = await restarting(sandbox);
  const patch = (kind, ...body) => sandbox.client.patch(kind, a, { type: "json", body });
  expect(await restart(() => undefined)).toEqual([]);
  await restart(async () => {
    await patch(ConfigMap, { op: "add", path: "/data/theirs", value: "x" });
    await patch(Deployment, { op: "add", path: `${ENV}/0`, value: { name: "THEIRS" } });
  });
  expect(sandbox.writes).toEqual([]);
});

sandboxTest("drift from while the operator was down is repaired", async (sandbox) => {
  const restart = await restarting(sandbox);
  // Under our own name, which hides nothing.
  const patch = (kind, ...body) =>
    sandbox.client.patch(kind, a, { type: "json", body, fieldManager: "kubewright-widget" });
  const edit = async () => {
    await patch(ConfigMap, { op: "remove", path: "/data/c" });
    await patch(Secret, { op: "replace", path: "/data/password", value: btoa("edited") });
    await patch(Service, { op: "add", path: "/spec/selector/extra", value: "x" });
    await patch(Deployment, { op: "move", from: `${ENV}/0`, path: `${ENV}/1` });
    await patch(StatefulSet, { op: "replace", path: "/spec/replicas", value: 1 });
    await patch(Terse, { op: "remove", path: "/spec/url" });
  };
  expect(await restart(edit)).toEqual(all);
  expect(await restart(() => patch(Service, { op: "remove", path: "/spec/ports/1" }))).toEqual(["apply services a"]);
  expect(await restart(() => undefined)).toEqual([]);
});

sandboxTest("so is an empty object that was filled in or replaced", async (sandbox) => {
  const restart = await restarting(sandbox);
  const patch = (kind, ...body) => sandbox.client.patch(kind, a, { type: "json", body });
  const edit = async () => {
    await patch(NetworkPolicy, { op: "add", path: "/spec/podSelector", value: { matchLabels: { only: "some" } } });
    await patch(Deployment, {
      op: "replace",
      path: "/spec/template/spec/volumes/0",
      value: { name: "scratch", hostPath: { path: "/tmp" } },
    });
  };
  await restart(edit);
  expect((await sandbox.client.get(NetworkPolicy, a)).spec.podSelector).toEqual({});
  expect((await sandbox.client.get(Deployment, a)).spec.template.spec.volumes).toEqual([
    { name: "scratch", emptyDir: {} },
  ]);
});

sandboxTest("a body that changed with the code is applied, a Secret's value too", async (sandbox) => {
  const restart = await restarting(sandbox);
  const change = (wanted) => {
    wanted.set(ConfigMap, { data: { a: "b" } });
    wanted.set(Secret, { stringData: { password: "changed" } });
  };
  const hash = async () => (await sandbox.client.get(Secret, a)).metadata.annotations["kubewright.dev/applied-hash"];
  const before = await hash();
  expect(await restart(change)).toEqual(all.slice(0, 2));
  expect(await hash()).toBe(before);
});

sandboxTest("a child as the first release wrote it is applied once, and its pods are left alone", async (sandbox) => {
  const { client } = sandbox;
  const restart = await restarting(sandbox);
  const { spec } = await client.get(Deployment, a);
  const asFirstRelease = async (wanted) => {
    const { ownerReferences } = (await client.get(Deployment, a)).metadata;
    const metadata = { ...a, ownerReferences, annotations: { "kubewright.dev/applied-by": "widget" } };
    await client.apply(Deployment, { ...wanted.get(Deployment), metadata }, { fieldManager: "kubewright-widget" });
  };
  expect(await restart(asFirstRelease)).toEqual(["apply deployments a"]);
  expect((await client.get(Deployment, a)).spec).toEqual(spec);
  // A Job with no labels still gets its template's.
  expect((await client.get(Job, a)).metadata.labels).toMatchObject({ app: "a" });
});
