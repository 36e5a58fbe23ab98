// The rows of the table in docs/outside-systems.md, against a provider over HTTP.
import { ConfigMap, Secret } from "kubewright/kinds";
import { describe, expect, test } from "vitest";
import { runLine } from "../../runtime/controller/run/run-log-line.js";
import { Widget } from "../support/kinds.js";
import { eventsIn, merge, operate, recordsIn, restoreRecords } from "../support/operators.js";
import { SURE_WAYS } from "../support/provider.js";
import { doAsTold, once, shop, specOf } from "./shop.js";

const orders = { name: "orders" };
const QUICK = { appearsWithinMs: 300 };

const besideRecords = async ({ client, namespace }) =>
  (await Promise.all([ConfigMap, Secret].map((kind) => client.list(kind, { namespace }))))
    .flatMap(({ items }) => items.map(({ metadata }) => metadata.name))
    .filter((name) => name.startsWith("kubewright-"));

describe.each(SURE_WAYS)("found by %s", (foundBy, way) => {
  test("a thing is made, updated and deleted, and nothing of it stays in the cluster", async () => {
    const it = await shop(foundBy, way);
    await it.made(orders);
    await it.edit({ ...orders, size: 2 });
    await it.is(/^Reconciled/);
    expect(it.provider.buckets).toMatchObject([{ name: "orders", size: 2 }]);
    await expect
      .poll(() => it.running.reports.map(runLine).join("\n"))
      .toMatch(/add finalizer, .*create bucket orders, status[^]*update bucket orders/);
    await it.delete();
    await it.is("gone");
    expect(it.provider.changes).toEqual(["POST orders", "PUT orders", "DELETE orders"]);
    await expect.poll(() => besideRecords(it)).toEqual([]);
  });

  test("after a lost reply, a thing that shows late is not made twice", async () => {
    const it = await shop(foundBy, { ...way, appearsWithinMs: 60_000 });
    Object.assign(it.provider, { readsToMiss: 3, trouble: once("POST", "lose-reply") });
    await it.made(orders);
    expect(it.provider.names).toEqual(["orders"]);
  });

  test("a resource that is changed and deleted while its create is in doubt leaves nothing", async () => {
    const it = await shop(foundBy, { ...way, appearsWithinMs: 60_000 });
    it.provider.readsToMiss = 2;
    it.provider.trouble = (method) => (it.provider.buckets.length > 0 ? "down" : method === "POST" && "lose-reply");
    await it.create("a", orders);
    await it.is(/^ReconcileFailed/);
    await it.restart(async () => {
      await it.edit({ name: "other", size: 7 });
      await it.delete();
      it.provider.trouble = () => undefined;
    });
    await it.is("gone");
    expect(it.provider.buckets).toEqual([]);
  });

  test("the key of a precious thing cannot change, and the thing still goes with its resource", async () => {
    const it = await shop(foundBy, way);
    await it.made(orders);
    await it.edit({ name: "sales" });
    await it.is(/^KeyChanged: bucket orders cannot become bucket sales/);
    expect(it.provider.names).toEqual(["orders"]);
    await it.delete();
    await it.is("gone");
    expect(it.provider.changes).toEqual(["POST orders", "DELETE orders"]);
  });

  test("a key that the system refused can be corrected", async () => {
    const it = await shop(foundBy, way);
    it.provider.trouble = (method, { name }) => method === "POST" && name === "typo" && "refuse";
    await it.create("a", { name: "typo" });
    await it.is(/Cannot create bucket typo: the provider refuses that/);
    await it.edit(orders);
    await it.is(/^Reconciled/);
    expect((await recordsIn(it.client))[0].externals.things).toMatchObject([{ key: "orders" }]);
  });

  test("a precious thing that vanishes is made again only when a person says so, and only that once", async () => {
    const it = await shop(foundBy, way);
    await it.made(orders);
    for (let times = 0; times < 2; times++) {
      it.provider.drop("orders");
      it.rerun();
      await it.is(/^Vanished/);
      expect(it.provider.buckets).toEqual([]);
      await doAsTold(it);
      await it.is(/^Reconciled/);
      expect(it.provider.names).toEqual(["orders"]);
    }
  });

  test("a disposable thing is made again, is replaced new first, and is pruned", async () => {
    const it = await shop(foundBy, { ...way, disposable: true });
    await it.made(orders);
    it.provider.drop("orders");
    it.rerun();
    await expect.poll(() => it.provider.names).toEqual(["orders"]);
    for (const wants of [[{ name: "sales" }], []]) {
      await it.edit(...wants);
      await it.is(/^Reconciled/);
    }
    expect(it.provider.changes).toEqual(["POST orders", "POST orders", "POST sales", "DELETE orders", "DELETE sales"]);
  });

  test("of two resources that want one key, one gets it, and the other follows when that lets go", async () => {
    const it = await shop(foundBy, way, { labelSelector: "!other" });
    await it.start({ labelSelector: "other" });
    await Promise.all([
      it.create("a", orders),
      it.client.create(Widget, { metadata: { name: "b", labels: { other: "" } }, spec: specOf(orders) }),
    ]);
    const states = () => Promise.all(["a", "b"].map(it.ready));
    await expect.poll(async () => (await states()).sort().join()).toMatch(/^KeyTaken.*,Reconciled/);
    const [first, second] = (await states())[0].startsWith("Reconciled") ? ["a", "b"] : ["b", "a"];
    expect(await it.ready(second)).toContain(`belongs to Widget ${it.namespace}/${first}`);
    await it.delete(first);
    await it.is(/^Reconciled/, second);
    await it.delete(second);
    await it.is("gone", second);
    expect(it.provider.changes).toEqual(["POST orders", "DELETE orders", "POST orders", "DELETE orders"]);
  });

  test("a lost record makes nothing and lets nothing go, until a person says so", async () => {
    const it = await shop(foundBy, way);
    await it.made(orders);
    await it.restart(() => it.client.deleteAll(ConfigMap, { namespace: it.namespace }));
    await it.is(/^RecordLost/);
    await it.delete();
    await it.is(/^RecordLost.*abandon/);
    await doAsTold(it, "abandon");
    await it.is("gone");
    expect(it.provider.changes).toEqual(["POST orders"]);
  });

  test("a restored resource has its things again", async () => {
    const it = await shop(foundBy, way);
    await it.made(orders);
    await it.restart(async () => {
      const { metadata, spec } = await it.client.get(Widget, { name: "a" });
      await merge(it.client, Widget, "a", { metadata: { finalizers: null } });
      await it.delete();
      await restoreRecords(it.client);
      await it.client.create(Widget, { metadata: { name: "a", annotations: metadata.annotations }, spec });
    });
    await it.is(/^Reconciled/);
    await it.delete();
    await it.is("gone");
    expect(it.provider.changes).toEqual(["POST orders", "DELETE orders"]);
  });
});

