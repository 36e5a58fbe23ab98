// Takes a key that the queue has handed out, and decides what is to be done for it.
import { explainError, findCause, isTerminal } from "../core/errors.js";
import { Done, Requeue, requeueAfter, type Result } from "../queue/result.js";
import { BACKLOG_PRIORITY } from "../queue/work-queue.js";
import { describe, refOf, type StoredObject } from "../resource/metadata.js";
import { withoutOurLabel } from "./children/desired-child.js";
import { type Definition, holdsOurFinalizer, holdsRetiredFinalizer, ourFinalizersOn } from "./define/definition.js";
import { passesFilter } from "./finalize/finalize-records.js";
import { MissedFinalize, type MissedFinalizeParts } from "./finalize/missed-finalize.js";
import { type Ending, resultOf } from "./run-launcher.js";
import { entriesFor, isRecord } from "./records/format.js";
import { failOnFilter, failOnRecord, perform, replaceRetiredFinalizers } from "./run/perform-run.js";
import type { Run, RunEnvironment } from "./run/run.js";

/** The reason of the Event on a deleted resource that may be another installation's. */
export const NOT_FINALIZED = "NotFinalized";

/** How long another installation may take to finalize a resource before we say that we will not. */
const OTHERS_FINALIZE_MS = 60_000;

/** `unknown`: the filter threw. `finalize-if-ours`: it is being deleted, holds our finalizer and fails the filter. */
type Need =
  | { readonly is: "run" | "retired-finalizers" | "finalize-if-ours" | "nothing" }
  | { readonly is: "unknown"; readonly error: unknown };

const RUN: Need = { is: "run" };
const NOTHING: Need = { is: "nothing" };

/** A resource that fails the filter may still hold a finalizer of ours. */
export function needOf(definition: Definition, object: StoredObject): Need {
  if (isRecord(object)) return NOTHING;
  if (object.metadata.deletionTimestamp) {
    if (!holdsOurFinalizer(definition, object)) return NOTHING;
    return definition.finalize === undefined || passesFilter(definition, object) ? RUN : { is: "finalize-if-ours" };
  }
  try {
    if (definition.filter?.(withoutOurLabel(object)) ?? true) return RUN;
  } catch (error) {
    return { is: "unknown", error };
  }
  return holdsRetiredFinalizer(definition, object) ? { is: "retired-finalizers" } : NOTHING;
}

/** For a resource that this process has not run, and whose status it may therefore not change. */
export function reportFilterFailure({ logger, events }: RunEnvironment, object: StoredObject, error: unknown): never {
  logger.error("The filter failed", { object: describe(object, object.metadata), error });
  events.record(object, "Warning", "FilterFailed", `The filter failed: ${explainError(error)}`);
  throw error;
}

/** For `catch`: a run that met a newer resource has not failed. */
export function requeueIfSuperseded(error: unknown): Result {
  if (findCause(error, "Superseded")) return Requeue;
  throw error;
}

export class Dispatcher {
  readonly #parts: MissedFinalizeParts;
  readonly #missed: MissedFinalize;

  constructor(parts: MissedFinalizeParts) {
    this.#parts = parts;
    this.#missed = new MissedFinalize(parts);
  }

  async dispatch(key: string): Promise<Result> {
    const { env, tracking, launcher, store } = this.#parts;
    if (store.isOutdated(key)) await this.#missed.refresh(key);
    if (this.#missed.isDue(key)) return this.#missed.settle(key);

    const object = env.cluster.resources.peek(refOf(key));
    const need =
      object && this.#parts.isConfined(object) && this.#parts.works(object.metadata)
        ? needOf(env.definition, object)
        : NOTHING;
    if (!object || need.is === "nothing") {
      tracking.states.forget(key);
      return Done;
    }
    if (need.is === "unknown") return this.#reportFilter(key, object, need.error);
    if (need.is === "retired-finalizers") return resultOf(await launcher.launch(object, replaceRetiredFinalizers));
    if (need.is === "finalize-if-ours") {
      const entries = entriesFor(await store.readIfAvailable(key), object.metadata.uid);
      if (!this.#parts.finalizeRecords.hasHad(entries)) return this.#leaveToOthers(object);
    }
    const ending = await launcher.launch(object, (run) => this.#perform(key, run));
    this.#scheduleResync(key, ending);
    return resultOf(ending);
  }

  async #perform(key: string, run: Run): Promise<Result> {
    const { tracking, finalizeRecords } = this.#parts;
    const { object } = run;
    try {
      const recording = finalizeRecords.beforeReconcile(object);
      if (recording) await recording.catch((error: unknown) => failOnRecord(run, error));
      return await perform(run, async () => {
        await finalizeRecords.settled(object);
        tracking.pendingFinalizations.finalized(object);
      });
    } catch (error) {
      return requeueIfSuperseded(error);
    } finally {
      const delayMs = run.journal.againAfterMs;
      if (delayMs !== undefined) tracking.queue.add(key, { delayMs });
    }
  }

  /** Another installation may use the same finalizer, and our `finalize` could then remove what is that one's. */
  #leaveToOthers(object: StoredObject): Result {
    const { definition, cluster, logger, events } = this.#parts.env;
    const waitedMs = cluster.client.clock.now() - Date.parse(object.metadata.deletionTimestamp ?? "");
    if (waitedMs < OTHERS_FINALIZE_MS) return requeueAfter(OTHERS_FINALIZE_MS - waitedMs);
    const problem =
      "fails the filter, and no record shows that it ever passed, so this installation does not finalize it";
    const held = ourFinalizersOn(definition, object).join(", ");
    const fix = `Unless another one serves it, edit it so that it passes, or clean up by hand and remove the finalizer ${held}.`;
    logger.warn(`A deleted resource ${problem}`, { object: describe(object, object.metadata), fix });
    events.record(object, "Warning", NOT_FINALIZED, `It ${problem}. ${fix}`);
    return Done;
  }

  /** Only a resource that we have run is known to be ours, and so has a ready condition that we may change. */
  async #reportFilter(key: string, object: StoredObject, error: unknown): Promise<Result> {
    if (this.#parts.tracking.states.find(key)?.isOf(object)) {
      return resultOf(await this.#parts.launcher.launch(object, (run) => failOnFilter(run, error)));
    }
    return reportFilterFailure(this.#parts.env, object, error);
  }

  #scheduleResync(key: string, ending: Ending): void {
    const { resyncMs } = this.#parts.env.definition;
    if (resyncMs === undefined) return;
    const willBeRetried = ending.is === "result" ? ending.result.requeue : !isTerminal(ending.error);
    if (!willBeRetried) this.#parts.tracking.queue.add(key, { delayMs: resyncMs, priority: BACKLOG_PRIORITY });
  }
}
