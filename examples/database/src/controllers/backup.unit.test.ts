import { findCondition } from "kubewright";
import { Job, Pod } from "kubewright/kinds";
import { reconcileOnce } from "kubewright/testing";
import { expect, test } from "vitest";
import { Backup } from "../generated/db.kubewright.dev/v1/index.js";
import { Database } from "../generated/db.kubewright.dev/v2/index.js";
import controller from "./backup.js";

const backup = (status?: Backup["status"]) =>
  new Backup({ metadata: { name: "monday" }, spec: { database: "orders", destination: "s3://a" }, status });
const orders = (status?: Database["status"]) =>
  new Database({ metadata: { name: "orders" }, spec: { image: "engine", storage: "1Gi" }, status });
const objects = [orders({ primary: "orders-0" })];

test("it waits for a primary, and then starts a Job", async () => {
  expect((await reconcileOnce(controller, backup(), { objects: [orders()] })).applied).toEqual([]);
  const { applied, status } = await reconcileOnce(controller, backup(), { objects });
  const [container] = applied.find((it) => it instanceof Job)?.spec?.template.spec?.containers ?? [];
  expect(container?.command).toEqual(["dbctl", "backup", "orders-primary", "s3://a"]);
  expect(status?.phase).toBe("Running");
});

test.each([
  ["Succeeded", "Succeeded"],
  ["Running", "Failed"],
] as const)("if its Job is gone when it is %s, it starts no other, and is %s", async (phase, outcome) => {
  const { applied, status } = await reconcileOnce(controller, backup({ phase }), { objects });
  expect(applied).toEqual([]);
  expect(status?.phase).toBe(outcome);
});

test("a failure is told in the Job's last words", async () => {
  const record = await reconcileOnce(controller, backup({ phase: "Running" }), {
    children: [new Job({ status: { conditions: [{ type: "Failed", status: "True" }] } })],
    objects: [new Pod({ metadata: { name: "monday-x", labels: { "db.kubewright.dev/backup": "monday" } } })],
    logs: { "monday-x": "no space left\n" },
  });
  expect(findCondition(record, "Ready")).toMatchObject({ reason: "JobFailed", message: "no space left" });
});

test("another's Job of the same name is not taken for its own", async () => {
  const done = new Job({
    metadata: { name: "monday" },
    status: { conditions: [{ type: "Complete", status: "True" }] },
  });
  const record = await reconcileOnce(controller, backup(), { objects: [...objects, done] });
  expect(record.status?.phase).not.toBe("Succeeded");
  expect(findCondition(record, "Ready")?.status).toBe("False");
});
