import { digest, firstDifference, formatPath, type JsonObject } from "../../core/json.js";
import type { StoredObject } from "../../resource/metadata.js";

/** Rewrites of one object, with no change of input, before it counts as a loop. */
const THRESHOLD = 10;
/** Rewrites further apart than this, beyond any hold, are not a loop. */
const QUIET_MS = 10_000;
const FIRST_HOLD_MS = 1000;
const LONGEST_HOLD_MS = 300_000;

export interface Rewrite {
  /** The id under which the object is read. Empty for the resource itself. */
  readonly id: string;
  /** Undefined for a child that had gone and was made again. */
  readonly before: StoredObject | undefined;
  readonly after: StoredObject;
  readonly status: boolean;
}

/** What a run worked from. */
export interface Inputs {
  readonly object: StoredObject;
  readonly reads: Iterable<readonly [id: string, version: string | undefined]>;
  readonly childIds: ReadonlySet<string> | undefined;
}

function withoutBookkeeping(object: StoredObject, keepStatus: boolean): JsonObject {
  const { resourceVersion, generation, managedFields, ...metadata } = object.metadata;
  return { ...object, metadata, ...(!keepStatus && { status: undefined }) };
}

function changedField({ before, after, status }: Rewrite): (string | number)[] {
  if (!before) return ["metadata", "uid"];
  return firstDifference(withoutBookkeeping(before, status), withoutBookkeeping(after, status)) ?? [];
}

/** A status follows the children, so they are its input. A child's inputs are the resource and what else was read. */
function fingerprint(rewrite: Rewrite, rewrites: readonly Rewrite[], { object, reads, childIds }: Inputs): string {
  const isOutput = (id: string): boolean =>
    !rewrite.status && (childIds?.has(id) === true || rewrites.some((it) => it.id === id));
  const own = withoutBookkeeping(object, false);
  if (rewrite.id === "") own[changedField(rewrite)[0] ?? "status"] = undefined;
  return digest([own, [...reads].filter(([id]) => !isOutput(id))]);
}

/** Notices a resource whose runs keep rewriting an object, and so keep causing each other. */
export class HotLoop {
  holdUntilMs = 0;
  readonly #streaks = new Map<string, { readonly input: string; readonly count: number; readonly atMs: number }>();
  #warned = false;

  /** If so, a new generation may be the loop's own doing, and is no reason to lift the hold. */
  get rewritesSelf(): boolean {
    return this.#streaks.has(" false");
  }

  /** The first time that a loop is found, returns the object and the field that flaps. */
  observe(
    rewrites: readonly Rewrite[],
    inputs: Inputs,
    nowMs: number,
  ): { object: StoredObject; field: string } | undefined {
    for (const [id, { atMs }] of this.#streaks)
      if (nowMs > Math.max(atMs, this.holdUntilMs) + QUIET_MS) this.#streaks.delete(id);
    let found;
    for (const rewrite of rewrites) {
      const id = `${rewrite.id} ${rewrite.status}`;
      const input = fingerprint(rewrite, rewrites, inputs);
      const earlier = this.#streaks.get(id);
      const count = earlier?.input === input ? earlier.count + 1 : 1;
      this.#streaks.set(id, { input, count, atMs: nowMs });
      if (count < THRESHOLD) continue;
      this.holdUntilMs = nowMs + Math.min(FIRST_HOLD_MS * 2 ** (count - THRESHOLD), LONGEST_HOLD_MS);
      if (!this.#warned) found = { object: rewrite.after, field: formatPath(changedField(rewrite)) || "(its data)" };
      this.#warned = true;
    }
    return found;
  }
}
