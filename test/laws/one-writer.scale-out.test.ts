// Law 4 under `scaleOut`. Whole operators join, leave, crash and freeze, while resources with a finalizer, a child and an
// outside thing are made, changed, deleted and made again, and their namespace leaves `namespaceSelector` and comes back.
// No two work on one resource, and nothing is missed or made up.
import fc from "fast-check";
import { ConfigMap, Lease, Namespace } from "kubewright/kinds";
import { expect, test } from "vitest";
import { sleep } from "../../runtime/core/clock.js";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { merge } from "../support/operators.js";
import { startReplica } from "../support/replicas.js";
import { times } from "../support/sandbox.js";
import { Entry, System } from "./outside.js";
import { casesOf, inAnyOrder } from "./subject.js";

const ELECTION = { retryPeriodMs: 150, renewDeadlineMs: 1500, leaseDurationMs: 2000 };
const NAMES = Array.from({ length: 12 }, (_, index) => `w${index}`);

class World {
  replicas = [];
  faults = [];
  system = new System();
  deleted = new Set();
  finalized = new Set();
  /** By uid, the last run to begin. */
  #runs = new Map();

  constructor({ client, endpoint }) {
    Object.assign(this, { client, endpoint });
  }

  in(state) {
    return this.replicas.filter((it) => it.state === state);
  }

  async join(buckets = 8) {
    const scope = { namespaces: undefined, namespaceSelector: this.client.namespace };
    const options = { ...scope, leaderElection: ELECTION, scaleOut: buckets ? { buckets } : undefined };
    this.replicas.push(await startReplica(this.endpoint, (replica) => this.#definitionFor(replica), options));
  }

  select(isSelected) {
    const { namespace } = this.client;
    return merge(this.client, Namespace, namespace, { metadata: { labels: { [namespace]: isSelected ? "" : null } } });
  }

  /** A busy machine may cost a replica its Lease, and a Deployment would start another. */
  async until(condition) {
    const holds = async () => {
      if (this.in("running").length === 0) await this.join();
      return condition();
    };
    await expect.poll(holds, { timeout: 45_000, interval: 50 }).toBe(true);
  }

  async edit(name) {
    const widget = await this.client.get(Widget, { name });
    if (!widget) await this.client.create(Widget, { metadata: { name }, spec: { text: "1" } }).catch(() => undefined);
    else await merge(this.client, Widget, name, { spec: { text: `${+widget.spec.text + 1}` } }).catch(() => undefined);
  }

  async delete(name) {
    const widget = await this.client.get(Widget, { name });
    if (!widget?.metadata.finalizers) return;
    this.deleted.add(widget.metadata.uid);
    await this.client.delete(Widget, { name });
  }

  /** A replica that is frozen or has crashed may be left in a run, but it begins none once it has been overtaken. */
  async #during(replica, { metadata: { name, uid } }, work) {
    const earlier = this.#runs.get(uid);
    if (earlier?.isOn && earlier.replica.state === "running" && !earlier.replica.wasFrozen) {
      this.faults.push(`two runs of ${name}`);
    }
    const run = { replica, isOn: true };
    if (replica.isOvertaken) this.faults.push(`a late run of ${name}`);
    this.#runs.set(uid, run);
    try {
      await sleep(20);
      await replica.whenAwake(work);
    } finally {
      run.isOn = false;
    }
  }

  #definitionFor(replica) {
    return {
      owns: [ConfigMap],
      externals: [Entry],
      readyCondition: "Ready",
      finalizer: "example.com/outside",
      setup: () => ({ system: this.system }),
      reconcile: (widget, ctx) =>
        this.#during(replica, widget, async () => {
          await ctx.apply(ConfigMap, { metadata: { name: widget.metadata.uid }, data: { text: widget.spec.text } });
          await ctx.ensure(Entry, { name: widget.metadata.name, size: widget.spec.text });
        }),
      finalize: (widget) =>
        this.#during(replica, widget, () => {
          if (!this.deleted.has(widget.metadata.uid)) this.faults.push(`a false finalize of ${widget.metadata.name}`);
          this.finalized.add(widget.metadata.uid);
        }),
    };
  }
}

