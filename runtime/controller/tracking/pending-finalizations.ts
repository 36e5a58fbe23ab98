// Promise: a resource that leaves the cache with our finalizer is not forgotten.
// Race: the delete of a resource that was finalized lists the finalizer too, and may come before or after that run ends.
import { keyOf, type StoredObject } from "../../resource/metadata.js";
import { type Definition, holdsOurFinalizer } from "../define/definition.js";

/** A resource that was deleted, or has only left the selector. The watch reports both alike. */
export interface PendingFinalization {
  readonly lastState: StoredObject;
  readonly atMs: number;
  /** What showed it: the watch's event, a list that lacked it, or the first list after a restore of etcd. */
  readonly evidence: "event" | "list" | "restore";
}

export class PendingFinalizations {
  readonly #definition: Definition;
  /** By key, oldest first. */
  readonly #unsettled = new Map<string, readonly PendingFinalization[]>();
  /** The uids of finalized resources whose delete is yet to come. Its last state will still list the finalizer. */
  readonly #finalized = new Set<string>();

  constructor(definition: Definition) {
    this.#definition = definition;
  }

  keys(): string[] {
    return [...this.#unsettled.keys()];
  }

  next(key: string): PendingFinalization | undefined {
    return this.#unsettled.get(key)?.[0];
  }

  vanished(pending: PendingFinalization): void {
    const { lastState } = pending;
    const wasFinalized = this.#finalized.delete(lastState.metadata.uid);
    if (wasFinalized || !holdsOurFinalizer(this.#definition, lastState)) return;
    this.#unsettled.set(keyOf(lastState.metadata), [...this.#othersThan(lastState), pending]);
  }

  /** `finalize` has finished. The resource may have gone meanwhile. */
  finalized(object: StoredObject): void {
    const { uid } = object.metadata;
    const hasGone = this.#unsettled.get(keyOf(object.metadata))?.some((it) => it.lastState.metadata.uid === uid);
    if (hasGone) this.settled(object);
    else this.#finalized.add(uid);
  }

  /** Nothing more is owed to this resource. */
  settled(lastState: StoredObject): void {
    const others = this.#othersThan(lastState);
    if (others.length > 0) this.#unsettled.set(keyOf(lastState.metadata), others);
    else this.#unsettled.delete(keyOf(lastState.metadata));
  }

  /** For resources that are now another process's. */
  forget(test: (lastState: StoredObject) => boolean): void {
    for (const { lastState } of [...this.#unsettled.values()].flat()) if (test(lastState)) this.settled(lastState);
  }

  #othersThan({ metadata }: StoredObject): PendingFinalization[] {
    return this.#unsettled.get(keyOf(metadata))?.filter((it) => it.lastState.metadata.uid !== metadata.uid) ?? [];
  }
}
