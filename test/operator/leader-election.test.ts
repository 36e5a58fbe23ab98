import { spawn } from "node:child_process";
import { Lease } from "kubewright/kinds";
import { expect, onTestFinished, test } from "vitest";
import { claimOf } from "../../runtime/operator/election/claim.js";
import { LeaderElector } from "../../runtime/operator/election/elector.js";
import { LeaderGuard } from "../../runtime/operator/election/find-leader.js";
import { findBinaries } from "../../tooling/control-plane/binaries.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { ManualClock } from "../support/clock.js";
import { connect, freshNamespace as emptyNamespace, recordingLogger, relayTo } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";

const lock = { name: "kubewright-widget" };
const claimFor = (options = {}, takesOver = undefined) => claimOf({ name: "widget", kind: Widget, takesOver }, options);

/** A namespace with a Lease that a leader has released, so that a candidate takes it at once. */
async function freshNamespace() {
  const place = await emptyNamespace();
  const elector = new LeaderElector(place.client, claimFor(), { retryPeriodMs: 1 });
  await elector.acquire(untilTestEnds());
  await elector.release();
  return place;
}

function untilTestEnds() {
  const controller = new AbortController();
  onTestFinished(() => controller.abort());
  return controller.signal;
}

/** A candidate with the default timings, whose time passes only between its requests. */
function candidate(endpoint, identity, claim = claimFor()) {
  const [clock, logger] = [new ManualClock(), recordingLogger()];
  const elector = new LeaderElector(connect(endpoint, { clock, logger }), claim, { identity });
  let leading = false;
  elector.acquire(untilTestEnds()).then((acquired) => {
    leading = acquired;
  });
  const idle = () => expect.poll(() => leading || clock.pending[0] <= 2000, { interval: 2 }).toBe(true);
  const timeToLead = async () => {
    const startMs = clock.timeMs;
    for (await idle(); !leading; await idle()) clock.advance(clock.pending[0]);
    return clock.timeMs - startMs;
  };
  return { clock, logger, elector, idle, timeToLead, isLeading: () => leading };
}

test("a released Lease is taken within 3 s, and a dead leader's after its duration but within two more periods", async () => {
  const { client, endpoint } = await freshNamespace();
  const first = candidate(endpoint, "first");
  expect(await first.timeToLead()).toBe(0);
  const second = candidate(endpoint, "second");
  await second.idle();
  await first.elector.release();
  expect(first.elector.assertLeading).toThrow("leader election lost");
  expect(await second.timeToLead()).toBeLessThanOrEqual(2000);

  const waitedMs = await candidate(endpoint, "third").timeToLead();
  expect([waitedMs >= 15_000, waitedMs <= 17_000]).toEqual([true, true]);
  // A former leader judges by the record that it reads, and leaves another's Lease alone.
  await second.elector.release();
  expect((await client.get(Lease, lock)).spec).toMatchObject({
    holderIdentity: "third",
    leaseTransitions: 3,
    leaseDurationSeconds: 15,
  });
});

test("a Lease is released even if an abandoned renewal lands just before the release", async () => {
  const { client } = await freshNamespace();
  let landRenewal;
  const send = async (request, cancellation) => {
    if (request.method === "PUT") await landRenewal?.();
    return client.parts.connections.send(request, cancellation);
  };
  const elector = new LeaderElector(client.derive({}, { send }), claimFor(), { identity: "a" });
  await elector.acquire(untilTestEnds());
  landRenewal = () => {
    landRenewal = undefined;
    return client.patch(Lease, lock, { type: "merge", body: { spec: { renewTime: "2020-01-01T00:00:00.000000Z" } } });
  };
  await elector.release();
  expect((await client.get(Lease, lock)).spec.holderIdentity).toBe("");
});