describe.each(["key", "mark"])("found by %s", (foundBy) => {
  test("another's thing is never updated or deleted, and an adopted one is kept", async () => {
    const it = await shop(foundBy);
    it.provider.add(orders);
    await it.create("a", { ...orders, size: 2 });
    await it.is(/^NotOurs/);
    await it.delete();
    await it.is("gone");
    expect(it.provider.changes).toEqual([]);

    await it.made({ ...orders, size: 2, adopt: true });
    await it.create("b", { ...orders, adopt: true });
    await it.is(/^KeyTaken/, "b");
    for (const name of ["b", "a"]) {
      await it.delete(name);
      await it.is("gone", name);
    }
    expect(it.provider.buckets).toMatchObject([{ size: 2 }]);

    await it.made({ ...orders, size: 2, adopt: true, onDelete: "delete" });
    await it.delete();
    await it.is("gone");
    expect(it.provider.buckets).toEqual([]);
  });

  test("what takes the name of a thing that vanished is never updated or deleted", async () => {
    const it = await shop(foundBy);
    await it.made(orders);
    it.provider.drop("orders");
    it.rerun();
    await it.is(/^Vanished/);
    it.provider.add({ ...orders, size: 9 });
    it.rerun();
    await it.is(/^NotOurs/);
    await it.delete();
    await it.is("gone");
    expect(it.provider.buckets).toMatchObject([{ size: 9 }]);
  });
});

