// Promise: a resource whose runs keep causing each other is slowed, and one that follows real changes is not.
// The two are told apart by their input. In a loop, the same input leads to one rewrite after another.
import { digest, firstDifference, formatPath, type JsonObject } from "../../core/json.js";
import { type ObjectId, objectId } from "../../resource/kind.js";
import type { StoredObject } from "../../resource/metadata.js";
import type { OwnWrite, Version } from "./dependencies.js";

/** Rewrites of one object, with no change of input, before it counts as a loop. */
const THRESHOLD = 10;
/** Rewrites further apart than this, beyond any hold, are not a loop. */
const QUIET_MS = 10_000;
const FIRST_HOLD_MS = 1000;
const LONGEST_HOLD_MS = 300_000;

/** What was rewritten: a part of the resource itself, or another object. */
export type RewriteTarget = "own-status" | "own-object" | ObjectId;

/** With no `before`, the object had gone and was made again. */
export interface Rewrite extends OwnWrite {
  readonly target: RewriteTarget;
}

/** What a run worked from, and what it rewrote. */
export interface RunRecord {
  readonly object: StoredObject;
  readonly reads: readonly (readonly [ObjectId, Version])[];
  readonly rewrites: readonly Rewrite[];
}

/** The object that keeps being rewritten, and the field that flaps. */
export interface Loop {
  readonly object: StoredObject;
  readonly field: string;
}

interface Streak {
  readonly input: string;
  readonly count: number;
  readonly atMs: number;
}

function withoutBookkeeping(object: StoredObject, { keepStatus }: { keepStatus: boolean }): JsonObject {
  const { resourceVersion, generation, managedFields, ...metadata } = object.metadata;
  return { ...object, metadata, ...(!keepStatus && { status: undefined }) };
}

function changedField({ target, before, after }: Rewrite): (string | number)[] {
  if (!before) return ["metadata", "uid"];
  const form = { keepStatus: target === "own-status" };
  return firstDifference(withoutBookkeeping(before, form), withoutBookkeeping(after, form)) ?? [];
}

/** Gives a digest of what each rewrite followed from. The reads are digested once, however many rewrites there are. */
function inputsOf({ object, reads, rewrites }: RunRecord): (rewrite: Rewrite) => string {
  const resource = withoutBookkeeping(object, { keepStatus: false });
  const selfId = objectId(object, object.metadata);
  const others = reads.filter(([id]) => id !== selfId);
  const rewritten = new Set(rewrites.map(({ target }) => target));
  // What this run rewrote is output. A child that it only looked at is input.
  const untouched = digest(others.filter(([id]) => !rewritten.has(id)));
  const ofOtherObjects = digest([resource, untouched]);
  return (rewrite) => {
    // A status follows the children, so all of them are its input.
    if (rewrite.target === "own-status") return digest([resource, others]);
    if (rewrite.target !== "own-object") return ofOtherObjects;
    const [rewrittenPart = "status"] = changedField(rewrite);
    return digest([{ ...resource, [rewrittenPart]: undefined }, untouched]);
  };
}

/** One resource's streaks of rewrites, and the hold that they have earned. */
export class HotLoop {
  readonly #streaks = new Map<RewriteTarget, Streak>();
  #holdUntilMs = 0;
  #reported = false;

  delayMs(nowMs: number): number {
    return Math.max(0, this.#holdUntilMs - nowMs);
  }

  /** Lifts the hold, unless the new spec may be the loop's own doing. */
  specChanged(): void {
    if (!this.#streaks.has("own-object")) this.#holdUntilMs = 0;
  }

  /** Takes a run that a change had started. Returns a loop the first time that it finds one. */
  observe(record: RunRecord, nowMs: number): Loop | undefined {
    this.#endQuietStreaks(nowMs);
    const inputOf = inputsOf(record);
    let looping: Rewrite | undefined;
    for (const rewrite of record.rewrites) {
      const count = this.#extendStreak(rewrite.target, inputOf(rewrite), nowMs);
      if (count < THRESHOLD) continue;
      this.#holdUntilMs = nowMs + Math.min(FIRST_HOLD_MS * 2 ** (count - THRESHOLD), LONGEST_HOLD_MS);
      looping ??= rewrite;
    }
    if (!looping || this.#reported) return undefined;
    this.#reported = true;
    return { object: looping.after, field: formatPath(changedField(looping)) || "(its data)" };
  }

  /** Returns the streak's length. */
  #extendStreak(target: RewriteTarget, input: string, nowMs: number): number {
    const earlier = this.#streaks.get(target);
    const count = earlier?.input === input ? earlier.count + 1 : 1;
    this.#streaks.set(target, { input, count, atMs: nowMs });
    return count;
  }

  #endQuietStreaks(nowMs: number): void {
    for (const [target, { atMs }] of this.#streaks) {
      if (nowMs > Math.max(atMs, this.#holdUntilMs) + QUIET_MS) this.#streaks.delete(target);
    }
  }
}
