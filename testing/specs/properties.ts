// What must hold of every controller, whatever it is for.
// Promise: a difference counts only if fresh resources agree on that field, of which one is made afterwards.
import { getOrCreate } from "../../runtime/core/collections.js";
import { messageOf } from "../../runtime/core/errors.js";
import { jsonEqual, type JsonObject, valueAt } from "../../runtime/core/json.js";
import type { ObjectInit } from "../../runtime/resource/kind.js";
import type { Sample } from "../samples.js";
import { differences, type EndState } from "./end-state.js";
import type { SpecCheckOptions } from "./options.js";
import { type Ending, NotAllowed, type Trial, withTrial } from "./trial.js";

/** With these a run has still done all of its work. */
const STILL_COMING_UP = ["RollingOut", "RolloutFailed", "ObjectNotReady", "ObjectFailed"];
/** A claim cannot shrink, and nothing in a test cluster lets one grow. */
const CLAIM_REFUSED = /^Cannot apply PersistentVolume(Claim)? /;

/** A property that does not hold. */
export class Finding extends Error {
  /** The server's words, if it refused a write. */
  readonly refusal: string | undefined;

  constructor(what: string, details: readonly string[], refusal?: string) {
    super([what, ...details.map((line) => `  ${line}`)].join("\n"));
    this.refusal = refusal;
  }
}

interface Arrival {
  readonly ending: Ending;
  readonly state: EndState;
}

interface Fresh extends Arrival {
  readonly hasDoneWork: boolean;
  /** A paused resource keeps what it had, so its end rightly depends on the past. */
  readonly isPaused: boolean;
  /** The content after defaults and admission. */
  readonly stored: JsonObject;
}

function asksForPause(content: JsonObject): boolean {
  return ["pause", "paused", "suspend", "suspended"].some((key) => valueAt(content, ["spec", key]) === true);
}

function unlessNotAllowed(error: unknown): undefined {
  if (error instanceof NotAllowed) return undefined;
  throw error;
}

function assertNoFailure(ending: Ending | undefined, when: string): void {
  if (ending?.is === "throws") {
    throw new Finding(`${when}, the code keeps throwing. For a spec that cannot work, throw a TerminalError.`, [
      ending.why,
    ]);
  }
  if (ending?.is === "refused") {
    throw new Finding(`${when}, the server refuses what the controller sends.`, [ending.why], ending.why);
  }
}

function assertGone(ending: Ending | undefined, name: string): void {
  if (ending) throw new Finding(`A resource with ${name} cannot be deleted.`, "why" in ending ? [ending.why] : []);
}

export class Properties {
  readonly #options: SpecCheckOptions;
  readonly #sample: Sample;
  /** By the JSON of the spec, and which of its resources it is. */
  readonly #fresh = new Map<string, Promise<Fresh>>();

  constructor(options: SpecCheckOptions, sample: Sample) {
    this.#options = options;
    this.#sample = sample;
  }

  get kind(): string {
    return this.#sample.subject.kind ?? "";
  }

  /** A new resource with this spec does not fail, comes to rest, and can be deleted. */
  fresh(content: JsonObject, name: string, nth = 1): Promise<Fresh> {
    return getOrCreate(this.#fresh, JSON.stringify([content, nth]), () => this.#makeFresh(content, name));
  }

  /** A then B ends as a fresh B does, and A again as a fresh A. The way back is taken while no operator runs. */
  async pathIndependence(a: JsonObject, b: JsonObject): Promise<void> {
    const freshA = await this.fresh(a, "spec A");
    await this.fresh(b, "spec B");
    const stages = await this.#inTrial(async (trial) => {
      const arrive = async (when: string): Promise<Arrival & { when: string }> => ({
        when,
        ending: await settled(trial, when),
        state: await trial.state(),
      });
      await trial.provide(this.#sample.others);
      await trial.create(a);
      await settled(trial, "With spec A");
      const storedB = await trial.change(a, b);
      const there = { ...(await arrive("After A and then B")), name: "spec B", given: b, stored: storedB };
      await trial.stop();
      const stored = await trial.change(b, a).catch(unlessNotAllowed);
      await trial.start();
      const back = stored && { ...(await arrive("After A, B and A again")), name: "spec A", given: a, stored };
      await trial.delete();
      return back ? [there, back] : [there];
    });
    for (const stage of stages) {
      const content = await this.#storedAlike(stage.given, stage.stored, stage.name);
      if (content) await this.#assertAsFresh(stage, content, stage.name, stage.when, freshA.ending);
      else assertNoFailure(stage.ending, stage.when);
    }
  }

