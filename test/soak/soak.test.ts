// Random changes and disturbances, in rounds. After each round the cluster and the outside set must equal a model.
// A seed fixes the actions but not their timing, so a failure may take a few tries to come back.
import { setTimeout as sleep } from "node:timers/promises";
import { isAlreadyExists, isNotFound } from "kubewright";
import { ConfigMap, Deployment, Secret, Service } from "kubewright/kinds";
import { withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { Replicas } from "../../testing/replicas.js";
import { Widget } from "../support/kinds.js";
import { clusterState, controllerOver, modelledState, SETTINGS } from "./subject.js";

const SEED = Number(process.env.KUBEWRIGHT_SOAK_SEED ?? 1);
const ROUNDS = Number(process.env.KUBEWRIGHT_SOAK_ROUNDS ?? 8);
const ACTIONS_SHOWN = 60;

const NAMES = ["a", "b", "c", "d"];
const PARTS = ["x", "y", "z"];
const WORDS = ["red", "green", "blue", "grey"];
const HAND_EDITS = new Map([
  [ConfigMap, { path: "/data/text", value: "tampered" }],
  [Secret, { path: "/data/text", value: btoa("tampered") }],
  [Service, { path: "/spec/ports/0/port", value: 9999 }],
  [Deployment, { path: "/spec/template/spec/containers/0/image", value: "tampered" }],
]);

/** Picks by the high bits of a linear congruential generator. */
function pickerFrom(seed) {
  let state = seed;
  return (choices) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return choices[Math.floor((state / 2 ** 32) * choices.length)];
  };
}

const unless = (isExpected) => (error) => (isExpected(error) ? undefined : Promise.reject(error));

class Soak {
  actions = [];
  #pick = pickerFrom(SEED);
  #model = { widgets: new Map(), greeting: undefined };
  #outside = new Map();
  /** The uids of this round's Widgets that had no finalizer just before their delete. */
  #racingDeletes = [];
  #hasStopped = false;
  #nextCrash;
  #sandbox;
  #replicas;

  constructor(sandbox) {
    this.#sandbox = sandbox;
    this.#replicas = new Replicas(sandbox, [controllerOver(this.#outside)]);
    sandbox.faults = { faultFor: ({ resource }) => (resource === "leases" ? undefined : this.#takeCrash()) };
  }

  async run() {
    const disturbances = [this.#restart, this.#crash, this.#relist, this.#handOver];
    await this.#replicas.start();
    for (let round = 1; round <= ROUNDS; round++) {
      this.actions.push(`round ${round}`);
      await this.#changes();
      // The first takes turns, so that a short soak meets each one.
      for (const disturb of [disturbances[round % disturbances.length], this.#pick(disturbances)]) {
        await disturb.call(this);
        await this.#changes();
      }
      await this.#expectModel();
    }
  }

  async #changes() {
    const changes = [this.#put, this.#put, this.#put, this.#delete, this.#editChild, this.#deleteChild, this.#greet];
    for (let left = this.#pick([4, 8, 12]); left > 0; left--) {
      await this.#pick(changes).call(this, this.#pick(NAMES));
      // Uneven gaps land the next change in different parts of a run.
      await sleep(this.#pick([0, 0, 3, 10, 40]));
    }
  }

  async #put(name) {
    const { client } = this.#sandbox;
    const { widgets } = this.#model;
    const names = PARTS.filter(() => this.#pick([true, false]));
    const spec = { size: this.#pick([1, 2, 3, 4]), text: this.#pick(WORDS), names };
    this.actions.push(`${widgets.has(name) ? "edit" : "create"} ${name} ${JSON.stringify(spec)}`);
    // The last Widget of this name may still be held by its finalizer.
    const stored = widgets.has(name)
      ? await client.patch(Widget, { name }, { type: "merge", body: { spec } })
      : await client.create(Widget, { metadata: { name }, spec }).catch(unless(isAlreadyExists));
    if (stored) widgets.set(name, { uid: stored.metadata.uid, spec });
  }

  async #delete(name) {
    const { client } = this.#sandbox;
    const metadata = (await client.get(Widget, { name }))?.metadata;
    if (!metadata) return;
    this.actions.push(`delete ${name} (${metadata.uid}), ${metadata.finalizers ? "with" : "with no"} finalizer`);
    if (!metadata.finalizers) this.#racingDeletes.push(metadata.uid);
    await client.delete(Widget, { name });
    this.#model.widgets.delete(name);
  }

  #pickChild(owner) {
    const kind = this.#pick([...HAND_EDITS.keys()]);
    return { kind, name: kind === ConfigMap ? `${owner}-${this.#pick(PARTS)}` : owner };
  }

  async #editChild(owner) {
    const { kind, name } = this.#pickChild(owner);
    const body = [{ op: "replace", ...HAND_EDITS.get(kind) }];
    const edited = await this.#sandbox.client.patch(kind, { name }, { type: "json", body }).catch(unless(isNotFound));
    if (edited) this.actions.push(`edit ${kind.kind} ${name} by hand`);
  }

  async #deleteChild(owner) {
    const { kind, name } = this.#pickChild(owner);
    if (await this.#sandbox.client.delete(kind, { name })) this.actions.push(`delete ${kind.kind} ${name} by hand`);
  }

  async #greet() {
    const { client } = this.#sandbox;
    const greeting = this.#pick([...WORDS, undefined]);
    this.actions.push(greeting ? `set the greeting to ${greeting}` : "delete the settings");
    if (greeting) await client.apply(ConfigMap, { metadata: SETTINGS, data: { greeting } });
    else await client.delete(ConfigMap, SETTINGS);
    this.#model.greeting = greeting;
  }

  async #restart() {
    this.actions.push("stop the operator");
    this.#hasStopped = true;
    await this.#replicas.stop();
    await this.#changes();
    this.actions.push("start the operator");
    await this.#replicas.start();
  }

  #crash() {
    this.#nextCrash = this.#pick(["crash-before", "crash-after"]);
  }

