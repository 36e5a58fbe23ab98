// A resource can vanish while it still has our finalizer, or leave a record behind. This decides what it is owed.
// Promise: `finalize` runs only for a resource that was ours and that someone deleted, and before the next one of its
// name is reconciled. Where that is in doubt it does not run, and someone is told.
import { findCause, isTerminal } from "../../core/errors.js";
import { cachedForm } from "../../informer/cached-form.js";
import { Done, isDone, Requeue, type Result } from "../../queue/result.js";
import { describe, refOf, type StoredObject } from "../../resource/metadata.js";
import { selectorMatcher } from "../../resource/selector.js";
import { holdsOurFinalizer } from "../define/definition.js";
import { type Ending, type Launcher, resultOf } from "../run-launcher.js";
import { dropRecord } from "../records/drop-record.js";
import {
  type Entries,
  entriesFor,
  mayPrecedeResource,
  risksPrecious,
  type StoredRecord,
  type Subject,
} from "../records/format.js";
import type { RecordStore } from "../records/record-store.js";
import { keepsRecords } from "../records/resource-record.js";
import { type State, wholeOf } from "../records/resource-snapshot.js";
import { finalizeLastState } from "../run/perform-run.js";
import { Run, type RunEnvironment } from "../run/run.js";
import { reportRefusal } from "../run/status.js";
import type { PendingFinalization } from "../tracking/pending-finalizations.js";
import { ResourceState } from "../tracking/resource-state.js";
import type { Tracking } from "../tracking/triggers.js";
import { type FinalizeRecords, passesFilter } from "./finalize-records.js";
import { reportLeftSelector } from "./outside-selector.js";

/** How long `finalize` is retried where no record lets a person end that. A waiting resource is retried this often. */
const PATIENCE_MS = 60_000;

export interface MissedFinalizeParts {
  readonly env: RunEnvironment;
  readonly tracking: Tracking;
  readonly launcher: Launcher;
  readonly store: RecordStore;
  readonly finalizeRecords: FinalizeRecords;
  readonly isOutsideSelector: (object: StoredObject) => boolean;
  readonly isConfined: (object: StoredObject) => boolean;
  /** Whether the resource is this replica's to work on at the moment. */
  readonly works: (resource: Subject) => boolean;
}

/** `settled`: the key is queued again, for whatever now has the name. */
type Step = { readonly is: "settled" } | Ending;

const SETTLED: Step = { is: "settled" };
const LEFT_ALONE: Step = { is: "result", result: Done };

export class MissedFinalize {
  readonly #parts: MissedFinalizeParts;

  constructor(parts: MissedFinalizeParts) {
    this.#parts = parts;
  }

  /** Reads a record of which the server may know more. One that cannot be read fails whatever needs it. */
  async refresh(key: string): Promise<void> {
    const { tracking, store } = this.#parts;
    // For a resource that has vanished, the record as it was known is compared with the server's.
    if (tracking.pendingFinalizations.next(key)) return;
    await store.readIfAvailable(key).catch((error: unknown) => isTerminal(error) || this.#cannotTell(key, error));
  }

  /** Whether an earlier resource of this name may have to be dealt with first. */
  isDue(key: string): boolean {
    const { tracking, store } = this.#parts;
    if (tracking.pendingFinalizations.next(key)) return true;
    const record = store.peek(key);
    return record !== undefined && record.resource.uid !== this.#cached(key)?.metadata.uid;
  }

  async settle(key: string): Promise<Result> {
    const { tracking } = this.#parts;
    const step = await this.#step(key).catch((error: unknown) => this.#cannotTell(key, error));
    if (step.is !== "settled") {
      if (step === LEFT_ALONE) tracking.states.forget(key);
      return resultOf(step);
    }
    tracking.states.track(key).request({ is: "created" });
    tracking.queue.add(key);
    return Done;
  }

  #cannotTell(key: string, error: unknown): never {
    const { definition, logger } = this.#parts.env;
    const object = describe(definition.kind, refOf(key));
    if (!findCause(error, "Superseded")) logger.warn("Cannot tell yet what is owed to a resource", { object, error });
    throw error;
  }

