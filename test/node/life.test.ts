// A customer's whole life with examples/database, as real pods. docs/architecture.md says how to run it.
import { createClient, findCondition } from "kubewright";
import {
  CustomResourceDefinition,
  Deployment,
  Lease,
  Namespace,
  PersistentVolume,
  Pod,
  ValidatingWebhookConfiguration,
} from "kubewright/kinds";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Database as V1 } from "../../examples/database/src/generated/db.kubewright.dev/v1/index.js";
import { Database } from "../../examples/database/src/generated/db.kubewright.dev/v2/index.js";
import { sleep } from "../../runtime/core/clock.js";
import { unique } from "../support/cluster.js";
import { helm, HELMS } from "../support/helm.js";
import { currentChart, engineImage, lastReleaseChart, setting } from "./releases.js";

const kubeconfig = setting("KUBECONFIG", "the kubeconfig of a throwaway cluster that has a node");
const CRDS = ["databases", "backups"].map((plural) => ({ name: `${plural}.db.kubewright.dev` }));
const WRITE_EVERY_MS = 100;

let client, last, current, engine;
beforeAll(async () => {
  client = await createClient({ kubeconfig });
  for (const crd of CRDS) {
    if (await client.get(CustomResourceDefinition, crd)) throw new Error(`${crd.name} exists, and would be deleted.`);
  }
  [last, current, engine] = await Promise.all([lastReleaseChart(), currentChart(), engineImage()]);
});
afterAll(() => client.close());

const eventually = (look) => expect.poll(look, { timeout: 120_000, interval: 200 });

/** Valid writes through both versions, with no retry. Each needs the webhooks, and one in two the converter. */
function keepWriting(ref) {
  const tally = { accepted: 0, refused: [], isOn: true };
  const writing = (async () => {
    for (let count = 0; tally.isOn; count++) {
      const body = { spec: { failoverAfterSeconds: 1000 + count } };
      await client.patch(count % 2 ? V1 : Database, ref, { type: "merge", body, maxRetries: 0 }).then(
        () => tally.accepted++,
        (error) => tally.refused.push(error.message),
      );
      await sleep(WRITE_EVERY_MS);
    }
  })();
  const stop = async () => {
    tally.isOn = false;
    await writing;
    return tally;
  };
  onTestFinished(stop);
  return stop;
}

async function newCustomer(program) {
  const [system, namespace] = [unique("system"), unique("team")];
  const volumes = [0, 1, 2, 3].map((index) => ({ name: `${namespace}-${index}` }));
  const run = (verb, ...args) =>
    helm([verb, "database", ...args, "--namespace", system, "--kubeconfig", kubeconfig], undefined, program);
  onTestFinished(async () => {
    await client.deleteAll(Database, { namespace }).catch(() => undefined);
    await run("uninstall", "--no-hooks");
    for (const crd of CRDS) await client.delete(CustomResourceDefinition, crd);
    await client.delete(ValidatingWebhookConfiguration, { name: "database-crds" });
    for (const name of [system, namespace]) await client.delete(Namespace, { name });
    for (const volume of volumes) await client.delete(PersistentVolume, volume);
    await eventually(() => Promise.all(CRDS.map((crd) => client.get(CustomResourceDefinition, crd)))).toEqual([
      undefined,
      undefined,
    ]);
  }, 180_000);
  await client.create(Namespace, { metadata: { name: namespace } });
  // A cluster with a default storage class makes its own.
  for (const metadata of volumes) {
    const spec = {
      capacity: { storage: "1Gi" },
      accessModes: ["ReadWriteOnce"],
      hostPath: { path: `/var/lib/${metadata.name}` },
    };
    await client.create(PersistentVolume, { metadata, spec });
  }
  const podsIn = async (selection) => (await client.list(Pod, selection)).items;
  return {
    system,
    namespace,
    run,
    podsIn,
    /** Resolves once no pod of the revision before is left. */
    async ship(...args) {
      const { code, stderr } = await run(...args, "--wait");
      expect(code, stderr).toBe(0);
      const isReady = (pod) => !pod.metadata.deletionTimestamp && findCondition(pod, "Ready")?.status === "True";
      const ours = { namespace: system, labelSelector: "app.kubernetes.io/name!=pre-delete" };
      await eventually(async () => (await podsIn(ours)).map(isReady)).toEqual(Array(6).fill(true));
    },
    /** After an install, kube-proxy routes the new Service a moment after its first pod is ready. */
    async createDatabase(name) {
      const database = { metadata: { name, namespace }, spec: { image: engine, storage: "1Gi" } };
      await eventually(() => client.create(Database, database, { dryRun: true })).toBeDefined();
      await client.create(Database, database);
      await this.reconciles(name);
    },
    async reconciles(name) {
      const read = () => client.get(Database, { name, namespace });
      const { generation } = (await read()).metadata;
      await eventually(async () => findCondition(await read(), "Ready")).toSatisfy(
        (ready) => ready?.status === "True" && ready.observedGeneration >= generation,
      );
    },
    holderOf: async (name) =>
      (await client.get(Lease, { name: `kubewright-${name}`, namespace: system })).spec.holderIdentity,
  };
}