  #takeCrash() {
    const crash = this.#nextCrash;
    if (!crash) return undefined;
    this.actions.push(`${crash} a write`);
    this.#nextCrash = undefined;
    this.#hasStopped = true;
    return crash;
  }

  async #relist() {
    const [{ injector }] = this.#sandbox.operators;
    this.actions.push("lose watch events");
    injector.pauseWatches();
    await this.#changes();
    this.actions.push("expire the watches");
    injector.expireWatches();
  }

  async #handOver() {
    this.actions.push("start a deaf standby");
    this.#hasStopped = true;
    await this.#replicas.handOver(async () => {
      await this.#changes();
      this.actions.push("hand over");
    });
  }

  async #expectModel() {
    const { client } = this.#sandbox;
    const expected = modelledState(this.#model);
    // Repeated tampering can slow a resource for longer than `settle` looks ahead.
    await expect.poll(() => clusterState(client), { message: "the cluster", interval: 100 }).toEqual(expected.cluster);
    await this.#sandbox.settle();
    expect(await clusterState(client), "the cluster at rest").toEqual(expected.cluster);
    // A delete that races the finalizer patch leaves nothing on the server, so a stop just then loses the cleanup.
    if (this.#hasStopped) for (const uid of this.#racingDeletes) this.#outside.delete(uid);
    expect(Object.fromEntries(this.#outside), "the outside set").toEqual(expected.outside);
    this.#racingDeletes = [];
    this.#hasStopped = false;
  }
}

test(
  "after random changes and disturbances, the cluster equals a model",
  { timeout: 120_000 + ROUNDS * 20_000 },
  () => {
    expect(Number.isInteger(SEED), "KUBEWRIGHT_SOAK_SEED is a whole number").toBe(true);
    expect(ROUNDS, "KUBEWRIGHT_SOAK_ROUNDS").toBeGreaterThanOrEqual(1);
    return withSandbox(
      async (sandbox) => {
        const soak = new Soak(sandbox);
        try {
          await soak.run();
        } catch (error) {
          const replay = `KUBEWRIGHT_SOAK_SEED=${SEED} KUBEWRIGHT_SOAK_ROUNDS=${ROUNDS}`;
          const last = [...soak.actions.slice(-ACTIONS_SHOWN), "The last logs:", ...sandbox.logs.slice(-10)];
          throw new Error(`The soak failed with ${replay}. The last actions:\n${last.join("\n")}`, { cause: error });
        }
      },
      { timeoutMs: 60_000 },
    );
  },
);
