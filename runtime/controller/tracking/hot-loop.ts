// Promise: a resource whose runs keep causing each other is slowed, and one that follows real changes is not.
// The two are told apart by their input. In a loop, the same input leads to one rewrite after another, or to
// one new object after another.
import { digest, firstDifference, formatPath, type JsonObject } from "../../core/json.js";
import { type ObjectId, objectId } from "../../resource/kind.js";
import type { StoredObject } from "../../resource/metadata.js";
import { APPLIED_HASH } from "../children/desired-child.js";
import type { OwnWrite, Version } from "./dependencies.js";

/** Rewrites of one object, with no change of input, and how they are slowed. */
const REWRITING = { threshold: 10, firstHoldMs: 1000, runsPerDoubling: 1 };
/** Runs in a row that each make a new object. A controller may well make its objects one by one, so this is gentler. */
const MAKING = { threshold: 20, firstHoldMs: 250, runsPerDoubling: 5 };
/** Rewrites further apart than this, beyond any hold, are not a loop. */
const QUIET_MS = 10_000;
const LONGEST_HOLD_MS = 300_000;

/** What was rewritten: a part of the resource itself, or another object. */
export type RewriteTarget = "own-status" | "own-object" | ObjectId;

/** With no `before`, the object had gone and was made again. */
export interface Rewrite extends OwnWrite {
  readonly target: RewriteTarget;
}

/** What a run worked from, and what it changed. */
export interface RunRecord {
  readonly object: StoredObject;
  readonly reads: readonly (readonly [ObjectId, Version])[];
  readonly rewrites: readonly Rewrite[];
  /** The new objects, apart from children that had gone and were made again. */
  readonly made: readonly StoredObject[];
  /** Whether the run was started by a status write that this resource's own status had led to. */
  readonly answersItself: boolean;
}

/** The object that keeps being rewritten and the field that flaps, or the latest of ever new objects. */
export type Loop =
  | { readonly is: "rewriting"; readonly object: StoredObject; readonly field: string }
  | { readonly is: "making"; readonly object: StoredObject };

interface Streak {
  readonly input: string;
  readonly count: number;
  readonly atMs: number;
}

interface MakingStreak extends Streak {
  /** What these runs made. It is their output, though the next of them reads it. */
  readonly made: ReadonlySet<ObjectId>;
}

function holdMsAfter(count: number, { threshold, firstHoldMs, runsPerDoubling }: typeof REWRITING): number {
  if (count < threshold) return 0;
  return Math.min(firstHoldMs * 2 ** Math.floor((count - threshold) / runsPerDoubling), LONGEST_HOLD_MS);
}

function withoutBookkeeping(object: StoredObject, { keepStatus }: { keepStatus: boolean }): JsonObject {
  const { resourceVersion, generation, managedFields, ...metadata } = object.metadata;
  const { [APPLIED_HASH]: _hash, ...annotations } = metadata.annotations ?? {};
  return { ...object, metadata: { ...metadata, annotations }, ...(!keepStatus && { status: undefined }) };
}

function changedField({ target, before, after }: Rewrite): (string | number)[] {
  if (!before) return ["metadata", "uid"];
  const form = { keepStatus: target === "own-status" };
  return firstDifference(withoutBookkeeping(before, form), withoutBookkeeping(after, form)) ?? [];
}

/** Gives a digest of what each rewrite followed from. The reads are digested once, however many rewrites there are. */
function inputsOf({ object, reads, rewrites, answersItself }: RunRecord): (rewrite: Rewrite) => string {
  const resource = withoutBookkeeping(object, { keepStatus: false });
  const selfId = objectId(object, object.metadata);
  const others = reads.filter(([id]) => id !== selfId);
  const rewritten = new Set(rewrites.map(({ target }) => target));
  // What this run rewrote is output. A child that it only looked at is input.
  const untouched = digest(others.filter(([id]) => !rewritten.has(id)));
  const ofOtherObjects = digest([resource, untouched]);
  return (rewrite) => {
    // A status follows all that was read, unless that is only the answer to the last status.
    if (rewrite.target === "own-status") return digest(answersItself ? [resource] : [resource, others]);
    if (rewrite.target !== "own-object") return ofOtherObjects;
    const [rewrittenPart = "status"] = changedField(rewrite);
    return digest([{ ...resource, [rewrittenPart]: undefined }, untouched]);
  };
}