test("a leader that cannot renew gives up at the deadline", async () => {
  const { endpoint } = await freshNamespace();
  const relay = await relayTo(endpoint.server);
  const { clock, elector, timeToLead } = candidate({ ...endpoint, server: relay.server }, "a");
  await timeToLead();
  let lostAtMs;
  elector.hold(untilTestEnds()).catch(() => {
    lostAtMs = clock.timeMs;
  });
  relay.silence();
  await expect.poll(() => lostAtMs ?? clock.advance(500), { interval: 1 }).toBeGreaterThanOrEqual(10_000);
  expect(lostAtMs).toBeLessThanOrEqual(10_500);
});

/** A candidate that hears of each of its writes 4 s after it sent it. */
function candidateWithLateReplies(endpoint) {
  const clock = new ManualClock();
  const client = connect(endpoint, { clock });
  const send = async (request, cancellation) => {
    const reply = await client.parts.connections.send(request, cancellation);
    if (request.method !== "GET") clock.advance(4000);
    return reply;
  };
  return { clock, elector: new LeaderElector(client.derive({}, { send }), claimFor(), { identity: "a" }) };
}

function expectToLeadUntil(endMs, { clock, elector }) {
  clock.advance(endMs - 1 - clock.timeMs);
  expect(elector.assertLeading, `just before ${endMs} ms`).not.toThrow();
  clock.advance(1);
  expect(elector.assertLeading, `at ${endMs} ms`).toThrow("leader election lost");
}

test("leadership counts from the request that acquired the Lease, not from its reply", async () => {
  const { endpoint } = await freshNamespace();
  const { clock, elector } = candidateWithLateReplies(endpoint);
  const sentMs = clock.timeMs;
  await elector.acquire(untilTestEnds());
  expect(clock.timeMs).toBe(sentMs + 4000);
  expectToLeadUntil(sentMs + 10_000, { clock, elector });
});

test("leadership counts from the request that renewed the Lease, not from its reply", async () => {
  const { endpoint } = await freshNamespace();
  const { clock, elector } = candidateWithLateReplies(endpoint);
  await elector.acquire(untilTestEnds());
  const renewing = new AbortController();
  const holding = elector.hold(renewing.signal);
  clock.advance(2000);
  const sentMs = clock.timeMs;
  // The renewal is over once the wait for the next one has begun.
  await expect.poll(() => clock.pending[0]).toBe(2000);
  renewing.abort();
  await holding;
  expect(clock.timeMs).toBe(sentMs + 4000);
  expectToLeadUntil(sentMs + 10_000, { clock, elector });
});

test("a leader that finds another holder gives up at once", async () => {
  const { client, endpoint } = await freshNamespace();
  const { clock, elector, timeToLead } = candidate(endpoint, "a");
  await timeToLead();
  const holding = expect(elector.hold(untilTestEnds())).rejects.toThrow("leader election lost");
  await client.update(Lease, lock, ({ spec }) => {
    spec.holderIdentity = "usurper";
  });
  clock.advance(2000);
  await expect.poll(() => clock.pending[0]).toBe(0);
  clock.advance(0);
  await holding;
});

test("client-go and we hand one Lease back and forth", async () => {
  const { client, namespace } = await freshNamespace();
  const holder = async () => (await client.get(Lease, lock)).spec.holderIdentity;
  const elector = new LeaderElector(client, claimFor(), {
    identity: "ours",
    leaseDurationMs: 3000,
    renewDeadlineMs: 2000,
    retryPeriodMs: 200,
  });
  await elector.acquire(untilTestEnds());
  const flags = { kubeconfig: sharedCluster().kubeconfig, controllers: "ttl", "secure-port": 0 };
  const election = {
    "resource-name": lock.name,
    "resource-namespace": namespace,
    "lease-duration": "3s",
    "renew-deadline": "2s",
    "retry-period": "200ms",
  };
  const args = [
    ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
    ...Object.entries(election).map(([name, value]) => `--leader-elect-${name}=${value}`),
  ];
  const go = spawn((await findBinaries(process.env, () => undefined)).controllerManager, args, { stdio: "ignore" });
  onTestFinished(() => void go.kill("SIGKILL"));
  await elector.release();
  await expect.poll(holder).toMatch(/_/);
  go.kill("SIGKILL");
  await elector.acquire(untilTestEnds());
  expect((await client.get(Lease, lock)).spec).toMatchObject({ holderIdentity: "ours", leaseTransitions: 3 });
});

