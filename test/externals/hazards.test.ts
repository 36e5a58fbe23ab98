// What a restore, another writer, a new release or a great number of things could do to an outside thing.
import { defineExternal } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { expect, test } from "vitest";
import { deferred } from "../../runtime/core/async.js";
import { Widget } from "../support/kinds.js";
import { eventsIn, merge, recordsIn } from "../support/operators.js";
import { doAsTold, once, shop, specOf } from "./shop.js";

const orders = { name: "orders" };

const claimsOf = ({ namespace }) => ({ namespace, labelSelector: "kubewright.dev/claim" });

/** The garbage collector does this after a restore that gives the records new uids. */
const loseClaims = (it) => it.client.deleteAll(ConfigMap, claimsOf(it));

const sideBySide = (it) => async (widget, ctx) => {
  const wants = JSON.parse(widget.spec.text);
  await Promise.all(wants.map(({ name, ...options }) => ctx.ensure(it().Bucket, { name, size: 1 }, options)));
};

test("a thing whose claim is lost is not adopted by another resource", async () => {
  let served = "a";
  const it = await shop("key", {}, { controller: { filter: ({ metadata }) => metadata.name === served } });
  await it.made(orders);
  await it.restart(async () => {
    await loseClaims(it);
    served = "b";
  });
  await it.create("b", { ...orders, size: 2, adopt: true });
  await it.is(/^KeyTaken/, "b");
  expect(it.provider.changes).toEqual(["POST orders"]);
});

test("a claim that is restored with no owner gets its record as one", async () => {
  const it = await shop("key");
  await it.made(orders);
  const claim = async () => (await it.client.list(ConfigMap, claimsOf(it))).items[0].metadata;
  const { name, ownerReferences } = await claim();
  await it.restart(() => merge(it.client, ConfigMap, name, { metadata: { ownerReferences: null } }));
  await expect.poll(claim).toMatchObject({ ownerReferences });
});

test("a resource with an old record is not ready on a thing that is now another's", async () => {
  const it = await shop("key", { disposable: true });
  await it.made(orders);
  const selector = { namespace: it.namespace, labelSelector: "kubewright.dev/record" };
  const [{ metadata, data }] = (await it.client.list(ConfigMap, selector)).items;
  await it.edit();
  await it.is(/^Reconciled/);
  await it.create("b", orders);
  await it.is(/^Reconciled/, "b");
  await it.restart(async () => {
    await merge(it.client, ConfigMap, metadata.name, { data });
    await it.edit(orders);
  });
  await it.is(/^KeyTaken/);
});

/** `a` has given up a create of unknown result, and `b` has made that thing to keep. Gives the old record of `a` back. */
async function withOldDoubt(options) {
  const it = await shop("key", { appearsWithinMs: 60_000 }, options);
  it.provider.trouble = once("POST", "down");
  await it.create("a", orders);
  await it.is(/^ExternalCreating/);
  const selector = { namespace: it.namespace, labelSelector: "kubewright.dev/record" };
  const [{ metadata, data }] = (await it.client.list(ConfigMap, selector)).items;
  await it.restart(async () => {
    it.Bucket.appearsWithinMs = 0;
    await it.edit({ name: "sales" });
  });
  await it.is(/^Reconciled/);
  await it.create("b", { ...orders, onDelete: "keep" });
  await it.is(/^Reconciled/, "b");
  return Object.assign(it, { restoreOld: () => merge(it.client, ConfigMap, metadata.name, { data }) });
}

test.each(["orders", "logs"])("an old create in doubt takes no thing of another, while %s is wanted", async (name) => {
  const it = await withOldDoubt();
  await it.restart(async () => {
    await it.restoreOld();
    await it.edit({ name });
  });
  await it.is(/^(Key|Vanished)/);
  await it.delete("b");
  await it.is("gone", "b");
  if (name === "orders") await it.is(/^Vanished.*may not be the one/);
  await it.delete();
  await it.is("gone");
  expect(it.provider.names).toContain("orders");
});

test("an old create in doubt takes no thing of another whose claim is lost", async () => {
  let served = ["a", "b"];
  const it = await withOldDoubt({ controller: { filter: ({ metadata }) => served.includes(metadata.name) } });
  await it.restart(async () => {
    served = ["a"];
    await it.restoreOld();
    await loseClaims(it);
    await it.edit({ ...orders, size: 2 });
  });
  await it.is(/^(KeyTaken|Reconciled)/);
  expect(it.provider.changes).toEqual(["POST sales", "POST orders"]);
});

test("a thing that is replaced between two looks by one with another's mark is left alone", async () => {
  const it = await shop("key");
  await it.made(orders);
  await it.restart(async () => {
    it.provider.drop("orders");
    it.provider.add({ ...orders, tag: "theirs" });
    await it.edit({ ...orders, size: 2 });
  });
  await it.is(/^(NotOurs|Reconciled)/);
  await it.delete();
  await it.is("gone");
  expect(it.provider.changes).toEqual(["POST orders"]);
});