/** One resource's streaks of rewrites, and the hold that they have earned. */
export class HotLoop {
  readonly #streaks = new Map<RewriteTarget, Streak>();
  #making: MakingStreak | undefined;
  #holdUntilMs = 0;
  #reported = false;

  delayMs(nowMs: number): number {
    return Math.max(0, this.#holdUntilMs - nowMs);
  }

  /** Lifts the hold, unless the new spec may be the loop's own doing. */
  specChanged(): void {
    const rewritesItself = (this.#streaks.get("own-object")?.count ?? 0) >= REWRITING.threshold;
    if (!rewritesItself) this.#holdUntilMs = 0;
  }

  /** Takes a run that a change had started. Returns a loop the first time that it finds one. */
  observe(record: RunRecord, nowMs: number): Loop | undefined {
    this.#endQuietStreaks(nowMs);
    const rewriting = this.#observeRewrites(record, nowMs);
    const making = this.#observeMaking(record, nowMs);
    const loop = rewriting ?? making;
    if (!loop || this.#reported) return undefined;
    this.#reported = true;
    return loop;
  }

  #observeRewrites(record: RunRecord, nowMs: number): Loop | undefined {
    if (record.rewrites.length === 0) return undefined;
    const inputOf = inputsOf(record);
    let looping: Rewrite | undefined;
    for (const rewrite of record.rewrites) {
      const count = this.#extendStreak(rewrite.target, inputOf(rewrite), nowMs);
      if (this.#hold(holdMsAfter(count, REWRITING), nowMs)) looping ??= rewrite;
    }
    if (!looping) return undefined;
    return { is: "rewriting", object: looping.after, field: formatPath(changedField(looping)) || "(its data)" };
  }

  /** A controller that waits for each of its objects has runs that make none, and those end the streak. */
  #observeMaking({ object, reads, made }: RunRecord, nowMs: number): Loop | undefined {
    const [newest] = made;
    const earlier = this.#making;
    this.#making = undefined;
    if (!newest) return undefined;
    const resource = withoutBookkeeping(object, { keepStatus: false });
    const selfId = objectId(object, object.metadata);
    const inputBeside = (output: ReadonlySet<ObjectId>): string =>
      digest([resource, reads.filter(([id]) => id !== selfId && !output.has(id))]);

    const madeNow = new Set(made.map((it) => objectId(it, it.metadata)));
    const madeSoFar = new Set([...(earlier?.made ?? []), ...madeNow]);
    this.#making =
      earlier?.input === inputBeside(madeSoFar)
        ? { input: earlier.input, count: earlier.count + 1, atMs: nowMs, made: madeSoFar }
        : { input: inputBeside(madeNow), count: 1, atMs: nowMs, made: madeNow };
    return this.#hold(holdMsAfter(this.#making.count, MAKING), nowMs) ? { is: "making", object: newest } : undefined;
  }

  /** Returns whether that is a hold at all. */
  #hold(holdMs: number, nowMs: number): boolean {
    if (holdMs > 0) this.#holdUntilMs = Math.max(this.#holdUntilMs, nowMs + holdMs);
    return holdMs > 0;
  }

  /** Returns the streak's length. */
  #extendStreak(target: RewriteTarget, input: string, nowMs: number): number {
    const earlier = this.#streaks.get(target);
    const count = earlier?.input === input ? earlier.count + 1 : 1;
    this.#streaks.set(target, { input, count, atMs: nowMs });
    return count;
  }

  #endQuietStreaks(nowMs: number): void {
    const isQuiet = ({ atMs }: Streak): boolean => nowMs > Math.max(atMs, this.#holdUntilMs) + QUIET_MS;
    for (const [target, streak] of this.#streaks) {
      if (isQuiet(streak)) this.#streaks.delete(target);
    }
    if (this.#making && isQuiet(this.#making)) this.#making = undefined;
  }
}
