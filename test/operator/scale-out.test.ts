import { defineController, requeueAfter } from "kubewright";
import { ConfigMap, Lease, Namespace, Secret } from "kubewright/kinds";
import { expect, test } from "vitest";
import { RecordStore } from "../../runtime/controller/records/record-store.js";
import { deferred } from "../../runtime/core/async.js";
import {
  BUCKET_LABEL,
  bucketOf,
  shardSelectorFor,
  slotLabel,
  slotOf,
  slotsIn,
} from "../../runtime/resource/buckets.js";
import { kubeconfigFor } from "../../tooling/control-plane/endpoint.js";
import { connect, freshNamespace, unique } from "../support/cluster.js";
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

const linesOf = (replica, text) => replica.logger.lines.filter((line) => line.includes(text));

test("the first replica up takes the buckets in steps, and one that joins takes its share at once", async () => {
  const { endpoint } = await freshNamespace();
  const options = { scaleOut: { buckets: 32 } };
  const first = await startReplica(endpoint, withChild(), options);
  await expect.poll(() => first.buckets().length).toBe(32);
  expect(linesOf(first, "Took buckets").map((line) => +/holds\D+(\d+)/.exec(line)[1])).toEqual([2, 4, 8, 16, 32]);
  const second = await startReplica(endpoint, withChild(), options);
  await expect.poll(() => sharesOf([first, second])).toEqual([16, 16]);
  expect(linesOf(second, "Took buckets").length).toBeLessThan(4);
});

test("only runs are counted, also while buckets move", async () => {
  const { client, endpoint } = await freshNamespace();
  await widgets(client, 24);
  let runs = 0;
  const definition = () => ({ reconcile: () => requeueAfter(20) });
  const first = await startReplica(endpoint, definition, { port: 0, host: "127.0.0.1", onRun: () => runs++ });
  await expect.poll(() => first.buckets().length).toBe(8);
  const second = await startReplica(endpoint, definition);
  await expect.poll(() => sharesOf([first, second])).toEqual([4, 4]);
  const metrics = await (await fetch(`http://127.0.0.1:${first.operator.port}/metrics`)).text();
  expect(runs).toBeGreaterThan(0);
  expect(metrics).toMatch(/^controller_runtime_reconcile_total\{.*result="success"\} 0$/m);
});

test("a replica of a shard names it in the metrics of its buckets", async () => {
  const { endpoint } = await freshNamespace();
  const options = { shard: "a", labelSelector: "tier=a", port: 0, host: "127.0.0.1" };
  const { operator } = await startReplica(endpoint, withChild(), options);
  const metrics = async () => (await fetch(`http://127.0.0.1:${operator.port}/metrics`)).text();
  await expect.poll(metrics).toMatch(/^kubewright_buckets_held\{.*shard="a"\} 8$/m);
});

async function enqueuers(options) {
  const { client, endpoint } = await freshNamespace();
  const runs = [];
  const definition = (replica) => ({
    setup({ enqueue }) {
      replica.enqueue = (name) => enqueue({ name, namespace: client.namespace });
    },
    reconcile: ({ metadata }) => void runs.push(metadata.name),
  });
  const [sender, holder] = await times(2, () => startReplica(endpoint, definition, options));
  await expect.poll(() => sharesOf([sender, holder])).toEqual([4, 4]);
  const { made } = await widgets(client, 24);
  await expect.poll(() => runs.length).toBe(24);
  runs.length = 0;
  const held = made.filter(({ metadata }) => holder.buckets().includes(bucketOf(metadata.uid, 8)));
  return { sender, holder, runs, names: held.map(({ metadata }) => metadata.name) };
}

test("enqueue reaches another replica's resource, also from a replica that is stopping", async () => {
  const { sender, holder, runs, names } = await enqueuers();
  for (const name of [names[0], "absent"]) sender.enqueue(name);
  await expect.poll(() => runs).toEqual([names[0]]);
  sender.enqueue(names[1]);
  await sender.leave();
  await expect.poll(() => holder.buckets().length === 8 && isIdle(holder)).toBe(true);
  expect(runs.filter((name) => names.includes(name))).toEqual(names.slice(0, 2));
  expect(written([sender, holder])).toEqual([]);
});

test("enqueue loses nothing in a flood, or when its replica crashes", async () => {
  const leaderElection = { retryPeriodMs: 150, renewDeadlineMs: 2500, leaseDurationMs: 3000 };
  const { sender, runs, names } = await enqueuers({ leaderElection });
  sender.enqueue(names[0]);
  for (let index = 0; index < 20_000; index++) sender.enqueue(`absent-${index}`);
  await expect.poll(() => runs).toEqual(expect.arrayContaining(names));
  runs.length = 0;
  sender.enqueue(names[0]);
  sender.crash();
  await expect.poll(() => runs).toContain(names[0]);
});

test("the first enqueue of a replica is not lost if that crashes at once", async () => {
  const leaderElection = { retryPeriodMs: 150, renewDeadlineMs: 2500, leaseDurationMs: 3000 };
  const { sender, runs, names } = await enqueuers({ leaderElection });
  sender.enqueue(names[0]);
  sender.crash();
  await expect.poll(() => runs, { timeout: 15_000 }).toContain(names[0]);
});