  /** Whether fresh resources with the two specs end differently. */
  async differ(a: JsonObject, b: JsonObject): Promise<boolean> {
    const [freshA, freshB] = [await this.fresh(a, "spec A"), await this.fresh(b, "spec B")];
    const endsAlike = JSON.stringify(freshA.ending) === JSON.stringify(freshB.ending);
    return !endsAlike || (await this.#differences(freshB.state, a, "spec A")).length > 0;
  }

  /** An object that the resource needs may come after it, go, and come back. */
  async dependency(a: JsonObject, object: ObjectInit): Promise<void> {
    const what = `${object.kind} ${object.metadata?.name}`;
    const stages = await this.#inTrial(async (trial) => {
      const comes = async (when: string): Promise<Arrival & { when: string }> => {
        await trial.provide([object]);
        return { when, ending: await settled(trial, when), state: await trial.state() };
      };
      const isAbsent = async (when: string): Promise<void> => {
        const ending = await settled(trial, when);
        if (ending.is === "throws") {
          throw new Finding(`${when}, the code keeps throwing. Use ctx.require to wait for it.`, [ending.why]);
        }
      };
      await trial.provide(this.#sample.others.filter((it) => it !== object));
      await trial.create(a);
      await isAbsent(`Before ${what} exists`);
      const late = await comes(`After ${what} has come late`);
      const hasGone = await trial.withdraw(object);
      if (hasGone) await isAbsent(`After ${what} has gone`);
      const again = hasGone ? [await comes(`After ${what} has gone and come back`)] : [];
      await trial.delete();
      return [late, ...again];
    });
    const { ending } = await this.fresh(a, "spec A");
    for (const stage of stages) await this.#assertAsFresh(stage, a, "spec A", stage.when, ending, { mayRefuse: false });
  }

  /** A resource that is deleted and made again, before the operator's watches show either, starts afresh. */
  async madeAgain(a: JsonObject): Promise<void> {
    const when = "After the resource was deleted and made again";
    const end = await this.#inTrial(async (trial) => {
      await trial.provide(this.#sample.others);
      await trial.create(a);
      await settled(trial, "With spec A");
      assertGone(await trial.delete({ isSeenLate: true }), "spec A");
      await trial.create(a);
      const arrived = { ending: await settled(trial, when), state: await trial.state() };
      await trial.delete();
      return arrived;
    });
    await this.#assertAsFresh(end, a, "spec A", when, (await this.fresh(a, "spec A")).ending);
  }

  #makeFresh(content: JsonObject, name: string): Promise<Fresh> {
    return this.#inTrial(async (trial) => {
      await trial.provide(this.#sample.others);
      const stored = await trial.create(content);
      const ending = await settled(trial, `With ${name}`);
      assertNoFailure(ending, `With ${name}`);
      const [state, hasDoneWork] = [await trial.state(), trial.sandbox.hasDoneWork];
      const writes = await trial.writesAtRest();
      if (writes.length > 0) throw new Finding(`With ${name}, the controller never comes to rest.`, writes);
      assertGone(await trial.delete(), name);
      return { ending, state, hasDoneWork, stored, isPaused: trial.wasLeftAlone || asksForPause(stored) };
    });
  }

  /** What to give a fresh resource so that it is stored as a changed one was. Admission may treat the two differently. */
  async #storedAlike(given: JsonObject, stored: JsonObject, name: string): Promise<JsonObject | undefined> {
    if (!this.#options.webhooks?.length) return given;
    for (const content of [given, stored]) {
      if (jsonEqual((await this.fresh(content, name).catch(unlessNotAllowed))?.stored, stored)) return content;
    }
    return undefined;
  }

  /** `usual` is how the first spec ends. A run that is not ready for another reason may have returned early. */
  async #assertAsFresh(
    { ending, state }: Arrival,
    content: JsonObject,
    name: string,
    when: string,
    usual: Ending,
    { mayRefuse = true } = {},
  ): Promise<void> {
    if (ending.is === "refused" && CLAIM_REFUSED.test(ending.why)) return;
    assertNoFailure(ending, when);
    const { ending: fresh, isPaused } = await this.fresh(content, name);
    const wholeReasons = [undefined, ...STILL_COMING_UP, ...(usual.is === "ran" ? [usual.unready] : [])];
    if (isPaused || fresh.is !== "ran" || !wholeReasons.includes(fresh.unready)) return;
    // A controller may refuse a change that would lose data, if it says so.
    const saysSo = ending.is !== "ran" || !wholeReasons.includes(ending.unready);
    if (saysSo && mayRefuse) return;
    if ((await this.#differences(state, content, name)).length === 0) return;
    // What follows a slow clock, such as a date, may have moved on since the others were made.
    const [first, second] = [await this.fresh(content, name), await this.fresh(content, name, 2)];
    const latest = await this.#makeFresh(content, name);
    const found = differences(state, [first.state, second.state, latest.state], this.#options.ignore);
    if (found.length > 0) {
      throw new Finding(`${when}, the cluster is not as a fresh resource with ${name} leaves it.`, found);
    }
  }

  /** A second fresh resource is needed only to tell what differs by chance. */
  async #differences(state: EndState, content: JsonObject, name: string): Promise<string[]> {
    const { ignore } = this.#options;
    const first = (await this.fresh(content, name)).state;
    if (differences(state, [first], ignore).length === 0) return [];
    return differences(state, [first, (await this.fresh(content, name, 2)).state], ignore);
  }

  #inTrial<T>(work: (trial: Trial) => Promise<T>): Promise<T> {
    return withTrial(this.#options, this.#sample, work);
  }
}

function settled(trial: Trial, when: string): Promise<Ending> {
  return trial.settle().catch((error: unknown) => {
    throw new Finding(`${when}, the controller never comes to rest.`, messageOf(error).split("\n"));
  });
}
