// What is recorded for the sake of a later `finalize`.
// Promise: whoever leads next can tell that a resource went with our finalizer, and that it once passed our filter.
// Race: a DELETE that read the resource with no finalizer can land after the patch that adds ours, and the resource is
// then gone at once. So its state is recorded before that patch, and stays until no such DELETE can be on its way.
import { randomUUID } from "node:crypto";
import { findCause } from "../../core/errors.js";
import { Done, requeueAfter, type Result } from "../../queue/result.js";
import { createWorkQueue, type WorkQueue } from "../../queue/work-queue.js";
import { runWorkers } from "../../queue/workers.js";
import { keyOf, type StoredObject } from "../../resource/metadata.js";
import { withoutOurLabel } from "../children/desired-child.js";
import { type Definition, externalsName, holdsOurFinalizer } from "../define/definition.js";
import type { Entries } from "../records/format.js";
import type { RecordStore } from "../records/record-store.js";
import { type State, stateOf, verdictOn } from "../records/resource-snapshot.js";
import type { RunEnvironment } from "../run/run.js";

/** The API server ends every request within this time. */
const RACE_MS = 60_000;
/** Only a change of the filter adds a second. */
const MAX_PASSED_STATES = 4;

/** A filter that throws has not passed the resource. */
export function passesFilter({ filter }: Definition, object: StoredObject): boolean {
  try {
    return filter?.(withoutOurLabel(object)) ?? true;
  } catch {
    return false;
  }
}

/** The last part of the annotation of `externals` salts digests in the record, and so must stay out of it. */
function withoutSalt(definition: Definition, object: StoredObject): StoredObject {
  const { metadata } = object;
  const name = externalsName(definition);
  const value = metadata.annotations?.[name]?.split("/", 2).join("/");
  if (value === undefined) return object;
  return { ...object, metadata: { ...metadata, annotations: { ...metadata.annotations, [name]: value } } };
}

export class FinalizeRecords {
  readonly #env: RunEnvironment;
  readonly #store: RecordStore;
  readonly #races: WorkQueue<string>;
  /** When the race of each key is over. */
  readonly #raceEndsMs = new Map<string, number>();
  /** Tells the states that this leader has recorded from all others. */
  readonly #id = randomUUID();
  #hasWarned = false;

  constructor(env: RunEnvironment, store: RecordStore) {
    this.#env = env;
    this.#store = store;
    this.#races = createWorkQueue({ name: "finalizer-races", clock: env.cluster.client.clock });
  }

  /** Drops the records of races that are over, until `signal` aborts. */
  supervise(signal: AbortSignal): Promise<void> {
    return runWorkers(this.#races, (key) => this.#endRace(key), { concurrency: 2, logger: this.#env.logger, signal });
  }

  /**
   * The filter is asked again, since two installations that share a namespace share its records too. Undefined if the
   * state lacks what the filter looks at.
   */
  wasOurs(state: State): boolean | undefined {
    return state.seenBy === this.#id || verdictOn({ ...state, object: withoutOurLabel(state.object) }, this.#passes);
  }

  hasHad({ passedFilter = [] }: Entries): boolean {
    return passedFilter.some((state) => this.wasOurs(state) === true);
  }

  /** For a resource that passes the filter. Undefined if there is nothing to write. */
  beforeReconcile(object: StoredObject): Promise<unknown> | undefined {
    const { definition } = this.#env;
    if (definition.finalizer === undefined || object.metadata.deletionTimestamp) return undefined;
    const isAdding = !holdsOurFinalizer(definition, object);
    const isNews = (entries: Entries): boolean => definition.filter !== undefined && !this.hasHad(entries);
    if (!isAdding && !isNews(this.#store.of(object.metadata).known())) return undefined;
    if (isAdding) this.raceBegan(keyOf(object.metadata));
    const state = this.#stateOf(object);
    return this.#tryChange(object, (entries) => ({
      ...entries,
      ...(isAdding && { finalize: { owed: "if-gone", state } }),
      ...(isNews(entries) && { passedFilter: [...(entries.passedFilter ?? []), state].slice(-MAX_PASSED_STATES) }),
    }));
  }

  raceBegan(key: string): void {
    this.#raceEndsMs.set(key, this.#races.clock.elapsedMs() + RACE_MS);
    this.#races.add(key, { delayMs: RACE_MS });
  }

  /** The resource has gone, and `finalize` has yet to run. False if that could not be recorded. */
  owe(lastState: StoredObject): Promise<boolean> {
    const finalize = { owed: "now", state: this.#stateOf(lastState) } as const;
    return this.#tryChange(lastState, (entries) => ({ ...entries, finalize })).catch((error: unknown) => {
      if (findCause(error, "Superseded")) return false;
      throw error;
    });
  }

  /** `finalize` has finished, or is given up. */
  async settled(object: StoredObject): Promise<void> {
    const { finalize, passedFilter } = this.#store.of(object.metadata).known();
    if (!finalize && !passedFilter) return;
    await this.#tryChange(object, (entries) => ({
      ...entries,
      finalize: undefined,
      finalized: entries.passedFilter && true,
    }));
  }

  readonly #passes = (object: StoredObject): boolean => passesFilter(this.#env.definition, object);

  /** Hiding our label copies every field, so it comes before the filter is watched. The state keeps it for selectors. */
  #stateOf(object: StoredObject): State {
    const state = stateOf(withoutSalt(this.#env.definition, withoutOurLabel(object)), this.#passes, this.#id);
    const metadata = { ...state.object.metadata, labels: object.metadata.labels };
    return { ...state, object: { ...state.object, metadata } };
  }

  async #endRace(key: string): Promise<Result> {
    const leftMs = (): number => (this.#raceEndsMs.get(key) ?? 0) - this.#races.clock.elapsedMs();
    if (leftMs() > 0) return requeueAfter(leftMs());
    const record = this.#store.peek(key);
    const { cluster, definition } = this.#env;
    if (record?.entries.finalize?.owed === "if-gone") {
      const live = await cluster.client.get(definition.kind, record.resource);
      const isOver = (entries: Entries): boolean => entries.finalize?.owed === "if-gone" && leftMs() <= 0;
      if (live?.metadata.uid === record.resource.uid) {
        await this.#tryChange(live, (entries) => (isOver(entries) ? { ...entries, finalize: undefined } : entries));
      }
    }
    if (leftMs() <= 0) this.#raceEndsMs.delete(key);
    return Done;
  }

  /** Stopping every resource for want of these rights would do more harm than what the record guards against. */
  async #tryChange({ metadata }: StoredObject, edit: (entries: Entries) => Entries): Promise<boolean> {
    try {
      await this.#store.of(metadata).change(edit);
      return true;
    } catch (error) {
      if (!findCause(error, "RecordsUnavailable")) throw error;
      if (!this.#hasWarned) this.#env.logger.warn("A finalize that is owed will not survive a restart", { error });
      this.#hasWarned = true;
      return false;
    }
  }
}