async function killLeader(it) {
  const holder = await it.holderOf("database");
  await client.delete(Pod, { name: holder.split("_")[0], namespace: it.system }, { gracePeriodSeconds: 0 });
  await eventually(() => it.holderOf("database")).toSatisfy((next) => next !== "" && next !== holder);
}

/** Gives the exit code of a pod that is deleted while its modules load. After a lost SIGTERM, that is SIGKILL's 137. */
async function exitAtEarlySigterm(it) {
  const { spec } = (await client.get(Deployment, { name: "database-backup", namespace: it.system })).spec.template;
  const containers = spec.containers.map((one) => ({ ...one, env: [...one.env, { name: "SLOW_START", value: "1" }] }));
  const ref = { name: "slow", namespace: it.system };
  await client.create(Pod, { metadata: { ...ref, finalizers: ["example.com/read"] }, spec: { ...spec, containers } });
  await eventually(() => client.logs(ref).catch(() => "")).toContain("Loading");
  await client.delete(Pod, ref);
  const exitCode = async () => (await client.get(Pod, ref)).status.containerStatuses[0].state.terminated?.exitCode;
  await eventually(exitCode).toBeDefined();
  return exitCode().finally(() => client.patch(Pod, ref, { type: "merge", body: { metadata: { finalizers: null } } }));
}

test.for(HELMS)("with %s", async (program, { annotate }) => {
  const it = await newCustomer(program);
  const orders = { name: "orders", namespace: it.namespace };
  const children = async () =>
    (await it.podsIn({ namespace: it.namespace })).map(({ metadata, status }) => [
      metadata.uid,
      status.containerStatuses[0].restartCount,
    ]);

  await it.ship("install", last, "--create-namespace");
  await it.createDatabase("orders");
  const before = await children();
  expect(before).toHaveLength(2);
  const stopWriting = keepWriting(orders);

  for (const step of [
    ["upgrade", current],
    ["rollback", "1"],
    ["upgrade", current],
  ]) {
    await it.ship(...step);
    await it.reconciles("orders");
  }
  for (let kills = 0; kills < 2; kills++) {
    await killLeader(it);
    await it.reconciles("orders");
  }
  expect(await exitAtEarlySigterm(it)).toBe(0);

  const refusal = await it.run("uninstall");
  expect(refusal.code).toBe(1);
  expect(refusal.stdout + refusal.stderr).toContain(`Database ${it.namespace}/orders`);
  await it.ship("rollback", "4");
  await it.reconciles("orders");

  const { accepted, refused } = await stopWriting();
  await annotate(`${accepted} writes were accepted, and ${refused.length} refused.`);
  expect(refused).toEqual([]);
  expect(accepted).toBeGreaterThan(0);
  expect(await children()).toEqual(before);

  await client.delete(Database, orders);
  expect(await it.run("uninstall", "--wait")).toMatchObject({ code: 0 });
  expect([await it.holderOf("database"), await it.holderOf("backup")]).toEqual(["", ""]);

  await it.ship("install", current);
  await it.createDatabase("invoices");
  expect((await client.get(V1, { ...orders, name: "invoices" })).spec.replicas).toBe(2);
});
