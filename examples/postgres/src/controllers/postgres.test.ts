import { findCondition } from "kubewright";
import { CoreEvent, Secret } from "kubewright/kinds";
import { type Sandbox, withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { Database, User } from "../generated/postgres.kubewright.dev/v1/index.js";
import { queryAs, usePostgres } from "../testing/postgres.js";
import databases from "./database.js";
import users from "./user.js";

const postgres = usePostgres();
const [orders, shop] = [{ name: "orders" }, { name: "shop" }];
const NOTHING = { databases: [], roles: [] };

const inSandbox = (name: string, body: (sandbox: Sandbox) => Promise<void>) =>
  test(name, () => withSandbox(body, { timeoutMs: 60_000 }));

/** The User comes first, and so has to wait for its Database. */
async function running(sandbox: Sandbox, { database = "orders", role = "shop" } = {}) {
  const stop = await sandbox.run(databases, users);
  await sandbox.client.create(User, {
    metadata: shop,
    spec: { name: role, database: "orders", privileges: ["CONNECT", "CREATE"] },
  });
  await sandbox.client.create(Database, { metadata: orders, spec: { name: database } });
  await sandbox.settle();
  expect(findCondition(await sandbox.client.get(User, shop), "Ready")).toMatchObject({ status: "True" });
  return stop;
}

async function secretOf({ client }: Sandbox) {
  const { data } = (await client.get(Secret, shop)) ?? {};
  return { password: atob(data?.password ?? ""), url: atob(data?.url ?? "") };
}

async function deleteBoth(sandbox: Sandbox) {
  await sandbox.deleteAll(Database);
  await sandbox.deleteAll(User);
  await sandbox.waitFor(async () => !(await sandbox.client.get(Database, orders)));
}

inSandbox("an edit of the database's name makes no second one, and nothing leaks", async (sandbox) => {
  await running(sandbox);
  await sandbox.client.patch(Database, orders, { type: "merge", body: { spec: { name: "sales" } } });
  await sandbox.settle();
  expect(findCondition(await sandbox.client.get(Database, orders), "Ready")?.reason).toBe("KeyChanged");
  expect(await postgres.contents()).toEqual({ databases: ["orders"], roles: ["shop"] });
  await deleteBoth(sandbox);
  expect(await postgres.contents()).toEqual(NOTHING);
});

inSandbox("of two resources that name one database, one gets it, and deleting both drops it", async (sandbox) => {
  const { client, namespace } = sandbox;
  const all = async () => (await client.list(Database, { namespace })).items;
  const from = postgres.log.length;
  await sandbox.run(databases);
  await Promise.all(["a", "b"].map((name) => client.create(Database, { metadata: { name }, spec: orders })));
  await sandbox.settle();
  expect((await all()).map((it) => findCondition(it, "Ready")?.reason).sort()).toEqual(["KeyTaken", "Reconciled"]);
  expect(postgres.log.slice(from).match(/CREATE DATABASE/g)).toHaveLength(1);
  await sandbox.deleteAll(Database);
  await sandbox.waitFor(async () => (await all()).length === 0);
  expect(await postgres.contents()).toEqual(NOTHING);
});

inSandbox("a deleted Database waits for its User, whose tables outlast it", async (sandbox) => {
  await running(sandbox);
  const { url } = await secretOf(sandbox);
  await sandbox.client.delete(Database, orders);
  await sandbox.settle();
  expect(findCondition(await sandbox.client.get(Database, orders), "Ready")).toMatchObject({
    reason: "InUse",
    message: "Delete its Users first: shop",
  });
  await queryAs(url, "CREATE SCHEMA shop; CREATE TABLE carts AS SELECT 1 AS id");

  // A second User holds the Database while the first goes.
  await sandbox.client.create(User, { metadata: { name: "audit" }, spec: { name: "audit", database: "orders" } });
  await sandbox.client.delete(User, shop);
  await sandbox.settle();
  expect(await postgres.contents()).toEqual({ databases: ["orders"], roles: [] });
  expect(await postgres.query("TABLE shop.carts", "orders")).toEqual([{ id: 1 }]);
  await deleteBoth(sandbox);
  expect(await postgres.contents()).toEqual(NOTHING);
});

inSandbox("the Secret's URL logs in, also after more runs, and no password is shown", async (sandbox) => {
  const stop = await running(sandbox);
  const { url, password } = await secretOf(sandbox);
  await stop();
  sandbox.writes.length = 0;
  await sandbox.run(databases, users);
  await sandbox.settle();
  expect(sandbox.writes).toEqual([]);
  expect(await secretOf(sandbox)).toEqual({ url, password });
  expect(await queryAs(url, "SELECT current_user")).toEqual([{ current_user: "shop" }]);

  const events = await sandbox.client.list(CoreEvent, { namespace: sandbox.namespace });
  const shown = JSON.stringify([sandbox.logs, postgres.log, events, await sandbox.client.get(User, shop)]);
  for (const secret of [password, postgres.password]) expect(shown).not.toContain(secret);
});

inSandbox("a password and privileges that were changed by hand are put right", async (sandbox) => {
  await running(sandbox);
  const { url } = await secretOf(sandbox);
  await postgres.query("ALTER ROLE shop PASSWORD 'other'; GRANT TEMPORARY ON DATABASE orders TO shop");
  await expect(queryAs(url, "SELECT")).rejects.toThrow("password authentication failed");
  await sandbox.client.patch(User, shop, { type: "merge", body: { metadata: { labels: { run: "again" } } } });
  await sandbox.settle();
  await expect(queryAs(url, "CREATE TEMPORARY TABLE t ()")).rejects.toThrow("permission denied");
});

inSandbox("a deleted Secret comes back with a new password, which the role gets", async (sandbox) => {
  await running(sandbox);
  const old = await secretOf(sandbox);
  await sandbox.client.delete(Secret, shop);
  await sandbox.settle();
  await queryAs((await secretOf(sandbox)).url, "SELECT");
  await expect(queryAs(old.url, "SELECT")).rejects.toThrow("password authentication failed");
});

inSandbox("another's database and role are left as they are", async (sandbox) => {
  await postgres.query("CREATE DATABASE legacy");
  await postgres.query("CREATE ROLE legacy");
  await running(sandbox);
  const metadata = { name: "legacy" };
  await sandbox.client.create(Database, { metadata, spec: metadata });
  await sandbox.client.create(User, { metadata, spec: { name: "legacy", database: "orders" } });
  await sandbox.settle();
  for (const it of [await sandbox.client.get(Database, metadata), await sandbox.client.get(User, metadata)]) {
    expect(findCondition(it, "Ready")?.reason).toBe("NotOurs");
  }
  await deleteBoth(sandbox);
  expect(await postgres.contents()).toEqual({ databases: ["legacy"], roles: ["legacy"] });
});

inSandbox("names stay text in SQL, and those that PostgreSQL would cut are refused", async (sandbox) => {
  const [database, role] = [`Jo's "orders" \\ é --`, `Jo's "shop"; \\ @:/ $1`];
  await running(sandbox, { database, role });
  const { url } = await secretOf(sandbox);
  expect(await queryAs(url, "SELECT current_database() AS database, user AS role")).toEqual([{ database, role }]);
  await deleteBoth(sandbox);
  expect(await postgres.contents()).toEqual(NOTHING);

  const name = "é".repeat(32);
  await expect(sandbox.client.create(Database, { metadata: orders, spec: { name } })).rejects.toThrow("63 bytes");
  const user = { metadata: shop, spec: { name, database: "orders" } };
  await expect(sandbox.client.create(User, user)).rejects.toThrow("63 bytes");
});
