// Law 2: a restart changes nothing. With a kill, a handover or an early return at any write or outside call, each move
// ends as it does undisturbed, down to how many pods, Jobs, claims and outside things of each name there have been.
import fc from "fast-check";
import { createInformer, findCondition } from "kubewright";
import { ConfigMap, Job, PersistentVolumeClaim, Pod, Secret, StatefulSet } from "kubewright/kinds";
import { withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { Replicas } from "../../testing/replicas.js";
import { Widget } from "../support/kinds.js";
import { merge } from "../support/operators.js";
import { System } from "./outside.js";
import {
  a,
  casesOf,
  createResource,
  editing,
  GATE,
  inAnyOrder,
  listedChildren,
  SPEC_MOVES,
  subject,
} from "./subject.js";

const MOVES = {
  create: createResource,
  scale: ({ client }) => client.scale(StatefulSet, a, 3),
  restart: ({ client }) =>
    merge(client, StatefulSet, "a", { spec: { template: { metadata: { annotations: { restartedAt: "now" } } } } }),
  ...SPEC_MOVES,
  "grow the disk again": SPEC_MOVES["grow the disk"],
  "leave the filter": editing(() => ({ isOff: true })),
  delete: ({ client }) => client.delete(Widget, a),
};

/** One run of the moves. */
class World {
  outside = new Set();
  system = new System();
  /** The uids that there have been, by kind and name. */
  uids = new Map();
  ownerless = new Set();
  passwords = new Set();
  /** How many writes each move took. */
  writeCounts = [];
  onWrite = () => undefined;

  constructor(sandbox) {
    this.sandbox = sandbox;
    this.replicas = new Replicas(sandbox, [subject(this.outside, this.system)]);
    this.informers = [Pod, Job, PersistentVolumeClaim].map((kind) => this.#observe(kind));
    sandbox.faults = { faultFor: ({ resource }) => (resource === "leases" ? undefined : this.#beforeWrite()) };
  }

  async take(move, disturb) {
    this.writeCounts.push(0);
    await disturb(this, () => move(this.sandbox));
    await this.settle();
    this.onWrite = () => undefined;
    return this.#state();
  }

  /** The Job's TTL of 0 removes it once it has finished, and a deleted resource takes its pods with it. */
  async settle() {
    const { sandbox } = this;
    const { client, namespace } = sandbox;
    await sandbox.settle();
    await sandbox.waitFor(async () => !(await client.get(Job, a)));
    await sandbox.settle();
    if (await client.get(Widget, a)) return;
    await sandbox.waitFor(async () => (await client.list(Pod, { namespace })).items.length === 0);
  }

  #beforeWrite() {
    return this.onWrite(++this.writeCounts[this.writeCounts.length - 1]);
  }

  #note(key, uid) {
    this.uids.set(key, new Set([...(this.uids.get(key) ?? []), uid]));
  }

  #observe(kind) {
    const informer = createInformer(this.sandbox.client, kind, { namespace: this.sandbox.namespace });
    const see = ({ metadata: { name, uid, ownerReferences = [], labels } }) => {
      if (kind === Pod && !labels.app) return;
      this.#note(`${kind.kind} ${name}`, uid);
      if (kind === Pod && ownerReferences.length === 0) this.ownerless.add(name);
    };
    informer.on({ add: see, update: (_, object) => see(object) });
    return informer.run();
  }

  async #state() {
    const { client, namespace } = this.sandbox;
    const all = async (kind) => (await client.list(kind, { namespace })).items;
    const [widget, set, secret] = await Promise.all([Widget, StatefulSet, Secret].map((kind) => client.get(kind, a)));
    const pods = (await all(Pod)).filter(({ metadata }) => metadata.labels.app);
    const living = [...pods, ...(await all(PersistentVolumeClaim))];
    await this.sandbox.waitFor(() =>
      living.every(({ kind, metadata }) => this.uids.get(`${kind} ${metadata.name}`)?.has(metadata.uid)),
    );
    const listed = (await listedChildren(this.sandbox)).map(({ kind, metadata: { name, uid, labels } }) => {
      const key = `listed ${kind} ${name.replace(namespace, "")}`;
      this.#note(key, uid);
      return `${key} ${labels.image}`;
    });
    if (secret) this.passwords.add(secret.data.password);
    return {
      reason: widget && findCondition(widget, "Ready").reason,
      spec: set?.spec,
      setWriters: set && [...new Set(set.metadata.managedFields.map(({ manager }) => manager))].sort(),
      living: living.map(({ metadata }) => [metadata.name, metadata.ownerReferences?.map(({ kind }) => kind)]),
      configMaps: (await all(ConfigMap)).map(({ metadata }) => metadata.name).filter((it) => !it.includes(".")),
      listed,
      everMade: Object.fromEntries([...this.uids].map(([key, uids]) => [key, uids.size])),
      passwords: this.passwords.size,
      ownerless: [...this.ownerless],
      outside: [...this.outside],
      things: [...this.system.things].map(([key, { size }]) => `${key} ${size}`).sort(),
      thingsMade: this.system.changes.filter((it) => it.startsWith("create")).sort(),
    };
  }
}