  async #step(key: string): Promise<Step> {
    const { env, tracking, store } = this.#parts;
    const before = store.peek(key);
    const record = keepsRecords(env.definition) ? await store.readIfAvailable(key) : undefined;
    const pending = tracking.pendingFinalizations.next(key);
    if (pending) {
      const step = await this.#afterVanishing(key, pending, before, record);
      if (step.is === "settled") tracking.pendingFinalizations.settled(pending.lastState);
      return step;
    }
    return record && record.resource.uid !== this.#cached(key)?.metadata.uid ? this.#afterRecord(key, record) : SETTLED;
  }

  /** `before` is the record as it was known, and `record` as the server has it. */
  async #afterVanishing(
    key: string,
    pending: PendingFinalization,
    before: StoredRecord | undefined,
    record: StoredRecord | undefined,
  ): Promise<Step> {
    const { env, finalizeRecords, isConfined, isOutsideSelector } = this.#parts;
    const { lastState, evidence } = pending;
    const { uid, deletionTimestamp } = lastState.metadata;
    const [known, entries] = [entriesFor(before, uid), entriesFor(record, uid)];
    const isOurs = passesFilter(env.definition, lastState) || [known, entries].some((it) => finalizeRecords.hasHad(it));
    const wasDropped = known.finalize?.owed === "now" && !entries.finalize;
    if (!isOurs || !isConfined(lastState)) return SETTLED;
    if (wasDropped) {
      await env.inventories?.resourceGone?.(lastState.metadata);
      return SETTLED;
    }

    // The watch reports a resource that has only left the selector as deleted.
    const live = await env.cluster.client.get(env.definition.kind, lastState.metadata);
    if (live?.metadata.uid === uid) {
      if (isOutsideSelector(live)) reportLeftSelector(env, live);
      return SETTLED;
    }
    if (env.definition.finalize === undefined) return SETTLED;
    // A restore takes the record away with the resource, and a delete does not.
    const wasDeleted = evidence === "event" || (evidence === "list" && (deletionTimestamp ?? entries.finalize));
    if (!wasDeleted) {
      const cause =
        evidence === "restore" ? "A restore has lost a resource" : "A resource went unseen, as in a restore";
      const fields = { object: describe(lastState, lastState.metadata), fix: "Create it again, or clean up by hand." };
      env.logger.warn(`${cause}. Nobody was seen to delete it, so it is not finalized`, fields);
      await finalizeRecords.settled(lastState);
      return SETTLED;
    }
    // Whoever removes the finalizer of a deleted resource by hand wants to be rid of it.
    const isRecorded = !deletionTimestamp && (await finalizeRecords.owe(lastState));
    const isPatient = isRecorded || (!deletionTimestamp && !this.#cached(key));
    const leftMs = pending.atMs + PATIENCE_MS - env.cluster.client.clock.elapsedMs();
    return this.#finalize(key, lastState, isRecorded ? "recorded" : { leftMs: isPatient ? Infinity : leftMs });
  }

  async #afterRecord(key: string, record: StoredRecord): Promise<Step> {
    const { env, store, finalizeRecords, works } = this.#parts;
    const { client } = env.cluster;
    const successor = this.#cached(key);
    const inherits = record.wasRestored && successor !== undefined && works(successor.metadata);
    if (!works(record.resource) && !inherits) return this.#leaveToItsReplica(key, record);
    const live = await client.get(env.definition.kind, record.resource);
    if (live?.metadata.uid === record.resource.uid) return LEFT_ALONE;
    if (live && record.wasRestored && !works(live.metadata)) return this.#leaveToItsReplica(key, record);
    const { finalize } = record.entries;
    if (record.wasRestored) {
      if (!live && mayPrecedeResource(record, client.clock.now())) return LEFT_ALONE;
      if (finalize?.owed === "now") this.#reportGivingUp(finalize.state.object, "its record is from a backup");
      await (live ? store.of(live.metadata).change((entries) => entries) : dropRecord(env, store, record));
      return SETTLED;
    }
    if (!finalize || env.definition.finalize === undefined) {
      if (finalize) this.#reportGivingUp(finalize.state.object, "the controller no longer has a finalize");
      else this.#reportIfNeverFinalized(record.entries);
      await dropRecord(env, store, record);
      return SETTLED;
    }

    const { object: lastState } = finalize.state;
    if (!this.#wasServed(finalize.state)) {
      const error = new Error("another shard or installation has had it");
      return (await this.#holdSuccessor(key, error)) ? { is: "result", result: Done } : LEFT_ALONE;
    }
    const isReplaced = live !== undefined && holdsOurFinalizer(env.definition, live);
    const whole = wholeOf(finalize.state);
    if (whole && !isReplaced && !risksPrecious(record.entries)) {
      return this.#finalize(key, cachedForm(env.definition.kind, whole), "recorded");
    }
    const why = !whole
      ? "its record holds only a part of it"
      : isReplaced
        ? "a new resource of its name has been reconciled"
        : "it has precious outside things or children, and nobody saw it go";
    this.#reportGivingUp(lastState, why);
    await finalizeRecords.settled(lastState);
    return SETTLED;
  }

  /** A name that is used again has a new uid, and so may be in two buckets at once. The earlier resource goes first. */
  async #leaveToItsReplica(key: string, { entries }: StoredRecord): Promise<Step> {
    const { store, works } = this.#parts;
    const successor = this.#cached(key);
    if (!successor || !works(successor.metadata)) {
      store.forgetKey(key);
      return LEFT_ALONE;
    }
    if (entries.finalize?.owed === "now") await this.#holdSuccessor(key, new Error("another replica has it"));
    return { is: "result", result: Requeue };
  }

  /** One that is recorded is never given up. Any other is retried for `leftMs`. */
  async #finalize(
    key: string,
    lastState: StoredObject,
    limit: "recorded" | { readonly leftMs: number },
  ): Promise<Step> {
    const { env, launcher, tracking, finalizeRecords } = this.#parts;
    const ending = await launcher.launch(lastState, finalizeLastState);
    if (ending.is === "failure" || !isDone(ending.result)) {
      if (limit === "recorded") {
        await this.#holdSuccessor(key, ending.is === "failure" ? ending.error : "it has asked to be requeued");
        return ending;
      }
      if (limit.leftMs > 0 && !(ending.is === "failure" && isTerminal(ending.error))) {
        if (limit.leftMs < Infinity) tracking.queue.add(key, { delayMs: limit.leftMs });
        return ending;
      }
      this.#reportGivingUp(lastState, "it keeps failing");
      // There may be no record whose removal would take the marker along.
      await env.inventories?.resourceGone?.(lastState.metadata);
    }
    await finalizeRecords.settled(lastState);
    return SETTLED;
  }

  /** Outside things go by the resource's name, so a new one waits, and says why. False if there is none. */
  async #holdSuccessor(key: string, error: unknown): Promise<boolean> {
    const { env, store, tracking } = this.#parts;
    const successor = this.#cached(key);
    if (!successor || !passesFilter(env.definition, successor)) return false;
    const skip = `to skip that cleanup, run ${store.deleteCommand(successor.metadata)}`;
    const what = `An earlier ${successor.kind} of this name has yet to be finalized (${skip})`;
    await reportRefusal(new Run(env, new ResourceState(key), successor), "EarlierNotFinalized", what, error);
    tracking.queue.add(key, { delayMs: PATIENCE_MS });
    return true;
  }

  /** True in doubt, which only a part of a resource can leave. A part is reported, and never finalized. */
  #wasServed(state: State): boolean {
    const { env, finalizeRecords } = this.#parts;
    const selects = selectorMatcher(env.cluster.resources.spec.labelSelector);
    return selects(state.object.metadata.labels) && finalizeRecords.wasOurs(state) !== false;
  }

  /** The recorded state may be old, and a person may have removed the finalizer to keep the data. So nothing runs. */
  #reportIfNeverFinalized({ passedFilter = [], finalized }: Entries): void {
    const state = passedFilter.findLast((it) => this.#wasServed(it));
    if (!state || finalized || this.#parts.env.definition.finalize === undefined) return;
    this.#reportGivingUp(state.object, "another installation or a person has removed its finalizer");
  }

  #reportGivingUp(lastState: StoredObject, why: string): void {
    const { logger, events } = this.#parts.env;
    const message = `finalize has not finished for a resource that is gone, and is given up, as ${why}. Clean up after it by hand`;
    logger.error(message, { object: describe(lastState, lastState.metadata), uid: lastState.metadata.uid });
    events.record(lastState, "Warning", "FinalizeAbandoned", `${message}.`);
  }

  #cached(key: string): StoredObject | undefined {
    return this.#parts.env.cluster.resources.peek(refOf(key));
  }
}