const one = (world, pick) => world.in("running")[pick % world.in("running").length];
const holdsAll = (world) => world.in("running").flatMap((it) => it.buckets()).length === 8;
const MOVES = {
  join: (world) => world.join(),
  "join at once": (world) => times(2, () => world.join()),
  leave: (world, pick) => one(world, pick).leave(),
  crash: (world, pick) => one(world, pick).crash(),
  async freeze(world, pick) {
    const holders = world.in("running").filter((it) => it.buckets().length > 0);
    const frozen = Object.assign(holders[pick % holders.length], { wasFrozen: true });
    frozen.freeze();
    await world.until(() => holdsAll(world));
    frozen.isOvertaken = true;
    await times(NAMES.length, (index) => world.edit(NAMES[index]));
    frozen.thaw();
    const writesBefore = frozen.writes.length;
    await world.until(() => frozen.state === "ended");
    expect(frozen.writes.slice(writesBefore).filter(({ resource }) => resource !== "leases")).toEqual([]);
  },
  async "delete the Leases"(world) {
    await world.until(() => holdsAll(world));
    const holders = async () => {
      const { items } = await world.client.list(Lease, { namespace: world.client.namespace });
      return items.filter(({ metadata, spec }) => metadata.name.includes(".replica-") && spec.holderIdentity).length;
    };
    await world.client.deleteAll(Lease);
    await world.join();
    // Nothing can tell a process that starts afterwards of a replica that is both frozen and has no Lease.
    await world.until(async () => (await holders()) >= world.in("running").length);
  },
  async "leave the selector and come back"(world) {
    await world.select(false);
    await world.until(() => world.in("running").every((it) => it.view().controllers[0].keys.length === 0));
    await world.select(true);
  },
  async "turn it off and on"(world) {
    for (const buckets of [0, 8]) {
      const old = world.in("running");
      await world.join(buckets);
      await Promise.all(old.map((it) => it.leave()));
      await world.until(() => world.in("running").some((it) => it.view().controllers[0].isWorking));
    }
  },
};

async function isConverged({ client, system }) {
  const { items } = await client.list(Widget, { namespace: client.namespace });
  const isDone = async ({ metadata, spec, status }) =>
    !metadata.deletionTimestamp &&
    status?.conditions[0].status === "True" &&
    (await client.get(ConfigMap, { name: metadata.uid }))?.data.text === spec.text &&
    system.things.get(metadata.name)?.size === spec.text;
  return (await Promise.all(items.map(isDone))).every(Boolean) && system.things.size === items.length;
}

const scenarios = fc.tuple(inAnyOrder(Object.keys(MOVES)), fc.array(fc.nat(99), { minLength: 64, maxLength: 64 }));

test.each(casesOf(scenarios, 2))("one writer under scaleOut, case %#", async (moves, picks) => {
  const world = new World(await freshNamespace());
  await world.select(true);
  await times(2, () => world.join());
  await times(NAMES.length, (index) => world.edit(NAMES[index]));
  let isOver = false;
  const churn = async () => {
    for (let step = 0; !isOver; step++) {
      const pick = picks[step % picks.length] + Math.floor(step / picks.length);
      await (pick % 5 === 0 ? world.delete(NAMES[pick % NAMES.length]) : world.edit(NAMES[pick % NAMES.length]));
      await sleep(30);
    }
  };
  const churning = churn().catch((error) => world.faults.push(error.message));
  try {
    for (const [index, name] of moves.entries()) {
      await world.until(() => world.in("running").some((it) => it.buckets().length > 0));
      await MOVES[name](world, picks[index]);
      expect(world.faults, `after ${moves.slice(0, index + 1).join(", ")}`).toEqual([]);
    }
  } finally {
    isOver = true;
    await churning;
  }
  await world.until(() => isConverged(world));
  expect(world.faults).toEqual([]);
  expect(world.deleted.size).toBeGreaterThan(0);
  expect([...world.finalized].sort()).toEqual([...world.deleted].sort());
});
