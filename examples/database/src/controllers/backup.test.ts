import { findCondition } from "kubewright";
import { Job, Pod } from "kubewright/kinds";
import { type Sandbox, withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { Backup } from "../generated/db.kubewright.dev/v1/index.js";
import { Database } from "../generated/db.kubewright.dev/v2/index.js";
import controller from "./backup.js";

const monday = { name: "monday" };

async function backUp(sandbox: Sandbox): Promise<void> {
  const { client } = sandbox;
  await sandbox.run(controller);
  await client.create(Backup, { metadata: monday, spec: { database: "orders", destination: "s3://a" } });
  const { metadata } = await client.create(Database, {
    metadata: { name: "orders" },
    spec: { image: "engine", storage: "1Gi" },
  });
  await client.patch(Database, metadata, {
    type: "merge",
    subresource: "status",
    body: { status: { primary: "orders-0" } },
  });
}

test("the Job runs once, and is not made again when it has gone", () =>
  withSandbox(async (sandbox) => {
    await backUp(sandbox);
    await sandbox.waitFor(async () => (await sandbox.client.get(Backup, monday))?.status?.phase === "Succeeded");
    await sandbox.client.delete(Job, monday);
    await sandbox.settle();
    expect(await sandbox.client.get(Job, monday)).toBeUndefined();
    expect(findCondition(await sandbox.client.get(Backup, monday), "Ready")?.status).toBe("True");
  }));

test("a failure shows the end of the Job's log", () =>
  withSandbox(
    async (sandbox) => {
      const { client, namespace } = sandbox;
      await backUp(sandbox);
      const pod = await sandbox.waitFor(async () => (await client.list(Pod, { namespace })).items[0]);
      await sandbox.setLogs(pod.metadata.name, "no space left\n");
      await sandbox.setPods("failed");
      await sandbox.waitFor(async () => (await client.get(Backup, monday))?.status?.phase === "Failed");
      expect(findCondition(await client.get(Backup, monday), "Ready")?.message).toBe("no space left");
    },
    { pods: "pending" },
  ));