/** A replica that follows a label. Its requests wait for as long as `gate.holds` them. */
async function selecting() {
  const [home, one, two] = await times(3, () => freshNamespace());
  const [key, gate] = [unique("served"), { holds: () => false, held: 0, opened: deferred() }];
  const label = ({ namespace }, value) =>
    merge(home.client, Namespace, namespace, { metadata: { labels: { [key]: value } } });
  const direct = connect(home.endpoint);
  const send = async (request, cancellation) => {
    if (gate.holds(request)) {
      Object.assign(gate, { held: gate.held + 1, cancellation });
      await gate.opened.promise;
    }
    return direct.parts.connections.send(request, cancellation);
  };
  const start = (more) =>
    startReplica(home.endpoint, withChild(), { namespaces: undefined, namespaceSelector: key, ...more });
  const [gated, other] = [await start({ client: direct.derive({}, { send }) }), await start()];
  await expect.poll(() => sharesOf([gated, other])).toEqual([4, 4]);
  return { one, two, label, gate, gated, other };
}

const isListOf = ({ path, watch }, { namespace }, plural) => !watch && path.includes(`/${namespace}/${plural}?`);

test("a namespace that is joining while buckets are taken has the resources of those too", async () => {
  const { one, label, gate, gated, other } = await selecting();
  gate.holds = (request) => isListOf(request, one, "configmaps");
  await label(one, "yes");
  await expect.poll(() => gate.held).toBe(1);
  await other.leave();
  await expect.poll(() => gate.cancellation.reason !== undefined || gated.buckets().length === 8).toBe(true);
  gate.holds = () => false;
  gate.opened.resolve();
  await expect.poll((await widgets(one.client, 16)).allReady).toBe(true);
});

test("a namespace that leaves while buckets are taken does not fail the move", async () => {
  const { one, two, label, gate, gated, other } = await selecting();
  await Promise.all([label(one, "yes"), label(two, "yes")]);
  await expect.poll(() => linesOf(gated, "A namespace has joined")).toHaveLength(2);
  gate.holds = (request) => isListOf(request, one, "widgets");
  await other.leave();
  await expect.poll(() => gate.held).toBe(1);
  await label(one, null);
  await expect.poll(() => linesOf(gated, "A namespace has left")).toHaveLength(1);
  gate.opened.resolve();
  await expect.poll((await widgets(two.client, 16)).allReady).toBe(true);
  await expect.poll(() => gated.buckets().length).toBe(8);
  expect(linesOf(gated, "could not be moved")).toEqual([]);
});

test("listed children, here and in a second cluster, are kept, pruned and finalized across moves", async () => {
  const [{ client, endpoint }, far] = await times(2, () => freshNamespace());
  await client.create(Secret, { metadata: { name: "edge" }, stringData: { value: kubeconfigFor(far.endpoint) } });
  const definition = () => ({
    owns: [ConfigMap],
    dynamicKinds: { groups: [""] },
    remote: { owns: [ConfigMap] },
    readyCondition: "Ready",
    async reconcile({ metadata, spec }, ctx) {
      const name = `${metadata.name}-${spec.text}`;
      await ctx.applyAll([{ apiVersion: "v1", kind: "ConfigMap", metadata: { name } }], { asOperator: true });
      const edge = await ctx.cluster({ secret: "edge" });
      await edge.apply(ConfigMap, { metadata: { name, namespace: far.namespace } });
      await ctx.prune();
    },
  });
  const namesIn = async (it) =>
    (await it.list(ConfigMap, { namespace: it.namespace })).items.flatMap(({ metadata }) =>
      /^w\d/.test(metadata.name) ? metadata.name : [],
    );
  const expectChildren = (names) =>
    expect.poll(() => Promise.all([client, far.client].map(namesIn))).toEqual([names, names]);
  const first = await startReplica(endpoint, definition);
  const names = (await widgets(client, 8)).made.map(({ metadata }) => metadata.name);
  await expectChildren(names.map((name) => `${name}-1`));

  const second = await startReplica(endpoint, definition);
  await expect.poll(() => sharesOf([first, second])).toEqual([4, 4]);
  await Promise.all(names.map((name) => merge(client, Widget, name, { spec: { text: "2" } })));
  await expectChildren(names.map((name) => `${name}-2`));
  await Promise.all([second.leave(), ...names.map((name) => merge(client, Widget, name, { spec: { text: "3" } }))]);
  await expectChildren(names.map((name) => `${name}-3`));

  await Promise.all([startReplica(endpoint, definition), client.deleteAll(Widget)]);
  await expectChildren([]);
});

test("a record that another replica has written since it was read is read again when its bucket is taken", async () => {
  const { client, namespace } = await freshNamespace();
  const { definition } = defineController(Widget, { reconcile() {} });
  const [ours, theirs] = [0, 1].map(() => new RecordStore(definition, client, namespace));
  const resource = { name: "a", namespace, uid: "1" };
  await ours.of(resource).change(() => ({ inventory: { clusters: {} } }));
  const [key] = await ours.load(() => true);
  expect(ours.isOutdated(key)).toBe(false);
  await theirs.of(resource).change(() => ({ inventory: { clusters: {}, cascades: ["/Namespace"] } }));
  await ours.load(() => true);
  expect(ours.isOutdated(key)).toBe(true);
});
