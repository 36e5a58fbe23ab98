// These tests need a kubeconfig and a clock, which a sandbox does not give. So they have a cluster of their own.
import { execFile } from "node:child_process";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { createClient, findCondition, startOperator } from "kubewright";
import { Namespace, Secret } from "kubewright/kinds";
import { startTestCluster, type TestCluster } from "kubewright/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Database, User } from "../generated/postgres.kubewright.dev/v1/index.js";
import { manualClock } from "../testing/clock.js";
import { queryAs, usePostgres } from "../testing/postgres.js";
import databases from "./database.js";
import users from "./user.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const PACKAGE = dirname(createRequire(import.meta.url).resolve("kubewright/package.json"));
const RECORDS_NAMESPACE = "postgres-system";
const POLL_MS = 300_000;
const PATIENTLY = { timeout: 60_000 };

const postgres = usePostgres();
let cluster: TestCluster;

beforeAll(async () => {
  cluster = await startTestCluster({ crds: [join(ROOT, "crds")] });
  await cluster.client.create(Namespace, { metadata: { name: RECORDS_NAMESPACE } });
}, 300_000);
afterAll(() => cluster.stop());

/** An operator with one ready Database. That and its namespace are called `name`. */
async function running(name: string) {
  await cluster.client.create(Namespace, { metadata: { name } });
  const clock = manualClock();
  const client = await createClient({ kubeconfig: cluster.kubeconfig, clock });
  const logger = { debug() {}, info() {}, warn() {}, error() {}, child: () => logger };
  const controllers = [databases, users];
  const operator = await startOperator({
    controllers,
    client,
    logger,
    namespaces: [name],
    recordsNamespace: RECORDS_NAMESPACE,
  });
  onTestFinished(() => operator.stop().then(() => client.close()));

  const metadata = { name, namespace: name };
  const reasonOf = async (kind: typeof Database | typeof User) =>
    findCondition(await cluster.client.get(kind, metadata), "Ready")?.reason;
  /** The request after each second lets the operator's own requests end before their time is up. */
  const pass = async (ms: number) => {
    for (let passedMs = 0; passedMs < ms; passedMs += 1000) {
      clock.advance(1000);
      await client.get(Database, metadata);
    }
  };
  await cluster.client.create(Database, { metadata, spec: { name } });
  await expect.poll(() => reasonOf(Database), PATIENTLY).toBe("Reconciled");
  return { metadata, reasonOf, pass };
}

async function preview(namespace: string, ...flags: string[]): Promise<string> {
  const target = ["--kubeconfig", cluster.kubeconfig, "--context", "kubewright", "--namespace", namespace];
  const args = [join(PACKAGE, "dist/generator/cli/main.js"), "preview", ...target, ...flags];
  return (await promisify(execFile)(process.execPath, args, { cwd: ROOT })).stdout;
}

test("a role that is dropped by hand shows in a preview, and is back after the next poll", async () => {
  const { metadata, reasonOf, pass } = await running("drift");
  await cluster.client.create(User, { metadata, spec: { name: "shop", database: "drift" } });
  await expect.poll(() => reasonOf(User), PATIENTLY).toBe("Reconciled");
  const { data } = (await cluster.client.get(Secret, metadata)) ?? {};
  await postgres.query("DROP OWNED BY shop; DROP ROLE shop");

  const [judged, looked] = await Promise.all([preview("drift"), preview("drift", "--allow-side-effects")]);
  expect(judged).toContain("judged from the record");
  expect(judged).not.toContain("create role");
  expect(looked).toContain("User drift/drift: create role");
  expect(looked).not.toContain("judged from the record");
  expect(judged + looked).not.toContain(atob(data?.password ?? ""));
  expect((await postgres.contents()).roles).toEqual([]);

  await pass(POLL_MS);
  await expect.poll(() => queryAs(atob(data?.url ?? ""), "SELECT user"), PATIENTLY).toEqual([{ user: "shop" }]);
});

test("a delete goes on within 6 s of the end of an outage of 104 s", async () => {
  const { metadata, reasonOf, pass } = await running("outage");
  await postgres.stop();
  await cluster.client.delete(Database, metadata);
  await expect.poll(() => reasonOf(Database), PATIENTLY).toBe("FinalizeFailed");
  await pass(104_000);
  await postgres.start();
  expect((await postgres.contents()).databases).toEqual(["outage"]);

  await pass(6000);
  await expect.poll(() => cluster.client.get(Database, metadata), PATIENTLY).toBeUndefined();
  expect((await postgres.contents()).databases).toEqual([]);
});
