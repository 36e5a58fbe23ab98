import { spawn } from "node:child_process";
import { Lease } from "kubewright/kinds";
import { expect, onTestFinished, test } from "vitest";
import { LeaderElector } from "../../runtime/operator/leader-election.js";
import { findBinaries } from "../../runtime/testing/binaries.js";
import { sharedCluster } from "../../runtime/testing/cluster.js";
import { ManualClock } from "../support/clock.js";
import { connect, freshNamespace, relayTo } from "../support/cluster.js";

const lock = { name: "lock" };

function untilTestEnds() {
  const controller = new AbortController();
  onTestFinished(() => controller.abort());
  return controller.signal;
}

/** A candidate with the default timings, whose time passes only between its requests. */
function candidate(endpoint, identity) {
  const clock = new ManualClock();
  const elector = new LeaderElector(connect(endpoint, { clock }), lock.name, { identity });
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
  return { clock, elector, idle, timeToLead };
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
    leaseTransitions: 2,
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
  const elector = new LeaderElector(client.derive({}, { send }), lock.name, { identity: "a" });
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
  return { clock, elector: new LeaderElector(client.derive({}, { send }), lock.name, { identity: "a" }) };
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
  const elector = new LeaderElector(client, lock.name, {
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
  expect((await client.get(Lease, lock)).spec).toMatchObject({ holderIdentity: "ours", leaseTransitions: 2 });
});
