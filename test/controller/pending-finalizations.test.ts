import { ConfigMap, Secret } from "kubewright/kinds";
import { expect, test } from "vitest";
import { resolveSettings } from "../../runtime/operator/main.js";
import { ManualClock } from "../support/clock.js";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { eventsIn, merge, operate, recordsIn, restoreRecords } from "../support/operators.js";

const a = { name: "a" };
const finalizer = "example.com/bucket";

/** A Widget that has its finalizer. `finalize` fails while `world.broken`. */
async function finalizing(options, labels) {
  const { client, endpoint } = await freshNamespace();
  const world = { calls: [], broken: false };
  const definition = {
    finalizer,
    reconcile: () => void world.calls.push("reconcile"),
    finalize() {
      world.calls.push(world.broken ? "failed" : "finalize");
      if (world.broken) throw new Error("the bucket service is down");
    },
  };
  const running = await operate(endpoint, Widget, definition, options);
  const cached = () => running.operator.inspect().watches[0].objects;
  await client.create(Widget, { metadata: { ...a, labels } });
  await expect.poll(() => running.reports.length && cached()[0]?.metadata.finalizers).toEqual([finalizer]);
  return Object.assign(world, running, {
    client,
    startAgain: () => operate(endpoint, Widget, definition, options),
    /** What the watch shows of a DELETE that raced the finalizer's patch, which cannot be brought about at will. */
    async vanish() {
      running.injector.pauseWatches();
      await merge(client, Widget, "a", { metadata: { finalizers: null } });
      await client.delete(Widget, a);
      running.injector.expireWatches();
    },
    forgotten: () => expect.poll(() => [...cached(), ...running.operator.inspect().controllers[0].keys]).toEqual([]),
  });
}

/** Lets time pass in small steps until `read` matches. */
const inTime = (clock, read) =>
  expect.poll(() => {
    clock.advance(2000);
    return read();
  });

test("an ordinary delete is finalized once, though its last state lists the finalizer", async () => {
  const { client, calls, forgotten } = await finalizing();
  await client.delete(Widget, a);
  await forgotten();
  expect(calls).toEqual(["reconcile", "finalize"]);
});

test("a resource that went with our finalizer is finalized, with retries, and before the next of its name", async () => {
  const world = await finalizing();
  world.broken = true;
  await world.vanish();
  await expect.poll(() => world.calls).toContain("failed");
  await world.client.create(Widget, { metadata: a });
  await expect.poll(() => world.operator.inspect().watches[0].objects).toHaveLength(1);
  world.broken = false;
  await expect
    .poll(() => world.calls.filter((call) => call !== "failed"))
    .toEqual(["reconcile", "finalize", "reconcile"]);
});

test("a finalizer that is removed by hand ends the retries after a minute, with an error", async () => {
  const clock = new ManualClock();
  const world = await finalizing({ clock });
  world.broken = true;
  await world.client.delete(Widget, a);
  await expect.poll(() => world.calls).toContain("failed");
  await merge(world.client, Widget, "a", { metadata: { finalizers: null } });
  await inTime(clock, () => world.logger.lines.at(-1)).toMatch(/^error .*is given up/);
  expect(clock.timeMs).toBeGreaterThanOrEqual(60_000);
  await world.forgotten();
});

test("a finalize that is owed survives a stop", async () => {
  const world = await finalizing();
  world.broken = true;
  await world.vanish();
  await expect.poll(() => world.calls).toContain("failed");
  await world.operator.stop();
  world.broken = false;
  await world.startAgain();
  await expect.poll(() => world.calls.at(-1)).toBe("finalize");
  await expect.poll(() => recordsIn(world.client)).toEqual([]);
});

test("a resource that goes with a new finalizer while nobody watches is finalized by the next leader", async () => {
  const world = await finalizing();
  await world.operator.stop();
  await world.vanish();
  await world.startAgain();
  await expect.poll(() => world.calls).toEqual(["reconcile", "finalize"]);
  await expect.poll(() => recordsIn(world.client)).toEqual([]);
});

test("a minute later the record has gone, and a resource that vanishes unseen is reported and not finalized", async () => {
  const clock = new ManualClock();
  const world = await finalizing({ clock });
  await inTime(clock, () => recordsIn(world.client)).toEqual([]);
  expect(clock.timeMs).toBeGreaterThanOrEqual(60_000);
  await world.vanish();
  await inTime(clock, () => world.logger.lines).toContainEqual(expect.stringMatching(/went unseen.*not finalized/));
  await world.forgotten();
  expect(world.calls).toEqual(["reconcile"]);
});

test("a record that comes from a backup finalizes nothing", async () => {
  const world = await finalizing();
  await world.operator.stop();
  await world.vanish();
  await restoreRecords(world.client);
  await world.client.create(Widget, { metadata: a });
  await world.startAgain();
  await expect.poll(() => world.calls).toEqual(["reconcile", "reconcile"]);
});

test("without the right to keep records it goes on, and says what a stop would lose", async () => {
  const world = await finalizing({ recordsNamespace: "absent" });
  expect(world.logger.lines).toEqual([expect.stringMatching(/^warn .*kubectl create namespace absent/)]);
  await world.client.delete(Widget, a);
  await world.forgotten();
  expect(world.calls).toEqual(["reconcile", "finalize"]);
});

