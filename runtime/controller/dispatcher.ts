// Takes a key that the queue has handed out, and decides what is to be done for it.
import { isTerminal } from "../core/errors.js";
import { Done, isDone, type Result } from "../queue/result.js";
import { BACKLOG_PRIORITY } from "../queue/work-queue.js";
import { describe, refOf, type StoredObject } from "../resource/metadata.js";
import { holdsOurFinalizer } from "./define/definition.js";
import { isFinalizeOwed, patienceLeftMs, reportGivingUp } from "./farewell.js";
import type { Ending, Launcher } from "./launcher.js";
import { finalizeLastState, perform, replaceRetiredFinalizers } from "./run/perform.js";
import type { RunEnvironment } from "./run/run.js";
import type { Departure } from "./tracking/departures.js";
import type { Tracking } from "./tracking/triggers.js";

export interface DispatchOptions {
  readonly isInOtherShard: (object: StoredObject) => boolean;
  /** For tests that share a cluster: resources that fail it are not touched at all, even to finalize. */
  readonly confine?: ((object: StoredObject) => boolean) | undefined;
}

function resultOf(ending: Ending): Result {
  if (ending.is === "failure") throw ending.error;
  return ending.result;
}

export class Dispatcher {
  readonly #env: RunEnvironment;
  readonly #tracking: Tracking;
  readonly #launcher: Launcher;
  readonly #options: DispatchOptions;

  constructor(env: RunEnvironment, tracking: Tracking, launcher: Launcher, options: DispatchOptions) {
    this.#env = env;
    this.#tracking = tracking;
    this.#launcher = launcher;
    this.#options = options;
  }

  async dispatch(key: string): Promise<Result> {
    const { states, departures } = this.#tracking;
    // Outside things go by the resource's name, so the last one of this name is cleaned up before the next one runs.
    const departure = departures.next(key);
    if (departure) return this.#seeOff(key, departure);

    const object = this.#env.cluster.resources.peek(refOf(key));
    const need = object ? this.#needOf(object) : "nothing";
    if (!object || need === "nothing") {
      states.forget(key);
      return Done;
    }
    if (need === "retired-finalizers") return resultOf(await this.#launcher.launch(object, replaceRetiredFinalizers));
    const ending = await this.#launcher.launch(object, (run) => perform(run, () => departures.finalized(object)));
    this.#scheduleResync(key, ending);
    return resultOf(ending);
  }

  /** A resource that fails the filter may still hold a finalizer of ours. */
  #needOf(object: StoredObject): "run" | "retired-finalizers" | "nothing" {
    const { definition } = this.#env;
    const { deletionTimestamp, finalizers = [] } = object.metadata;
    if (this.#options.confine?.(object) === false) return "nothing";
    if (deletionTimestamp) return holdsOurFinalizer(definition, object) ? "run" : "nothing";
    if (this.#passesFilter(object)) return "run";
    const isRetired = (name: string): boolean =>
      name !== definition.finalizer && definition.retiredFinalizers.includes(name);
    return finalizers.some(isRetired) ? "retired-finalizers" : "nothing";
  }

  #passesFilter(object: StoredObject): boolean {
    try {
      return this.#env.definition.filter?.(object) ?? true;
    } catch (error) {
      this.#env.logger.error("The filter failed", { object: describe(object, object.metadata), error });
      throw error;
    }
  }

  async #seeOff(key: string, departure: Departure): Promise<Result> {
    const { lastState } = departure;
    const { departures, states, queue } = this.#tracking;
    const isOurs = this.#options.confine?.(lastState) !== false;
    if (isOurs && (await isFinalizeOwed(this.#env, departure, this.#options.isInOtherShard))) {
      const ending = await this.#launcher.launch(lastState, finalizeLastState);
      if (ending.is === "failure" || !isDone(ending.result)) {
        const isHopeless = ending.is === "failure" && isTerminal(ending.error);
        const leftMs = isHopeless ? 0 : patienceLeftMs(this.#env, departure);
        if (leftMs > 0) {
          if (leftMs < Infinity) queue.add(key, { delayMs: leftMs });
          return resultOf(ending);
        }
        reportGivingUp(this.#env, departure);
      }
    }
    departures.settled(lastState);
    states.track(key).request({ is: "created" });
    queue.add(key);
    return Done;
  }

  #scheduleResync(key: string, ending: Ending): void {
    const { resyncMs } = this.#env.definition;
    if (resyncMs === undefined) return;
    const willBeRetried = ending.is === "result" ? ending.result.requeue : !isTerminal(ending.error);
    if (!willBeRetried) this.#tracking.queue.add(key, { delayMs: resyncMs, priority: BACKLOG_PRIORITY });
  }
}