/** A Lease as client-go, or release 0.2, writes it. */
const foreign = (holderIdentity, leaseTransitions = 0) => ({
  spec: { holderIdentity, leaseDurationSeconds: 15, leaseTransitions },
});
const holders = async ({ client, namespace }) =>
  Object.fromEntries(
    (await client.list(Lease, { namespace })).items.map((it) => [it.metadata.name, it.spec.holderIdentity]),
  );

test("a candidate says for whom it waits, and one of another scope leads beside them", async () => {
  const { endpoint } = await emptyNamespace();
  await candidate(endpoint, "web", claimFor({ namespaces: ["a"], labelSelector: "tier=web" })).timeToLead();
  const all = candidate(endpoint, "all");
  await all.idle();
  expect(all.logger.lines).toEqual([expect.stringMatching(/Standing by.*leader=web.*Widget\S* in a with tier=web/)]);
  const elsewhere = candidate(endpoint, "other", claimFor({ namespaces: ["b"], labelSelector: "tier=web" }));
  expect(await elsewhere.timeToLead()).toBeLessThan(15_000);
});

test("a standby waits out the term of a leader whose Lease was deleted", async () => {
  const { client, endpoint } = await freshNamespace();
  await candidate(endpoint, "leader").timeToLead();
  const standby = candidate(endpoint, "standby");
  await standby.idle();
  await client.delete(Lease, lock);
  expect(await standby.timeToLead()).toBeGreaterThanOrEqual(15_000);
});

test("a scope holds only until another program takes the Lease", async () => {
  const { client, endpoint } = await emptyNamespace();
  await candidate(endpoint, "new", claimFor({ namespaces: ["a"] })).timeToLead();
  await client.patch(Lease, lock, { type: "merge", body: foreign("rolled-back", 1) });
  const other = candidate(endpoint, "other", claimFor({ namespaces: ["b"] }));
  expect(await other.timeToLead()).toBeGreaterThanOrEqual(15_000);
});

test("in an upgrade from 0.2 to two shards, its standbys find their Lease held", async () => {
  const place = await emptyNamespace();
  await place.client.create(Lease, { metadata: lock, ...foreign("old") });
  const shardSelectors = { a: "shard=a", b: "shard!=a" };
  const [a, b] = Object.entries(shardSelectors).map(([shard, labelSelector]) =>
    candidate(place.endpoint, shard, claimFor({ shard, labelSelector, shardSelectors })),
  );
  await Promise.all([a.idle(), b.idle()]);
  expect([a.isLeading(), b.isLeading()]).toEqual([false, false]);
  await place.client.patch(Lease, lock, { type: "merge", body: foreign("") });
  for (const it of [a, b]) expect(await it.timeToLead()).toBeLessThanOrEqual(2000);
  await a.elector.release();
  expect(await holders(place)).toEqual({ [lock.name]: "kubewright", [`${lock.name}.a`]: "", [`${lock.name}.b`]: "b" });
});

test("a shard does not wait for another shard that 0.2 still runs", async () => {
  const { client, endpoint } = await emptyNamespace();
  await client.create(Lease, { metadata: { name: `${lock.name}.b` }, ...foreign("old") });
  const claim = claimFor({ shard: "a", labelSelector: "shard=a" });
  expect(await candidate(endpoint, "a", claim).timeToLead()).toBeLessThan(15_000);
});

