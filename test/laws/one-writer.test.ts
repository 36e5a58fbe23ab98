// Law 4. No two processes work on one resource at once, and none is left with nobody while a process could take it.
// Replicas join, leave, crash, freeze and change scope, and Leases are deleted. The server is real, and the time is not.
import fc from "fast-check";
import { Lease } from "kubewright/kinds";
import { expect, onTestFinished, test, vi } from "vitest";
import { sleep, systemClock } from "../../runtime/core/clock.js";
import { claimOf } from "../../runtime/operator/election/claim.js";
import { LeaderElector } from "../../runtime/operator/election/elector.js";
import { selectorMatcher } from "../../runtime/resource/selector.js";
import { flush, ManualClock } from "../support/clock.js";
import { connect, freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { operate } from "../support/operators.js";
import { Entry, Store, System } from "./outside.js";
import { casesOf } from "./subject.js";

const STEP_MS = 1000;
const OtherWidget = { ...Widget, apiVersion: "other.example.com/v1" };
const SCOPES = [
  {},
  { labelSelector: "tier=web" },
  { labelSelector: "tier!=web" },
  { labelSelector: "zone=a" },
  { shard: "one", labelSelector: "tier=web" },
  { shard: "one", labelSelector: "tier=db" },
  { namespaces: ["x"] },
  { namespaces: ["y"] },
  { namespaces: ["x", "y"], labelSelector: "tier=db" },
  { kind: OtherWidget },
];
const RESOURCES = [Widget, OtherWidget].flatMap((kind) =>
  ["x", "y"].flatMap((namespace) =>
    [{ tier: "web" }, { tier: "db" }].map((labels) => ({ kind, namespace, labels: { ...labels, zone: "a" } })),
  ),
);

const covers = ({ kind = Widget, namespaces, labelSelector }, resource) =>
  kind === resource.kind &&
  (namespaces?.includes(resource.namespace) ?? true) &&
  selectorMatcher(labelSelector)(resource.labels);
const meet = (a, b) => RESOURCES.some((it) => covers(a.scope, it) && covers(b.scope, it));

/** One process's part in the election, as the operator plays it. */
class Replica {
  requests = 0;
  hasEnded = false;
  #clock = new ManualClock();
  #frozenMs;
  #stopping = new AbortController();
  #elector;

  constructor({ endpoint, latencyMs }, scope, onReply) {
    this.scope = scope;
    const clock = { ...this.#clock, elapsedMs: () => this.#clock.timeMs + (this.#frozenMs ?? 0) };
    const client = connect(endpoint, { clock });
    const send = async (request, cancellation) => {
      if (latencyMs) await sleep(latencyMs, undefined, clock);
      this.requests++;
      try {
        return await client.parts.connections.send(request, cancellation);
      } finally {
        this.requests--;
        onReply();
      }
    };
    const claim = claimOf({ name: "widget", kind: scope.kind ?? Widget }, scope);
    this.#elector = new LeaderElector(client.derive({}, { send }), claim, {});
    void this.#live().catch(() => this.crash());
  }

  async #live() {
    const { signal } = this.#stopping;
    if (await this.#elector.acquire(signal)) await this.#elector.hold(signal);
  }

  /** A frozen process counts too, as it may thaw at any moment. */
  get mayWrite() {
    try {
      this.#elector.assertLeading();
      return !this.hasEnded;
    } catch {
      return false;
    }
  }

  get isFrozen() {
    return this.#frozenMs !== undefined;
  }

  pass(ms) {
    if (this.isFrozen) this.#frozenMs += ms;
    else this.#clock.advance(ms);
  }

  freeze() {
    this.#frozenMs ??= 0;
  }

  thaw() {
    const ms = this.#frozenMs ?? 0;
    this.#frozenMs = undefined;
    this.#clock.advance(ms);
  }

  crash() {
    this.hasEnded = true;
    this.#stopping.abort();
  }

  leave() {
    this.crash();
    return this.#elector.release();
  }
}

class World {
  replicas = [];
  clashes = [];

  constructor(place) {
    this.place = place;
  }

  get running() {
    return this.replicas.filter(({ hasEnded }) => !hasEnded);
  }

  check = () => {
    const leaders = this.replicas.filter(({ mayWrite }) => mayWrite);
    for (const [index, leader] of leaders.entries()) {
      const other = leaders.slice(0, index).find((it) => meet(it, leader));
      if (other) this.clashes.push([other.scope, leader.scope]);
    }
  };

  join(scope) {
    this.replicas.push(new Replica(this.place, scope, this.check));
  }

  async quiet() {
    const isQuiet = () => flush().then(() => this.replicas.every(({ requests }) => requests === 0));
    await vi.waitUntil(isQuiet, { interval: 1, timeout: 30_000 });
    this.check();
  }

  async pass(ms) {
    for (let passedMs = 0; passedMs < ms; passedMs += STEP_MS) {
      await this.quiet();
      for (const replica of this.replicas) replica.pass(STEP_MS);
    }
    await this.quiet();
  }
}

const one = ({ running }, pick) => running[pick % running.length];
const scopeFor = (pick) => SCOPES[pick % SCOPES.length];
const MOVES = {
  join: (world, pick) => world.join(scopeFor(pick)),
  "join at once": (world, pick) => [pick, pick + 1, pick + 3].forEach((it) => world.join(scopeFor(it))),
  leave: (world, pick) => one(world, pick)?.leave(),
  crash: (world, pick) => one(world, pick)?.crash(),
  freeze: (world, pick) => one(world, pick)?.freeze(),
  thaw: (world) => world.running.forEach((it) => it.thaw()),
  async "change scope"(world, pick) {
    const old = one(world, pick);
    world.join(scopeFor(pick));
    await world.pass(4000);
    await old?.leave();
  },
  async "delete the Leases"(world, pick) {
    // Nothing can tell a process that starts afterwards of a leader that is both frozen and has no Lease.
    MOVES.thaw(world);
    await world.quiet();
    await world.place.client.deleteAll(Lease, { namespace: world.place.namespace });
    world.join(scopeFor(pick));
    await world.pass(3000);
  },
};

test("on a slow server, candidates that take their Leases at the same moment still come to a leader", async () => {
  const world = new World({ ...(await freshNamespace()), latencyMs: STEP_MS });
  onTestFinished(() => world.replicas.forEach((it) => it.crash()));
  for (const zone of "abcd") world.join({ labelSelector: `zone!=not-${zone}` });
  const hasLeader = () => world.running.some(({ mayWrite }) => mayWrite);
  for (let waitedMs = 0; waitedMs < 300_000 && !hasLeader(); waitedMs += STEP_MS) await world.pass(STEP_MS);
  expect(hasLeader()).toBe(true);
  expect(world.clashes).toEqual([]);
});

const move = fc.tuple(fc.constantFrom(...Object.keys(MOVES)), fc.nat(59), fc.constantFrom(0, 1000, 4000, 16_000));

test.each(casesOf(fc.array(move, { minLength: 8, maxLength: 12 }), 8).map((moves) => [moves]))(
  "one writer, case %#",
  async (moves) => {
    const world = new World(await freshNamespace());
    onTestFinished(() => world.replicas.forEach((it) => it.crash()));
    world.join({});
    await world.pass(4000);
    for (const [name, pick, thenMs] of moves) {
      await MOVES[name](world, pick);
      await world.pass(thenMs);
      expect(world.clashes, `after ${name} of ${JSON.stringify(moves)}`).toEqual([]);
    }
    MOVES.thaw(world);
    world.join({ kind: OtherWidget });
    const idle = () => world.running.filter((it) => !world.running.some((other) => other.mayWrite && meet(it, other)));
    for (let waitedMs = 0; waitedMs < 45_000 && idle().length > 0; waitedMs += STEP_MS) await world.pass(STEP_MS);
    expect(idle().map(({ scope }) => scope)).toEqual([]);
    expect(world.clashes).toEqual([]);
  },
);

test.each(casesOf(fc.integer({ min: 1, max: 8 }), 6).map((call) => [call]))(
  "a leader that is frozen past its term in outside call %i makes no further one",
  async (frozenIn) => {
    const { client, endpoint } = await freshNamespace();
    let [calls, frozenMs] = [0, 0];
    const clock = { ...systemClock, elapsedMs: () => systemClock.elapsedMs() + frozenMs };
    const outsideTap = {
      spared: () => undefined,
      call: (_call, send) => {
        if (++calls === frozenIn) frozenMs = 60_000;
        return send();
      },
    };
    const definition = {
      externals: [Store, Entry],
      setup: () => ({ system: new System() }),
      async reconcile(_, ctx) {
        await ctx.ensure(Store, { name: "a", size: 1 });
        await ctx.ensure(Entry, { name: "b", size: 1 });
        await ctx.ensure(Entry, { name: "c", size: 1 });
      },
    };
    const { operator } = await operate(endpoint, Widget, definition, {
      clock,
      outsideTap,
      leaderElection: { retryPeriodMs: 200 },
    });
    await client.create(Widget, { metadata: { name: "a" } });
    await expect(operator.done).rejects.toThrow("leader election lost");
    expect(calls).toBe(frozenIn);
  },
);
