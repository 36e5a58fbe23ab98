// Resources that become this process's to work on, or cease to be: those of a bucket, or of a namespace.
// Promise: none runs before its record has been read, and none that leaves is taken for a deleted one.
import type { KindCache } from "../../cache/kind-cache.js";
import { deferred } from "../../core/async.js";
import type { EventHandler } from "../../informer/options.js";
import { isDone, NoRun, type Result } from "../../queue/result.js";
import { keyOf, refOf, type StoredObject } from "../../resource/metadata.js";
import type { Subject } from "../records/format.js";
import type { RecordStore } from "../records/record-store.js";
import type { Run } from "../run/run.js";
import type { Tracking, Triggers } from "../tracking/triggers.js";

/** Picks some of a controller's resources. */
export type Part = (resource: Pick<Subject, "uid" | "namespace">) => boolean;

export interface HandoverParts {
  readonly resources: KindCache;
  readonly tracking: Tracking;
  readonly triggers: Triggers;
  readonly store: RecordStore;
  readonly runs: {
    abortWhere(test: (run: Run) => boolean, reason: Error): void;
    /** The ends of the code that has gone on past its timeout. */
    abandonedWhere(test: (run: Run) => boolean): Promise<unknown>[];
  };
  /** Whether the caches are asked to hold this resource. */
  readonly covers: Part;
  /** Reads the records of a part, and queues their keys. */
  readonly loadRecords: (part: Part) => Promise<void>;
}

interface Dispatch {
  /** All of the resources that had the key when it began. */
  readonly subjects: readonly Subject[];
}

export class Handover {
  readonly #parts: HandoverParts;
  readonly #joining = new Set<Part>();
  readonly #leaving = new Set<Part>();
  /** By key. */
  readonly #dispatches = new Map<string, Dispatch>();
  /** Resolves when the next dispatch has ended. */
  #progress = deferred();

  constructor(parts: HandoverParts) {
    this.#parts = parts;
  }

  /** Whether a run of this resource may start. */
  readonly works: Part = (resource) =>
    this.#parts.covers(resource) && !isIn(this.#joining, resource) && !isIn(this.#leaving, resource);

  /** Keeps from `handler` the deletes that only tell of a resource which is not ours, or was not until now. */
  filtering(handler: EventHandler<StoredObject>): EventHandler<StoredObject> {
    const isOurs = ({ metadata }: StoredObject): boolean =>
      this.#parts.covers(metadata) && !isIn(this.#joining, metadata);
    return { ...handler, delete: (object, details) => isOurs(object) && handler.delete?.(object, details) };
  }

  /** Calls `dispatch`, unless the key's resource is not ours to work on. What only memory knows is still finalized. */
  async around(key: string, dispatch: () => Promise<Result>): Promise<Result> {
    const { resources, tracking } = this.#parts;
    if (!resources.covers(refOf(key).namespace)) {
      tracking.states.forget(key);
      return NoRun;
    }
    const subjects = this.#subjectsOf(key);
    if (subjects.some((it) => isIn(this.#joining, it)) && !subjects.some(this.works)) return NoRun;
    this.#dispatches.set(key, { subjects });
    try {
      const isOurs = subjects.length > 0 ? subjects.some(this.works) : tracking.states.find(key) !== undefined;
      const result = await dispatch();
      return isOurs || !isDone(result) ? result : NoRun;
    } finally {
      this.#dispatches.delete(key);
      this.#progress.resolve();
      this.#progress = deferred();
    }
  }

  /** `cover` makes the caches hold the part. It is called before the first `await`. */
  async join(part: Part, cover: () => Promise<void>): Promise<void> {
    this.#joining.add(part);
    try {
      await cover();
      await this.#parts.loadRecords((resource) => part(resource) && this.#parts.covers(resource));
    } finally {
      this.#joining.delete(part);
    }
    this.#startAll(part);
  }

  /** Runs those of these resources that are ours. */
  enqueue(keys: readonly string[] | "all"): void {
    const { resources, triggers } = this.#parts;
    if (keys === "all") return this.#startAll(this.works);
    for (const ref of keys.map(refOf)) {
      const object = resources.covers(ref.namespace) ? resources.peek(ref) : undefined;
      if (object && this.works(object.metadata)) triggers.enqueue(ref);
    }
  }

  isBusy(part: Part): boolean {
    const { tracking, store, runs } = this.#parts;
    const isUnrecorded = (key: string): boolean =>
      store.peek(key)?.entries.finalize?.owed !== "now" && this.#subjectsOf(key).some(part);
    return (
      [...this.#dispatches.values()].some(({ subjects }) => subjects.some(part)) ||
      tracking.pendingFinalizations.keys().some(isUnrecorded) ||
      runs.abandonedWhere(({ object }) => part(object.metadata)).length > 0
    );
  }

  /** Starts no more runs in the part, and asks those in progress to finish. False if `patience` resolves before they have. */
  async drain(part: Part, patience: Promise<void>): Promise<boolean> {
    const { runs } = this.#parts;
    const isOfPart = ({ object }: Run): boolean => part(object.metadata);
    this.#leaving.add(part);
    runs.abortWhere(isOfPart, new Error("The resource is no longer this process's to work on."));
    const over = patience.then(() => "over" as const);
    while (this.isBusy(part)) {
      if ((await Promise.race([over, this.#progress.promise, ...runs.abandonedWhere(isOfPart)])) === "over") {
        return false;
      }
    }
    return true;
  }

  /** After `drain`, for a part that stays after all. */
  resume(part: Part): void {
    this.#leaving.delete(part);
    this.#startAll(part);
  }

  /** After `drain`. The caller must stop covering the part before its next `await`. */
  forget(part: Part): void {
    const { tracking, store, resources } = this.#parts;
    const { states, pendingFinalizations } = tracking;
    for (const key of states.keys()) {
      const subjects = resources.covers(refOf(key).namespace) ? this.#subjectsOf(key) : [];
      if (subjects.length > 0 && subjects.every(part)) states.forget(key);
    }
    pendingFinalizations.forget(({ metadata }) => part(metadata));
    store.forget(({ resource }) => part(resource));
    this.#leaving.delete(part);
  }

  #startAll(part: Part): void {
    const { resources, tracking, triggers, store } = this.#parts;
    const cached = resources.all().flatMap(({ metadata }) => (part(metadata) ? keyOf(metadata) : []));
    const recorded = store.keysWhere(({ resource }) => part(resource));
    for (const key of [...cached, ...recorded, ...tracking.pendingFinalizations.keys()]) triggers.assigned(key);
  }

  #subjectsOf(key: string): Subject[] {
    const { resources, tracking, store } = this.#parts;
    const cached = resources.peek(refOf(key))?.metadata;
    const vanished = tracking.pendingFinalizations.next(key)?.lastState.metadata;
    return [cached, vanished, store.peek(key)?.resource].flatMap((it) => it ?? []);
  }
}

function isIn(parts: ReadonlySet<Part>, resource: Parameters<Part>[0]): boolean {
  for (const part of parts) if (part(resource)) return true;
  return false;
}