test("a Lease that is taken over is waited for and renewed, and its namespace may go", async () => {
  const [ours, theirs] = await Promise.all([freshNamespace(), emptyNamespace()]);
  const ref = { name: "f00.example.com", namespace: theirs.namespace };
  await theirs.client.create(Lease, { metadata: ref, ...foreign("go") });
  const { clock, elector, timeToLead } = candidate(ours.endpoint, "ours", claimFor({}, { lease: ref }));
  expect(await timeToLead()).toBeGreaterThanOrEqual(15_000);
  const holding = expect(elector.hold(untilTestEnds())).rejects.toThrow("leader election lost");
  clock.advance(2000);
  await expect.poll(async () => Date.parse((await theirs.client.get(Lease, ref)).spec.renewTime)).toBe(clock.now());
  await expect.poll(() => clock.pending[0]).toBe(2000);
  await theirs.client.patch(Lease, ref, { type: "merge", body: foreign("go") });
  clock.advance(2000);
  await expect.poll(() => clock.pending[0]).toBe(0);
  clock.advance(0);
  await holding;

  await elector.release();
  const gone = claimFor({}, { lease: { ...ref, namespace: "no-such-namespace" } });
  expect(await candidate(ours.endpoint, "later", gone).timeToLead()).toBe(0);
});

test("a standby waits out a deleted Lease's term even if a leader of another scope has taken its name", async () => {
  const { client, endpoint } = await emptyNamespace();
  const [inA, inB] = [claimFor({ namespaces: ["a"] }), claimFor({ namespaces: ["b"] })];
  await candidate(endpoint, "leader", inA).timeToLead();
  const standby = candidate(endpoint, "standby", inA);
  await standby.idle();
  await client.delete(Lease, lock);
  await candidate(endpoint, "other", inB).timeToLead();
  expect(await standby.timeToLead()).toBeGreaterThanOrEqual(15_000);
});

test("a standby does not wait for a leader that made its deleted Lease again and then released it", async () => {
  const { client, endpoint } = await freshNamespace();
  const leader = candidate(endpoint, "leader");
  await leader.timeToLead();
  const standby = candidate(endpoint, "standby");
  await standby.idle();
  await client.delete(Lease, lock);
  leader.elector.hold(untilTestEnds());
  await renewOnce(leader);
  standby.clock.advance(standby.clock.pending[0]);
  await standby.idle();
  await leader.elector.release();
  expect(await standby.timeToLead()).toBeLessThanOrEqual(2000);
});

test.each([
  ["the leader's scope", { labelSelector: "tier=web" }],
  ["the earlier scope", {}],
])(
  "a Lease that an earlier scope left does not let a process of %s lead beside one whose Lease was deleted",
  async (_, scope) => {
    const { client, endpoint } = await freshNamespace();
    const claim = claimFor({ labelSelector: "tier=web" });
    await candidate(endpoint, "leader", claim).timeToLead();
    await client.delete(Lease, { name: claim.leaseName });
    expect(await candidate(endpoint, "new", claimFor(scope)).timeToLead()).toBeGreaterThan(2000);
  },
);

test("nor does a Lease that is taken over", async () => {
  const { client, endpoint } = await emptyNamespace();
  const claim = claimFor({}, { lease: "f00.example.com" });
  await candidate(endpoint, "leader", claim).timeToLead();
  await client.delete(Lease, lock);
  expect(await candidate(endpoint, "new", claim).timeToLead()).toBeGreaterThan(2000);
});

test("a scope that leads again is once more taken over at once after its release", async () => {
  const { endpoint } = await freshNamespace();
  for (const scope of [{ labelSelector: "tier=web" }, {}]) {
    const { elector, timeToLead } = candidate(endpoint, "earlier", claimFor(scope));
    await timeToLead();
    await elector.release();
  }
  expect(await candidate(endpoint, "new").timeToLead()).toBe(0);
});

async function renewOnce({ clock }) {
  clock.advance(2000);
  await expect.poll(() => clock.pending[0] <= 2000, { interval: 2 }).toBe(true);
}