test("a create that cannot be repeated or looked for waits for a person, and one that was throttled does not", async () => {
  const it = await shop("id");
  const troubles = ["0", "lose-reply"];
  it.provider.trouble = (method) => method === "POST" && troubles.shift();
  await it.create("a", orders);
  await it.is(/^CreateUnknown/);
  expect(it.provider.changes).toEqual(["POST orders"]);
  it.provider.drop("orders");
  await doAsTold(it);
  await it.is(/^Reconciled/);
  expect(it.provider.names).toEqual(["orders"]);
});

test("a create that failed is sent again once the thing would have shown", async () => {
  const it = await shop("mark", QUICK);
  it.provider.trouble = once("POST", "down");
  await it.made(orders);
  expect(it.running.reports.map(({ unready }) => unready?.message)).toContain("bucket orders has yet to appear");
  expect(it.provider.names).toEqual(["orders"]);
});

test("a disposable thing whose create succeeded is not made again while it has never shown", async () => {
  const it = await shop("mark", { ...QUICK, disposable: true });
  it.provider.readsToMiss = Infinity;
  await it.create("a", orders);
  await it.is(/^CreateUnknown/);
  it.provider.buckets[0].toMiss = 0;
  it.rerun();
  await it.is(/^Reconciled/);
  expect(it.provider.changes).toEqual(["POST orders"]);
});

test("a thing that is being made or deleted keeps its resource waiting, and holds no worker", async () => {
  const it = await shop("key", {}, { controller: { concurrency: 1 } });
  it.provider.firstPhase = "busy";
  await it.create("a", orders);
  await it.is(/^ExternalCreating: bucket orders is not ready yet/);
  await it.create("b");
  await it.is(/^Reconciled/, "b");
  it.provider.buckets[0].phase = "ready";
  await it.is(/^Reconciled/);
  await it.delete();
  await it.is(/^ExternalDeleting.*kubewright.dev\/abandon=true/);
  it.provider.drop("orders");
  await it.is("gone");
  expect(it.provider.changes).toEqual(["POST orders", "DELETE orders"]);
});

test("an update that never helps is named, with the field and no value", async () => {
  const it = await shop("key");
  await it.made(orders);
  it.provider.ignoresUpdates = true;
  await it.edit({ ...orders, size: 4711 });
  await it.is(/^Slowed: Updates of bucket orders do not help, so they are being slowed: it differs in size$/);
  await expect.poll(() => eventsIn(it.client)).toContainEqual(expect.stringMatching(/^Slowed/));
  it.provider.ignoresUpdates = false;
  await it.edit({ ...orders, size: 3 });
  await it.is(/^Reconciled/);
});

test("isCurrent takes the place of the comparison, and with no update a difference is not ready", async () => {
  const it = await shop("key", { isCurrent: (want, state) => state.size >= want.size, update: undefined });
  await it.made({ ...orders, size: 5 });
  await it.edit({ ...orders, size: 4 });
  await it.is(/^Reconciled/);
  await it.edit({ ...orders, size: 6 });
  await it.is(/^CannotUpdate/);
});

