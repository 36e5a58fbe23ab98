import type { StoredObject } from "../../resource/metadata.js";
import type { HotLoop } from "./hot-loop.js";
import type { StatusEcho } from "../../reconcile/status-edits.js";
import type { ListRead, Subscriptions } from "./watched-kind.js";

export type Watched = Subscriptions<Owner>;

/** Why a run started. */
export interface Trigger {
  readonly text: string;
  /** Whether a change to an existing object caused it, as opposed to a timer, a creation or `enqueue`. */
  readonly byChange: boolean;
}

/** An object that a run depended on. */
export interface Read {
  readonly watched: Watched;
  readonly key: string;
  /** The version that the run accounted for. Undefined if the object was absent. */
  version: string | undefined;
}

/** What lets an apply be skipped: what was last sent, and what the server made of it. */
export interface Applied {
  readonly sent: string;
  readonly answered: string;
  version: string;
  /** Kept only where the cache holds just metadata. */
  readonly object: StoredObject | undefined;
}

export function readId({ cache }: Watched, key: string): string {
  return `${cache.spec.kind.apiVersion} ${cache.spec.kind.kind} ${key}`;
}

/** What a controller remembers of one resource between runs. Most of it is absent for a simple controller. */
export class Owner {
  readonly key: string;
  uid: string | undefined;
  /** The version of the resource itself that the last run accounted for. */
  version: string | undefined;
  trigger: Trigger | undefined;
  reads: Map<string, Read> | undefined;
  lists: { readonly watched: Watched; readonly read: ListRead<Owner> }[] | undefined;
  applied: Map<string, Applied> | undefined;
  statusEcho: StatusEcho | undefined;
  /** Set while a status write may have landed without our knowing. */
  statusInDoubt = false;
  hotLoop: HotLoop | undefined;
  /** While a run is on: checks to make at its end, when it is known what the run saw and wrote. */
  deferred: (() => void)[] | undefined;

  constructor(key: string) {
    this.key = key;
  }

  /** Takes a run's reads in place of the earlier ones. An unfinished run only adds to them. */
  replaceReads(reads: Owner["reads"], lists: Owner["lists"], finished: boolean): void {
    if (!finished) {
      for (const [id, read] of this.reads ?? []) if (!reads?.has(id)) (reads ??= new Map()).set(id, read);
      // Lists cannot be compared, so the nth read of this run stands in for the nth of the last.
      const untouched = this.lists?.splice(lists?.length ?? 0) ?? [];
      if (untouched.length > 0) lists = [...(lists ?? []), ...untouched];
    }
    for (const [id, { watched, key }] of this.reads ?? []) {
      if (reads?.has(id)) continue;
      watched.removeKey(key, this);
      this.applied?.delete(id);
    }
    for (const { watched, read } of this.lists ?? []) watched.removeList(read);
    this.reads = reads;
    this.lists = lists;
  }

  /** Frees everything that was kept for an object that has gone. */
  release(): void {
    this.replaceReads(undefined, undefined, true);
    this.uid = this.version = this.applied = this.statusEcho = this.hotLoop = undefined;
    this.statusInDoubt = false;
  }
}