test("no create is sent for a thing that a restore takes from the record while its key is being claimed", async () => {
  const it = await shop("key", { disposable: true });
  await it.made();
  const selector = { namespace: it.namespace, labelSelector: "kubewright.dev/record" };
  const [{ metadata, data }] = (await it.client.list(ConfigMap, selector)).items;
  await it.running.operator.stop();
  const [restored, otherMade] = [deferred(), deferred()];
  let isFirstClaim = true;
  const send = async (request, cancellation) => {
    if (isFirstClaim && request.method === "POST" && request.path.includes("/configmaps")) {
      isFirstClaim = false;
      await merge(it.client, ConfigMap, metadata.name, { data });
      restored.resolve();
      await otherMade.promise;
    }
    return it.client.parts.connections.send(request, cancellation);
  };
  const reconcile = async (_, ctx) => {
    const other = restored.promise.then(() => ctx.ensure(it.Bucket, { name: "logs" })).finally(otherMade.resolve);
    await Promise.all([ctx.ensure(it.Bucket, orders), other]);
  };
  await it.edit(orders);
  await it.startWith({ reconcile }, { client: it.client.derive({}, { send }) });
  await it.is(/^(Reconciled|NotOurs)/);
  await it.delete();
  await it.is("gone");
  expect(it.provider.changes).toContain("POST orders");
  expect(it.provider.names).toEqual([]);
});

test("an empty thing under the name of one that vanished is used only once a person says so", async () => {
  const it = await shop("key");
  await it.made(orders);
  it.provider.drop("orders");
  it.rerun();
  await it.is(/^Vanished/);
  it.provider.add(orders);
  it.rerun();
  await it.is(/^Vanished.*may not be the one/);
  await doAsTold(it);
  await it.is(/^Reconciled/);
  it.provider.drop("orders");
  it.rerun();
  await it.is(/^Vanished.*no longer exists/);
  expect(it.provider.changes).toEqual(["POST orders"]);
});

test("a forget that came too late does not count when the thing vanishes afterwards", async () => {
  const it = await shop("mark", { appearsWithinMs: 0 });
  it.provider.readsToMiss = Infinity;
  await it.create("a", orders);
  await it.is(/^CreateUnknown/);
  await it.restart(async () => {
    await doAsTold(it);
    it.provider.readsToMiss = 0;
    it.provider.buckets[0].toMiss = 0;
  });
  await it.is(/^Reconciled/);
  it.provider.drop("orders");
  it.rerun();
  await it.is(/^Vanished/);
});

test("a repeated create that is refused says nothing of the first", async () => {
  const it = await shop("id", { repeatable: true });
  it.provider.trouble = (method) => method === "POST" && (it.provider.buckets.length > 0 ? "refuse" : "lose-reply");
  await it.create("a", orders);
  await it.is(/refuses that/);
  await it.delete();
  await it.is(/refuses that.*forget.*abandon/);
  await it.restart(() => Object.assign(it.provider, { trouble: () => undefined }));
  await it.is("gone");
  expect(it.provider.buckets).toEqual([]);
});

test("a create is not sent again at a name that now has another's mark", async () => {
  const it = await shop("key");
  it.provider.trouble = (method) => {
    if (method !== "POST" || it.provider.buckets.length > 0) return undefined;
    it.provider.add({ ...orders, tag: "theirs" });
    return "down";
  };
  await it.create("a", orders);
  await it.is(/^NotOurs/);
  expect(it.provider.changes).toEqual([]);
});

test("a thing that another makes between our look and our create is never updated or deleted", async () => {
  const it = await shop("key");
  it.provider.trouble = (method) => {
    if (method === "POST" && it.provider.buckets.length === 0) it.provider.add({ ...orders, size: 9 });
  };
  await it.create("a", orders);
  await it.is(/^(NotOurs|Reconciled)/);
  await it.delete();
  await it.is("gone");
  expect(it.provider.buckets).toMatchObject([{ ...orders, size: 9 }]);
});

test("an Event names a thing that only its key shows to come from a create of unknown result", async () => {
  const it = await shop("key");
  await it.create("b", { name: "sales" });
  await it.is(/^Reconciled/, "b");
  it.provider.trouble = once("POST", "lose-reply");
  await it.made(orders);
  const presumed = async () => (await eventsIn(it.client)).filter((line) => line.startsWith("PresumedOurs"));
  await expect.poll(presumed, { timeout: 10_000 }).toEqual([expect.stringContaining("bucket orders")]);
});

