import { ConfigMap, Lease } from "kubewright/kinds";
import { expect, test } from "vitest";
import { deferred } from "../../runtime/core/async.js";
import {
  BUCKET_LABEL,
  bucketOf,
  shardSelectorFor,
  slotLabel,
  slotOf,
  slotsIn,
} from "../../runtime/resource/buckets.js";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { merge } from "../support/operators.js";
import { sharesOf, startReplica } from "../support/replicas.js";
import { summary, times } from "../support/sandbox.js";

const withChild = (more) => (replica) => ({
  owns: [ConfigMap],
  readyCondition: "Ready",
  reconcile: async ({ spec }, ctx) => void (await ctx.apply(ConfigMap, { data: { text: spec.text } })),
  ...more?.(replica),
});
const cached = (replica, kind) =>
  replica
    .view()
    .watches.find(({ spec }) => spec.kind.kind === kind)
    .objects.map(({ metadata }) => metadata.name)
    .sort();
const written = (replicas) => summary(replicas.flatMap(({ writes }) => writes)).filter((it) => !it.includes("leases"));
const isIdle = (replica) => replica.view().controllers[0].queue.busyKeys(0).length === 0;

async function widgets(client, count) {
  const made = await times(count, (index) =>
    client.create(Widget, { metadata: { name: `w${index}` }, spec: { text: "1" } }),
  );
  const { namespace } = client;
  const allReady = async () =>
    (await client.list(Widget, { namespace })).items.every(({ status }) => status?.conditions);
  return { made, allReady };
}

test("replicas share the resources and their children, and a move writes nothing", async () => {
  const { client, endpoint } = await freshNamespace();
  const { made, allReady } = await widgets(client, 24);
  const first = await startReplica(endpoint, withChild());
  await expect.poll(allReady).toBe(true);
  const child = await client.get(ConfigMap, { name: "w0" });
  expect(child.metadata.labels[BUCKET_LABEL]).toBe(slotLabel(slotOf(made[0].metadata.uid)));
  await expect.poll(() => isIdle(first)).toBe(true);
  first.writes.length = 0;

  const replicas = [first, ...(await times(3, () => startReplica(endpoint, withChild())))];
  await expect.poll(() => sharesOf(replicas)).toEqual([2, 2, 2, 2]);
  for (const replica of replicas) {
    const own = made.filter(({ metadata }) => replica.buckets().includes(bucketOf(metadata.uid, 8)));
    const names = own.map(({ metadata }) => metadata.name).sort();
    await expect.poll(() => cached(replica, "Widget")).toEqual(names);
    expect(cached(replica, "ConfigMap").filter((it) => it.startsWith("w"))).toEqual(names);
    await expect
      .poll(() => replica.view().controllers[0].keys.toSorted())
      .toEqual(names.map((it) => `${client.namespace}/${it}`));
    const lastWatch = () => replica.requests.findLast(({ path, watch }) => watch && path.includes("widgets")).path;
    const selector = shardSelectorFor(slotsIn(new Set(replica.buckets()), 8));
    await expect.poll(lastWatch).toContain(`shardSelector=${encodeURIComponent(selector)}&`);
  }
  await Promise.all(replicas.slice(1).map((it) => it.leave()));
  await expect.poll(() => first.buckets().length).toBe(8);
  await expect.poll(() => isIdle(first)).toBe(true);
  expect(written(replicas)).toEqual([]);
  expect((await client.list(Lease, { namespace: client.namespace })).items).toHaveLength(5);
});

test("turning it on, changing the buckets and turning it off has one set of writers at a time, and writes nothing", async () => {
  const { client, endpoint } = await freshNamespace();
  const { allReady } = await widgets(client, 4);
  const isWorking = (replica) => replica.view().controllers[0].isWorking;
  let old = await startReplica(endpoint, withChild(), { scaleOut: undefined });
  await expect.poll(allReady).toBe(true);
  for (const scaleOut of [{ buckets: 8 }, { buckets: 5 }, undefined]) {
    const next = await startReplica(endpoint, withChild(), { scaleOut });
    await expect.poll(() => next.logger.lines.join()).toContain("Standing by");
    expect(isWorking(next)).toBe(false);
    await old.leave();
    await expect
      .poll(() => isWorking(next) && next.buckets().length === (scaleOut?.buckets ?? 0) && isIdle(next))
      .toBe(true);
    expect(written([next])).toEqual([]);
    old = next;
  }
});

test("a run reads another replica's child, and hears of its changes", async () => {
  const { client, endpoint } = await freshNamespace();
  const seen = new Map();
  const definition = withChild(() => ({
    async reconcile({ metadata, spec }, ctx) {
      await ctx.apply(ConfigMap, { data: { text: spec.text } });
      const other = await ctx.get(ConfigMap, "w0");
      seen.set(metadata.name, `${other?.data.text} ${Object.keys(other?.metadata.labels ?? {})}`);
    },
  }));
  const replicas = await times(2, () => startReplica(endpoint, definition));
  await expect.poll(() => sharesOf(replicas)).toEqual([4, 4]);
  await widgets(client, 16);
  await expect.poll(() => [...seen.values()]).toEqual(Array(16).fill("1 "));
  await merge(client, Widget, "w0", { spec: { text: "2" } });
  await expect.poll(() => [...seen.values()]).toEqual(Array(16).fill("2 "));
});

test("a child with another bucket's label is mended", async () => {
  const { client, endpoint } = await freshNamespace();
  const replicas = await times(2, () => startReplica(endpoint, withChild()));
  await expect.poll(() => sharesOf(replicas)).toEqual([4, 4]);
  const { made, allReady } = await widgets(client, 1);
  await expect.poll(allReady).toBe(true);
  const { uid } = made[0].metadata;
  const other = replicas.find((it) => !it.buckets().includes(bucketOf(uid, 8)));
  await merge(client, ConfigMap, "w0", {
    metadata: { labels: { [BUCKET_LABEL]: slotLabel(other.buckets()[0] * 32) } },
  });
  await expect
    .poll(async () => (await client.get(ConfigMap, { name: "w0" })).metadata.labels[BUCKET_LABEL])
    .toBe(slotLabel(slotOf(uid)));
});

test("a bucket stays where a run of it will not end, and the others move", async () => {
  const { client, endpoint } = await freshNamespace();
  const [blocked, runs] = [deferred(), []];
  const definition = (replica) => ({
    async reconcile({ metadata }) {
      runs.push([replica, metadata.uid]);
      await blocked.promise;
    },
    concurrency: 64,
  });
  const first = await startReplica(endpoint, definition, { scaleOut: { buckets: 2 }, gracePeriodMs: 300 });
  const { made } = await widgets(client, 24);
  await expect.poll(() => runs.length).toBe(made.length);
  const second = await startReplica(endpoint, definition, { scaleOut: { buckets: 2 } });
  await expect.poll(() => first.logger.lines.join()).toContain("its bucket stays for now");
  expect(runs.filter(([replica]) => replica === second)).toEqual([]);
  blocked.resolve();
  await expect.poll(() => sharesOf([first, second])).toEqual([1, 1]);
});