const undisturbed = (_world, act) => act();
const crashing = (fault) => (write) => (world, act) => {
  world.onWrite = (count) => (count === write ? fault : undefined);
  return act();
};

/** Each takes the number of the write that it strikes. */
const DISTURBANCES = {
  "a kill before": crashing("crash-before"),
  "a kill after": crashing("crash-after"),
  "a lost reply to": crashing("lost-reply"),
  "a handover at": (write) => async (world, act) => {
    let hasStruck = false;
    world.onWrite = (count) => {
      if (count !== write) return undefined;
      hasStruck = true;
      void world.replicas.stop();
      return undefined;
    };
    await act();
    await world.sandbox.waitFor(() => hasStruck || world.sandbox.settle().then(() => true));
    // If the move took fewer writes this time, one of the next leader would stop that too.
    world.onWrite = () => undefined;
    await world.replicas.stop();
    await world.replicas.start();
  },
  "a move while down, and a kill after": (write) => async (world, act) => {
    await world.replicas.stop();
    await crashing("crash-after")(write)(world, act);
    await world.replicas.start();
  },
  "runs that return early from": (write) => async (world, act) => {
    const { client } = world.sandbox;
    let closing;
    world.onWrite = (count) => {
      if (count !== write) return undefined;
      closing = client.delete(ConfigMap, GATE);
      return "crash-after";
    };
    await act();
    await world.sandbox.settle();
    world.onWrite = () => undefined;
    if (!(await closing)) return;
    await world.sandbox.settle();
    await client.create(ConfigMap, { metadata: GATE });
  },
};

function play(moves, disturbanceOf, check) {
  return withSandbox(
    async (sandbox) => {
      const world = new World(sandbox);
      try {
        await world.replicas.start();
        for (const [index, name] of moves.entries()) check(await world.take(MOVES[name], disturbanceOf(index)), index);
        return world.writeCounts;
      } finally {
        await Promise.all(world.informers.map(({ stop }) => stop()));
      }
    },
    { timeoutMs: 60_000 },
  );
}

const middle = inAnyOrder(["scale", "restart", ...Object.keys(SPEC_MOVES)]);
const moveLists = middle.map((moves) => ["create", ...moves, "grow the disk again", "leave the filter", "delete"]);
const strikes = fc.array(fc.tuple(fc.constantFrom(...Object.keys(DISTURBANCES)), fc.nat()), {
  minLength: Object.keys(MOVES).length,
  maxLength: Object.keys(MOVES).length,
});
const scenarios = fc.noBias(fc.tuple(moveLists, fc.array(strikes, { minLength: 3, maxLength: 3 })));

test.each(casesOf(scenarios, 1))(
  "a disturbed run ends as a clean one, case %#",
  { timeout: 600_000 },
  async (moves, trials) => {
    const clean = [];
    const writeCounts = await play(
      moves,
      () => undisturbed,
      (state) => clean.push(state),
    );
    const migrations = 2;
    expect(clean.at(-2)).toMatchObject({ spec: { replicas: 3 }, everMade: { "Job a": migrations }, outside: ["a"] });
    expect(clean.at(-1)).toMatchObject({ ownerless: [], passwords: 1, outside: [], things: [], listed: [] });
    expect(clean.at(-2).listed).toHaveLength(8);

    for (const trial of trials) {
      const writeOf = (index) => 1 + (trial[index][1] % Math.max(1, writeCounts[index]));
      const told = moves.map((name, index) => `${name}, with ${trial[index][0]} write ${writeOf(index)}`);
      await play(
        moves,
        (index) => DISTURBANCES[trial[index][0]](writeOf(index)),
        (state, index) => expect(state, told.slice(0, index + 1).join("\n")).toEqual(clean[index]),
      );
    }
  },
);
