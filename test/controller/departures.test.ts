import { expect, test } from "vitest";
import { resolveSettings } from "../../runtime/operator/main.js";
import { ManualClock } from "../support/clock.js";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { eventsIn, merge, operate } from "../support/operators.js";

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
    /** What the watch shows of a DELETE that raced the finalizer's patch, which cannot be brought about at will. */
    async vanish() {
      running.tap.deafen();
      await merge(client, Widget, "a", { metadata: { finalizers: null } });
      await client.delete(Widget, a);
      running.tap.expireWatches();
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

test("stopping while a finalize is owed says so", async () => {
  const world = await finalizing();
  world.broken = true;
  await world.vanish();
  await expect.poll(() => world.calls).toContain("failed");
  await world.operator.stop();
  expect(world.logger.lines.at(-1)).toMatch(/^error Stopping before .*Widget .*\/a/);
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
