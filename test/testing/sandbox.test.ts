import { join } from "node:path";
import { requeueAfter } from "kubewright";
import { ConfigMap, Job, Secret } from "kubewright/kinds";
import { withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { scratch } from "../support/files.js";
import { Widget } from "../support/kinds.js";
import { jobSpec, runWidgets, sandboxTest } from "../support/sandbox.js";

sandboxTest("settling waits for real garbage collection", async (sandbox) => {
  const widgets = await runWidgets(sandbox, {
    owns: [ConfigMap],
    reconcile: async (_, ctx) => void (await ctx.apply(ConfigMap, {})),
  });
  await widgets.create();
  await sandbox.settle();
  expect(sandbox.writes).toMatchObject([
    { verb: "apply", resource: "configmaps", name: "a", namespace: sandbox.namespace },
  ]);
  await sandbox.deleteAll(Widget);
  await sandbox.settle();
  expect(await sandbox.client.get(ConfigMap, { name: "a" })).toBeUndefined();
});

sandboxTest(
  "pods can fail",
  async (sandbox) => {
    const widgets = await runWidgets(sandbox, {
      owns: [Job],
      readyCondition: "Ready",
      reconcile: async (_, ctx) => ctx.readyWhen(await ctx.apply(Job, { spec: jobSpec() })),
    });
    await widgets.create();
    expect(await sandbox.waitFor(async () => (await widgets.ready()).reason === "RolloutFailed")).toBe(true);
  },
  { pods: "failed" },
);

sandboxTest(
  "settling waits for a Job that a crash left saved",
  async (sandbox) => {
    await sandbox.client.create(Job, { metadata: { name: "job" }, spec: { ...jobSpec("old"), suspend: true } });
    await sandbox.waitFor(async () => (await sandbox.client.get(Job, { name: "job" })).status.conditions);
    const faults = { delete: ["crash-after"], create: ["500", "500", "500"] };
    sandbox.faults.faultFor = ({ verb, resource }) => (resource === "jobs" ? faults[verb]?.shift() : undefined);
    const widgets = await runWidgets(sandbox, {
      workloads: [Job],
      // Only the first run acts, so that nothing but the recovery brings the Job back.
      async reconcile(_, ctx) {
        if (widgets.runs.length === 1) {
          await ctx.updateWorkload(Job, "job", ({ spec }) => {
            spec.template.spec.containers[0].image = "new";
          });
        }
      },
    });
    await widgets.create();
    await sandbox.settle();
    const job = await sandbox.client.get(Job, { name: "job" });
    expect(job?.spec.template.spec.containers[0].image).toBe("new");
    expect(faults).toEqual({ delete: [], create: [] });
  },
  { pods: "pending" },
);

sandboxTest("a controller has only the rights that it declared", async (sandbox) => {
  const answers = [];
  const reconcile = async ({ metadata }, { client }) =>
    void answers.push(await client.get(Secret, metadata).catch(({ code }) => code));
  const undeclared = await runWidgets(sandbox, { reconcile });
  await undeclared.create();
  await sandbox.settle();
  await runWidgets(sandbox, { reconcile, rbac: [{ apiGroups: [""], resources: ["secrets"], verbs: ["get"] }] });
  await sandbox.settle();
  expect(answers).toEqual([403, undefined]);
});

test("a timeout says what was still happening", async () => {
  const restless = async (sandbox) => {
    const widgets = await runWidgets(sandbox, { reconcile: () => requeueAfter(10) });
    await widgets.create();
    await expect.poll(() => widgets.runs.length).toBeGreaterThan(2);
    await sandbox.settle();
  };
  await expect(withSandbox(restless, { timeoutMs: 100 })).rejects.toThrow(
    /Not settled after 0.1 s:\n {2}- Widget test-\w+\/a is running or due to. Its last run \(timer\) wrote nothing/,
  );
});

sandboxTest("a sample that the server refuses names its file and field", async (sandbox) => {
  const file = join(
    scratch({ "s.yaml": "{apiVersion: test.kubewright.dev/v1, kind: Widget, metadata: {name: a}, spec: {size: big}}" }),
    "s.yaml",
  );
  await expect(sandbox.createFromFile(Widget, file)).rejects.toThrow(/Fill in .*s.yaml.*spec.size/);
});

sandboxTest("a sample's other objects are created too, in the sandbox", async (sandbox) => {
  const text =
    "{apiVersion: test.kubewright.dev/v1, kind: Widget, metadata: {name: a}}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: other}}";
  expect((await sandbox.createFromFile(Widget, join(scratch({ "s.yaml": text }), "s.yaml"))).kind).toBe("Widget");
  expect(await sandbox.client.get(Secret, { name: "s" })).toBeDefined();
});

sandboxTest(
  "clusterWide lets a controller read other namespaces",
  async (sandbox) => {
    const seen = [];
    const reconcile = async (_, ctx) =>
      void seen.push(await ctx.get(Secret, { name: "absent", namespace: "kube-system" }));
    await (await runWidgets(sandbox, { reads: [Secret], reconcile })).create();
    await sandbox.settle();
    expect(seen).toEqual([undefined]);
  },
  { clusterWide: true },
);
