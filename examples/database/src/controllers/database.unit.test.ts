import { findCondition } from "kubewright";
import { PersistentVolumeClaim, Pod, Secret, StatefulSet } from "kubewright/kinds";
import { type ExecHandler, reconcileOnce, type ReconcileOnceOptions } from "kubewright/testing";
import { Counter } from "prom-client";
import { expect, test } from "vitest";
import { Database } from "../generated/db.kubewright.dev/v2/index.js";
import { ServiceMonitor } from "../generated/monitoring.coreos.com/v1/index.js";
import { DATABASE_LABEL, ROLE_LABEL } from "../objects.js";
import controller from "./database.js";

const now = Date.parse("2030-01-01T00:01:00Z");
const labels = { [DATABASE_LABEL]: "orders" };

/** No server fills in defaults here, so the spec has them all. */
async function run(spec: object, status: Database["status"], options: ReconcileOnceOptions = {}) {
  const failovers = new Counter({ name: "failovers", help: "Failovers.", registers: [] });
  const db = new Database({
    metadata: { name: "orders" },
    spec: { image: "engine", instances: 3, storage: "10Gi", failoverAfterSeconds: 30, ...spec },
    status,
  });
  const record = await reconcileOnce(controller, db, { now, deps: { failovers }, ...options });
  return { ...record, ready: findCondition(record, "Ready"), failovers: (await failovers.get()).values[0]?.value };
}

const pod = (index: number, role: string, ready: "True" | "False") =>
  new Pod({
    metadata: { name: `orders-${index}`, labels: { ...labels, [ROLE_LABEL]: role } },
    status: { conditions: [{ type: "Ready", status: ready }] },
  });
const primaryIsDown = [pod(0, "primary", "False"), pod(1, "replica", "True"), pod(2, "replica", "True")];
const secondIsAhead: ExecHandler = ({ pod }) => ({ stdout: pod === "orders-2" ? "90\n" : "80\n" });

const claim = (storage: string) =>
  new PersistentVolumeClaim({
    metadata: { name: "data-orders-0", labels },
    spec: { resources: { requests: { storage } } },
    status: { phase: "Bound" },
  });

test("a new database gets its children, and is not ready yet", async () => {
  const { applied, ready } = await run({}, undefined);
  expect(applied.map(({ kind }) => kind)).toEqual([
    "Secret",
    "ConfigMap",
    "Service",
    "Service",
    "ServiceMonitor",
    "StatefulSet",
  ]);
  expect(applied.find((it) => it instanceof StatefulSet)?.spec?.replicas).toBe(3);
  expect(ready).toMatchObject({ status: "False", reason: "NoPrimary" });
});

test("the pods get the priority class", async () => {
  const { applied } = await run({ priorityClassName: "critical" }, undefined);
  expect(applied.find((it) => it instanceof StatefulSet)?.spec?.template.spec?.priorityClassName).toBe("critical");
});

test("it needs no ServiceMonitor CRD", async () => {
  const { applied, error } = await run({}, undefined, { absent: [ServiceMonitor] });
  expect(error).toBeUndefined();
  expect(applied.map(({ kind }) => kind)).not.toContain("ServiceMonitor");
});

test("the password stays what it is", async () => {
  const { applied } = await run({}, undefined, { children: [new Secret({ stringData: { password: "first" } })] });
  expect(applied.find((it) => it instanceof Secret)?.stringData).toEqual({ password: "first" });
});

test("while paused it changes nothing", async () => {
  const { applied, execs, status } = await run({ paused: true }, { primary: "orders-0" }, { objects: primaryIsDown });
  expect(applied).toEqual([]);
  expect(execs).toEqual([]);
  expect(status).toEqual({ primary: "orders-0" });
});

test("a primary that has just gone down is given its time", async () => {
  const { status, result } = await run({}, { primary: "orders-0" }, { objects: primaryIsDown });
  expect(status).toMatchObject({ primary: "orders-0", primaryLostAt: "2030-01-01T00:01:00.000Z" });
  expect(result?.afterMs).toBe(30_000);
});

test("after that, the replica that is furthest ahead takes over, once the old primary is out of the Service", async () => {
  const lost = { primary: "orders-0", primaryLostAt: "2030-01-01T00:00:30Z" };
  const { status, execs, updated, failovers } = await run({}, lost, { objects: primaryIsDown, exec: secondIsAhead });
  expect(status?.primary).toBe("orders-2");
  expect(execs.at(-1)).toMatchObject({ pod: "orders-2", command: ["dbctl", "promote"] });
  const roles = updated.map(({ metadata }) => `${metadata.name} ${metadata.labels?.[ROLE_LABEL]}`);
  expect(roles).toEqual(["orders-0 undefined", "orders-2 primary"]);
  expect(failovers).toBe(1);
});

test("a replica that does not answer holds up no failover", async () => {
  const exec: ExecHandler = ({ pod }) => (pod === "orders-2" ? { exitCode: 1 } : { stdout: "80" });
  const { status } = await run({ failoverAfterSeconds: 0 }, { primary: "orders-0" }, { objects: primaryIsDown, exec });
  expect(status?.primary).toBe("orders-1");
});

test("if the status is lost, the primary stays the primary", async () => {
  const { status, execs } = await run({}, undefined, {
    objects: [pod(0, "replica", "True"), pod(1, "primary", "True")],
  });
  expect(status?.primary).toBe("orders-1");
  expect(execs).toEqual([]);
});

test("a promotion that fails is not forgotten, and its pod gets no traffic", async () => {
  const exec: ExecHandler = (call) =>
    call.command[1] === "promote" ? { exitCode: 1, stderr: "busy" } : secondIsAhead(call);
  const { status, ready, updated } = await run(
    { failoverAfterSeconds: 0 },
    { primary: "orders-0" },
    { objects: primaryIsDown, exec },
  );
  expect(status?.primary).toBe("orders-2");
  expect(ready?.message).toBe("dbctl promote in orders-2 exited with 1: busy");
  expect(updated.map(({ metadata }) => metadata.name)).toEqual(["orders-0"]);
});

test("a claim grows, and is left alone at the same size in other words", async () => {
  expect((await run({}, undefined, { objects: [claim("5Gi")] })).updated).toMatchObject([claim("10Gi")]);
  expect((await run({}, undefined, { objects: [claim("10240Mi")] })).updated).toEqual([]);
});

test("storage cannot shrink", async () => {
  const { ready, applied } = await run({}, undefined, { objects: [claim("20Gi")] });
  expect(ready).toMatchObject({ status: "False", reason: "CannotShrink" });
  expect(applied.map(({ kind }) => kind)).not.toContain("StatefulSet");
});