test("a shard leads, and goes on leading, though other shards always renew the Lease that they share just before it", async () => {
  const { client, endpoint } = await freshNamespace();
  const shared = { name: "f00.example.com" };
  await client.create(Lease, { metadata: shared, ...foreign("kubewright") });
  const clock = new ManualClock();
  const direct = connect(endpoint, { clock });
  let renewals = 0;
  const send = async (request, cancellation) => {
    if (request.method === "PUT" && request.path.includes(shared.name)) {
      const renewTime = `2030-01-01T00:00:00.${String(++renewals).padStart(6, "0")}Z`;
      await client.patch(Lease, shared, { type: "merge", body: { spec: { renewTime } } });
    }
    return direct.parts.connections.send(request, cancellation);
  };
  const elector = new LeaderElector(direct.derive({}, { send }), claimFor({}, { lease: shared }), {});
  elector.acquire(untilTestEnds()).then(() => elector.hold(untilTestEnds()).catch(() => undefined));
  await expect.poll(() => clock.pending[0] <= 2000).toBe(true);
  expect(elector.assertLeading).not.toThrow();
  for (let period = 0; period < 4; period++) await renewOnce({ clock });
  clock.advance(2000);
  expect(elector.assertLeading).not.toThrow();
});

test("a leader keeps the Lease of its name held, however long it was shared, so that a rollback to 0.2 waits", async () => {
  const { client, endpoint } = await freshNamespace();
  const spec = { ...foreign("kubewright", 7).spec, acquireTime: "2020-01-01T00:00:00.000000Z" };
  await client.patch(Lease, lock, { type: "merge", body: { spec } });
  const leader = candidate(endpoint, "leader");
  await leader.timeToLead();
  leader.elector.hold(untilTestEnds());
  await renewOnce(leader);
  expect(Date.parse((await client.get(Lease, lock)).spec.renewTime)).toBe(leader.clock.now());
});

test.each([
  ["with that upgrade, long ago", false],
  ["in a later release", true],
])("a rollback to 0.2 finds its Lease held, if the selector changed %s", async (_, isLater) => {
  const place = await emptyNamespace();
  const spec = { ...foreign(isLater ? "" : "kubewright").spec, acquireTime: "2020-01-01T00:00:00.000000Z" };
  await place.client.create(Lease, { metadata: lock, spec });
  if (isLater) {
    const upgraded = candidate(place.endpoint, "upgraded");
    await upgraded.timeToLead();
    await upgraded.elector.release();
  }
  const leader = candidate(place.endpoint, "web", claimFor({ labelSelector: "tier=web" }));
  await leader.timeToLead();
  leader.elector.hold(untilTestEnds());
  await renewOnce(leader);
  const { holderIdentity, renewTime } = (await place.client.get(Lease, lock)).spec;
  expect([holderIdentity, Date.parse(renewTime)]).toEqual(["kubewright", leader.clock.now()]);
});

test("a Lease that is taken and deleted between two looks has its time to be made again", async () => {
  const { client, endpoint } = await freshNamespace();
  const late = candidate(endpoint, "late", claimFor({ labelSelector: "tier=web" }));
  await late.idle();
  late.clock.advance(2000);
  await late.idle();
  await candidate(endpoint, "leader").timeToLead();
  await client.delete(Lease, lock);
  expect(await late.timeToLead()).toBeGreaterThan(2000);
});

test("a process outside the cluster notices a leader whose clock is far behind its own", async () => {
  const { client, endpoint, namespace } = await emptyNamespace();
  const claim = claimOf({ name: namespace, kind: Widget }, {});
  const ref = { name: claim.leaseName };
  const renewedAt = (second) => ({
    spec: { ...foreign("pod").spec, renewTime: `2020-01-01T00:00:0${second}.000000Z` },
  });
  await client.create(Lease, { metadata: ref, ...renewedAt(0) });
  const clock = new ManualClock();
  const guard = new LeaderGuard(connect(endpoint, { clock }), [claim], { expectedIn: namespace });
  await guard.assertNoLeader(untilTestEnds());
  let failure;
  guard.watch(untilTestEnds()).catch((error) => {
    failure = error;
  });
  await renewOnce({ clock });
  expect(failure).toBeUndefined();

  await client.patch(Lease, ref, { type: "merge", body: renewedAt(2) });
  clock.advance(2000);
  await expect.poll(() => failure !== undefined || clock.pending[0] <= 2000).toBe(true);
  expect(failure?.message).toMatch("pod leads");
});
