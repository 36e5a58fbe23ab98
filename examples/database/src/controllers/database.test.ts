import { fileURLToPath } from "node:url";
import { findCondition } from "kubewright";
import { CustomResourceDefinition, PersistentVolumeClaim, Pod, Secret, StatefulSet } from "kubewright/kinds";
import { checkConvergence, checkSpecs, type Sandbox, startTestCluster, withSandbox } from "kubewright/testing";
import { expect, onTestFinished, test } from "vitest";
import { Database } from "../generated/db.kubewright.dev/v2/index.js";
import { ServiceMonitor } from "../generated/monitoring.coreos.com/v1/index.js";
import { ROLE_LABEL } from "../objects.js";
import conversion from "../webhooks/database-conversion.js";
import admission from "../webhooks/database.js";
import controller from "./database.js";

const orders = { name: "orders" };
const inProject = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

const ready = async ({ client }: Sandbox) => findCondition(await client.get(Database, orders), "Ready");
const change = ({ client }: Sandbox, spec: object) => client.patch(Database, orders, { type: "merge", body: { spec } });
const pods = async ({ client, namespace }: Sandbox) => (await client.list(Pod, { namespace })).items;
const roles = async (sandbox: Sandbox) => (await pods(sandbox)).map(({ metadata }) => metadata.labels?.[ROLE_LABEL]);
const uids = async (sandbox: Sandbox) => (await pods(sandbox)).map(({ metadata }) => metadata.uid);

/** Returns the commands that its pods are given. */
async function create(sandbox: Sandbox, spec: object = {}): Promise<string[]> {
  const commands: string[] = [];
  await sandbox.onExec(({ pod, command }) => {
    commands.push(`${pod}: ${command.join(" ")}`);
    return { stdout: "1" };
  });
  await sandbox.client.create(Database, { metadata: orders, spec: { image: "engine", storage: "1Gi", ...spec } });
  return commands;
}

async function running(sandbox: Sandbox, spec?: object): Promise<string[]> {
  await sandbox.run(controller);
  const commands = await create(sandbox, spec);
  await sandbox.settle();
  expect(await ready(sandbox)).toMatchObject({ status: "True" });
  return commands;
}

test("a change of parameters restarts the pods, and keeps the password and the roles", () =>
  withSandbox(async (sandbox) => {
    await running(sandbox);
    const [before, secret] = [await uids(sandbox), await sandbox.client.get(Secret, orders)];
    await change(sandbox, { parameters: { max_connections: "200" } });
    await sandbox.settle();
    for (const uid of await uids(sandbox)) expect(before).not.toContain(uid);
    expect(await roles(sandbox)).toEqual(["primary", "replica"]);
    expect(await sandbox.client.get(Secret, orders)).toEqual(secret);
  }));

test("a replica takes over from a failed primary, which comes back as a replica", () =>
  withSandbox(async (sandbox) => {
    const commands = await running(sandbox, { failoverAfterSeconds: 1 });
    await sandbox.setPod("orders-0", "failed");
    await expect.poll(() => roles(sandbox), { timeout: 20_000 }).toEqual([undefined, "primary"]);
    await sandbox.setPod("orders-0", "ready");
    await sandbox.settle();
    expect(commands.slice(-2)).toEqual(["orders-1: dbctl promote", "orders-0: dbctl follow orders-primary"]);
    expect(await ready(sandbox)).toMatchObject({ status: "True" });
  }));

test("more storage reaches the claim template, and restarts no pod", () =>
  withSandbox(async (sandbox) => {
    await running(sandbox);
    const before = await uids(sandbox);
    await change(sandbox, { storage: "2Gi", instances: 3 });
    await sandbox.settle();
    expect((await uids(sandbox)).slice(0, 2)).toEqual(before);
    const claim = await sandbox.client.get(PersistentVolumeClaim, { name: "data-orders-2" });
    expect(claim?.spec.resources?.requests).toEqual({ storage: "2Gi" });
    // Nothing binds claims in a sandbox, so the first two cannot grow.
    expect(await ready(sandbox)).toMatchObject({ status: "False", reason: "ClaimTooSmall" });
  }));

test("a paused database is left alone, and does not claim to be up to date", () =>
  withSandbox(async (sandbox) => {
    await running(sandbox);
    await change(sandbox, { paused: true, instances: 1 });
    await sandbox.settle();
    expect(await pods(sandbox)).toHaveLength(2);
    expect((await ready(sandbox))?.observedGeneration).toBe(1);
  }));

test("the ServiceMonitor follows its CRD's coming and going", async () => {
  // A CRD is the whole cluster's, so this test has a cluster to itself.
  const cluster = await startTestCluster({ crds: [inProject("crds")], conversions: [conversion] });
  onTestFinished(() => cluster.stop());
  const follow = async (sandbox: Sandbox) => {
    await running(sandbox);
    await sandbox.createFromFile(CustomResourceDefinition, inProject("vendor/servicemonitor.yaml"));
    await sandbox.waitFor(() => sandbox.client.get(ServiceMonitor, orders));

    await sandbox.client.delete(CustomResourceDefinition, { name: "servicemonitors.monitoring.coreos.com" });
    await change(sandbox, { instances: 3 });
    await sandbox.waitFor(async () => (await pods(sandbox)).length === 3);
    await sandbox.settle();
    expect(await ready(sandbox)).toMatchObject({ status: "True", observedGeneration: 2 });
  };
  await withSandbox(follow, { cluster, timeoutMs: 60_000 });
});

test("converges whatever goes wrong", { timeout: 600_000 }, () =>
  checkConvergence({
    controllers: [controller],
    timeoutMs: 60_000,
    scenario: {
      create: (sandbox) => create(sandbox, { failoverAfterSeconds: 0 }),
      async failOver(sandbox) {
        await sandbox.setPod("orders-0", "failed");
        await sandbox.waitFor(async () => (await sandbox.client.get(StatefulSet, orders))?.status?.readyReplicas === 1);
      },
    },
    invariant: async (sandbox) => expect((await roles(sandbox)).filter((role) => role === "primary")).toHaveLength(1),
    concurrency: 4,
  }),
);

test("ends the same by any way", () =>
  checkSpecs({
    controllers: [controller],
    sample: inProject("samples/database.yaml"),
    webhooks: [admission],
    prepare: (sandbox) => sandbox.onExec(() => ({ stdout: "1" })),
    // With a short wait, a rollout moves the primary, so which pod that is rightly depends on the past.
    values: { "spec.failoverAfterSeconds": [600] },
    cases: 2,
  }));