test("a resource that left the selector while the operator was down is reported at the start", async () => {
  const world = await finalizing({ labelSelector: "managed=yes" }, { managed: "yes" });
  await world.operator.stop();
  await merge(world.client, Widget, "a", { metadata: { labels: { managed: "no" } } });
  const { logger } = await world.startAgain();
  await expect.poll(() => logger.lines).toEqual([expect.stringMatching(/outside the label selector.*Widget .*\/a/)]);
  await expect.poll(() => eventsIn(world.client)).toEqual([expect.stringMatching(/^LeftSelector/)]);
});

test("of two installations that share a finalizer, only one that has had the resource finalizes it", async () => {
  const { client, endpoint } = await freshNamespace();
  const finalized = [];
  const start = (text, options) => {
    const finalize = ({ metadata }) => void finalized.push(`${text} ${metadata.name}`);
    return operate(endpoint, Widget, { finalizer, filter: ({ spec }) => spec.text === text, finalize }, options);
  };
  const east = await start("east");
  for (const name of ["a", "b"]) await client.create(Widget, { metadata: { name }, spec: { text: "east" } });
  await expect.poll(() => east.reports).toHaveLength(2);
  await east.operator.stop();
  await merge(client, Widget, "b", { spec: { text: "off" } });
  for (const name of ["a", "b"]) await client.delete(Widget, { name });

  // Its clock is years ahead, so it has waited long enough for another installation.
  await start("west", { clock: new ManualClock() });
  await expect.poll(() => eventsIn(client)).toEqual(Array(2).fill(expect.stringMatching(/^NotFinalized: .*filter/)));
  await start("east");
  await expect.poll(async () => (await client.list(Widget, { namespace: client.namespace })).items).toEqual([]);
  await expect.poll(() => recordsIn(client)).toEqual([]);
  expect(finalized.sort()).toEqual(["east a", "east b"]);
});

test("the record of a Secret holds none of its data, and a record is no resource of a ConfigMap controller", async () => {
  const { client, endpoint } = await freshNamespace();
  const definition = { finalizer, finalize: () => undefined };
  await client.create(Secret, { metadata: a, stringData: { key: "hush" }, type: "example.com/type" });
  await client.create(ConfigMap, { metadata: a });
  const filter = ({ metadata }) => metadata.name !== "kube-root-ca.crt";
  await operate(endpoint, Secret, definition);
  const { reports } = await operate(endpoint, ConfigMap, { ...definition, filter });
  await expect.poll(() => recordsIn(client)).toHaveLength(2);
  const text = JSON.stringify(await recordsIn(client));
  expect([text.includes("example.com/type"), text.includes(btoa("hush"))]).toEqual([true, false]);
  await client.create(ConfigMap, { metadata: { name: "last" } });
  await expect.poll(() => reports.map(({ object }) => object.metadata.name)).toEqual(["a", "last"]);
});

test("a resource that leaves the selector is not finalized, and a warning and an Event name the fix", async () => {
  const { client, calls, logger, forgotten } = await finalizing({ labelSelector: "managed=yes" }, { managed: "yes" });
  await merge(client, Widget, "a", { metadata: { labels: { managed: "no" } } });
  await forgotten();
  const fix = expect.stringMatching(/match .*managed=yes.*remove the finalizer example.com\/bucket/);
  expect(logger.lines).toEqual([fix]);
  await expect.poll(() => eventsIn(client)).toEqual([fix]);
  expect(calls).toEqual(["reconcile"]);
});

test.each([
  ["b", { a: "shard=a", b: "shard=b" }, 0],
  ["c", { a: "shard=a", b: "shard=b" }, 1],
  [null, { a: "shard=a", rest: "shard!=a" }, 0],
  ["b", undefined, 0],
  [null, undefined, 1],
])("moving to shard %s, of %j, gives %i warnings", async (shard, shards, warnings) => {
  const options = resolveSettings({ shard: "a", "label-selector": "shard=a" }, {}, { shards });
  const { labelSelector, shardSelectors } = options;
  const world = await finalizing({ shard: "a", labelSelector, shardSelectors }, { shard: "a" });
  await merge(world.client, Widget, "a", { metadata: { labels: { shard } } });
  await world.forgotten();
  expect(world.logger.lines).toHaveLength(warnings);
});

test.each([
  ["is removed", {}, undefined],
  ["gives way to the current one", { finalizer, finalize: () => undefined }, [finalizer]],
])("a retired finalizer on a resource that fails the filter %s", async (_, options, left) => {
  const { client, endpoint } = await freshNamespace();
  const runs = [];
  await client.create(Widget, { metadata: { ...a, finalizers: ["example.com/old"] } });
  const reconcile = () => void runs.push("run");
  await operate(endpoint, Widget, {
    retiredFinalizers: ["example.com/old"],
    filter: () => false,
    reconcile,
    ...options,
  });
  await expect.poll(async () => (await client.get(Widget, a)).metadata.finalizers).toEqual(left);
  expect(runs).toEqual([]);
});