test("several precious things need `as`, are spared by prune, and go newest first unless they are kept", async () => {
  const it = await shop("key");
  await it.create("a", orders, { name: "logs" });
  await it.is(/Give each its own \{ as/);
  await it.edit({ ...orders, as: "a" }, { name: "logs", as: "b" }, { name: "audit", as: "c", onDelete: "keep" });
  await it.is(/^Reconciled/);
  await it.edit();
  await it.is(/^Reconciled/);
  expect(it.provider.names).toEqual(["orders", "logs", "audit"]);
  await it.delete();
  await it.is("gone");
  expect(it.provider.changes.slice(3)).toEqual(["DELETE logs", "DELETE orders"]);
});

test("without prune, a disposable thing goes only when another has taken its place and is ready", async () => {
  const it = await shop("key", { disposable: true }, { prunes: false });
  await it.made(orders);
  it.provider.firstPhase = "starting";
  await it.edit({ name: "sales" });
  await it.is(/^ExternalCreating/);
  expect(it.provider.names).toEqual(["orders", "sales"]);
  it.provider.firstPhase = "ready";
  it.provider.buckets[1].phase = "ready";
  await it.is(/^Reconciled/);
  for (const wants of [[{ name: "logs" }, { name: "sales" }], [{ name: "logs" }], []]) {
    await it.edit(...wants);
    await it.is(/^Reconciled/);
    expect(it.provider.names).toEqual(["sales", "logs"]);
  }
});

test("code that catches a failed ensure prunes nothing, and is not ready", async () => {
  const reconcile = async ({ spec }, ctx) => {
    for (const want of JSON.parse(spec.text)) await ctx.ensure(it.Bucket, want).catch(() => undefined);
    await ctx.prune().catch(() => undefined);
  };
  const it = await shop("key", { disposable: true }, { controller: { reconcile } });
  await it.made(orders);
  await it.edit({ name: "" });
  await it.is(/^ReconcileFailed: The key of a bucket must be text/);
  expect(it.provider.names).toEqual(["orders"]);
});

test("a precious thing is not deleted if the spec that chose onDelete has changed unseen", async () => {
  const it = await shop("key");
  await it.made({ ...orders, onDelete: "delete" });
  await it.restart(async () => {
    await it.edit({ ...orders, onDelete: "keep" });
    await it.delete();
  });
  await it.is(/^OnDeleteUnknown/);
  await doAsTold(it);
  await it.is("gone");
  expect(it.provider.names).toEqual(["orders"]);
});

test("things go only after finalize, which can wait with notReady", async () => {
  const finalize = async (_, ctx) => {
    if (await ctx.get(ConfigMap, "user")) ctx.notReady("InUse", "it has a user");
  };
  const it = await shop("key", {}, { controller: { reads: [ConfigMap], finalize } });
  await it.client.create(ConfigMap, { metadata: { name: "user" } });
  await it.made(orders);
  await it.delete();
  await it.is("InUse: it has a user");
  expect(it.provider.names).toEqual(["orders"]);
  await it.client.delete(ConfigMap, { name: "user" });
  await it.is("gone");
  expect(it.provider.names).toEqual([]);
});

test("a resource whose finalizer was removed leaves its things, which the log names, and frees their keys", async () => {
  const it = await shop("key");
  await it.made(orders);
  await it.restart(async () => {
    await merge(it.client, Widget, "a", { metadata: { finalizers: null } });
    await it.delete();
  });
  await expect.poll(() => it.running.logger.lines.join()).toMatch(/were not deleted.*bucket orders/);
  await it.create("b", { ...orders, adopt: true });
  await it.is(/^Reconciled/, "b");
  expect(it.provider.changes).toEqual(["POST orders"]);
});

test("a thing whose external is no longer declared holds its resource", async () => {
  const it = await shop("key", {}, { controller: { finalizer: "example.com/a", finalize() {} } });
  await it.made(orders);
  await it.running.operator.stop();
  await it.delete();
  await operate(it.endpoint, Widget, { readyCondition: "Ready", finalizer: "example.com/a", finalize() {} });
  await it.is(/^ExternalUndeclared: bucket orders/);
});

test("no want reaches a record", async () => {
  const reconcile = (_, ctx) => ctx.ensure(it.Bucket, { ...orders, password: "hunter2" });
  const it = await shop("id", { repeatable: true }, { controller: { reconcile } });
  it.provider.trouble = () => "down";
  await it.create("a");
  await it.is(/^ReconcileFailed/);
  expect(JSON.stringify(await it.client.list(ConfigMap, { namespace: it.namespace }))).not.toContain("hunter2");
});
