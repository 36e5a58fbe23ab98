// Takes a key that the queue has handed out, and decides what is to be done for it.
import { explainError, isTerminal } from "../core/errors.js";
import { Done, isDone, type Result } from "../queue/result.js";
import { BACKLOG_PRIORITY } from "../queue/work-queue.js";
import { describe, refOf, type StoredObject } from "../resource/metadata.js";
import { withoutOurLabel } from "./children/body.js";
import { holdsOurFinalizer, holdsRetiredFinalizer } from "./define/definition.js";
import { isFinalizeOwed, patienceLeftMs, reportGivingUp } from "./farewell.js";
import type { Ending, Launcher } from "./launcher.js";
import { failOnFilter, finalizeLastState, perform, replaceRetiredFinalizers } from "./run/perform.js";
import type { RunEnvironment } from "./run/run.js";
import type { Departure } from "./tracking/departures.js";
import type { Tracking } from "./tracking/triggers.js";

export interface DispatchOptions {
  readonly isInOtherShard: (object: StoredObject) => boolean;
  /** For tests that share a cluster: resources that fail it are not touched at all, even to finalize. */
  readonly confine?: ((object: StoredObject) => boolean) | undefined;
}

/** `unknown`: the filter threw. */
type Need =
  { readonly is: "run" | "retired-finalizers" | "nothing" } | { readonly is: "unknown"; readonly error: unknown };

const RUN: Need = { is: "run" };
const NOTHING: Need = { is: "nothing" };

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
    const need = object ? this.#needOf(object) : NOTHING;
    if (!object || need.is === "nothing") {
      states.forget(key);
      return Done;
    }
    if (need.is === "unknown") return this.#reportFilter(key, object, need.error);
    if (need.is === "retired-finalizers") {
      return resultOf(await this.#launcher.launch(object, replaceRetiredFinalizers));
    }
    const ending = await this.#launcher.launch(object, (run) => perform(run, () => departures.finalized(object)));
    this.#scheduleResync(key, ending);
    return resultOf(ending);
  }

  /** A resource that fails the filter may still hold a finalizer of ours. */
  #needOf(object: StoredObject): Need {
    const { definition } = this.#env;
    if (this.#options.confine?.(object) === false) return NOTHING;
    if (object.metadata.deletionTimestamp) return holdsOurFinalizer(definition, object) ? RUN : NOTHING;
    try {
      if (definition.filter?.(withoutOurLabel(object)) ?? true) return RUN;
    } catch (error) {
      return { is: "unknown", error };
    }
    return holdsRetiredFinalizer(definition, object) ? { is: "retired-finalizers" } : NOTHING;
  }

  /** Only a resource that we have run is known to be ours, and so has a ready condition that we may change. */
  async #reportFilter(key: string, object: StoredObject, error: unknown): Promise<Result> {
    if (this.#tracking.states.find(key)?.isOf(object)) {
      return resultOf(await this.#launcher.launch(object, (run) => failOnFilter(run, error)));
    }
    this.#env.logger.error("The filter failed", { object: describe(object, object.metadata), error });
    this.#env.events.record(object, "Warning", "FilterFailed", `The filter failed: ${explainError(error)}`);
    throw error;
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