test("a new thing that shows, and is then missed, is not made twice", async () => {
  const it = await shop("mark", { disposable: true, appearsWithinMs: 60_000 });
  await it.made(orders);
  it.provider.buckets[0].toMiss = 2;
  await it.edit({ ...orders, size: 2 });
  await it.is(/^Reconciled/);
  await it.delete();
  await it.is("gone");
  expect(it.provider.changes).toEqual(["POST orders", "PUT orders", "DELETE orders"]);
});

test("a release that keeps its things spares one that no run of it has ensured", async () => {
  const it = await shop("key");
  await it.made(orders);
  await it.restart(async () => {
    it.Bucket.onDelete = "keep";
    await it.delete();
  });
  await it.is("gone");
  expect(it.provider.names).toEqual(["orders"]);
});

test("a release that makes its things precious neither replaces nor prunes one", async () => {
  const it = await shop("key", { disposable: true });
  await it.made(orders);
  await it.restart(async () => {
    it.Bucket.disposable = false;
    await it.edit({ name: "sales" });
  });
  await it.is(/^KeyChanged/);
  await it.edit();
  await it.is(/^Reconciled/);
  expect(it.provider.changes).toEqual(["POST orders"]);
});

test("a release that renames an external makes no empty thing beside the old one", async () => {
  const it = await shop("id");
  await it.made(orders);
  await it.restart(async () => {
    it.Bucket.name = "store";
    await it.edit({ ...orders, size: 2 });
  });
  await it.is(/^ExternalUndeclared: .*bucket orders/);
  expect(it.provider.names).toEqual(["orders"]);
});

test("side by side, a refused change of key makes nothing, and can be undone", async () => {
  const it = await shop("key", {}, { controller: { reconcile: sideBySide(() => it) } });
  const places = (...names) => names.map((name, index) => ({ name, as: `place${index}` }));
  await it.made(...places("one", "two"));
  await it.edit(...places("two", "three"));
  await it.is(/^KeyChanged/);
  expect(it.provider.names.sort()).toEqual(["one", "two"]);
  await it.edit(...places("one", "two"));
  await it.is(/^Reconciled/);
});

test("a disposable thing can be ensured before a precious one of its external", async () => {
  const it = await shop("key");
  const cache = { name: "cache", disposable: true };
  await it.made(cache, orders);
  await it.edit(cache, { ...orders, size: 2 });
  await it.is(/^Reconciled/);
});

test("an installation that takes a resource over by its filter reads the record again", async () => {
  const it = await shop("key", {}, { controller: { filter: ({ metadata }) => !metadata.labels?.right } });
  await it.create("a");
  await it.is(/^Reconciled/);
  await it.restart(() => merge(it.client, Widget, "a", { metadata: { labels: { right: "yes" } } }));
  const other = await it.startWith({ filter: ({ metadata }) => Boolean(metadata.labels?.right) });
  await it.edit(orders);
  await it.is(/^Reconciled/);
  await other.operator.stop();
  await merge(it.client, Widget, "a", { metadata: { labels: null }, spec: specOf({ name: "sales" }) });
  await it.is(/^KeyChanged/);
  expect(it.provider.names).toEqual(["orders"]);
});

test("an ensure that is throttled is tried again, though the code catches that", async () => {
  const reconcile = (_, ctx) =>
    ctx.ensure(it.Bucket, orders).then(
      () => undefined,
      () => undefined,
    );
  const it = await shop("key", {}, { controller: { reconcile } });
  it.provider.trouble = once("POST", "0");
  await it.made();
});

async function many(count, keyLength) {
  const things = new Set();
  const Thing = defineExternal({
    name: "thing",
    foundBy: "key",
    disposable: true,
    key: (index) => String(index).padStart(keyLength, "0"),
    find: ({ key }) => (things.has(key) ? { state: {} } : undefined),
    create: (_, { key }) => void things.add(key),
    delete: ({ key }) => things.delete(key),
  });
  const reconcile = async (_, ctx) =>
    void (await Promise.all(Array.from({ length: count }, (_, index) => ctx.ensure(Thing, index))));
  const it = await shop("key", {}, { controller: { externals: [Thing], reconcile } });
  await it.create("a");
  return Object.assign(it, { things });
}

test("things that are ensured side by side share the writes of their record", async () => {
  const it = await many(100, 8);
  await it.is(/^Reconciled/);
  expect(it.running.requests.filter(({ method }) => method === "PUT").length).toBeLessThan(100);
});

test.each([
  [1001, 8],
  [600, 1000],
])("%i things with keys of %i characters are refused, and each that is made is recorded", async (count, length) => {
  const it = await many(count, length);
  await expect.poll(it.ready, { timeout: 60_000 }).toMatch(/^TooManyThings: .*1000 outside things.*512 KiB/);
  const [{ externals }] = await recordsIn(it.client);
  expect(externals.things.filter(({ stage }) => stage === "seen")).toHaveLength(it.things.size);
});
