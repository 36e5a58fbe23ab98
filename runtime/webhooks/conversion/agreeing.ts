// Finds the most that can be put back while the result still says what the client wrote.
import type { Path } from "../../schema/schema.js";
import { Attempt, type Change, idOf } from "./attempt.js";
import { alikeSets, nearestTo, smallerSets, suspects } from "./blame.js";

export interface Tried {
  /** The places where the result no longer says what was written. */
  readonly disagreements: readonly Path[];
}

/** Each attempt converts the whole object, so their number is bounded. What is still in doubt then is a conflict. */
const MAX_ROUNDS = 8;
const MAX_ALIKE = 12;
const MAX_RETRIES = 32;
/** Up to this many changes, each can have an attempt of its own. */
const FEW = 8;

class Search<T extends Tried> {
  readonly #make: (attempt: Attempt) => T;
  readonly #omitted = new Map<string, Change>();
  best: [result: T, attempt: Attempt];

  constructor(make: (attempt: Attempt) => T) {
    this.#make = make;
    this.best = this.#attemptWith([]);
  }

  get omitted(): Change[] {
    return [...this.#omitted.values()];
  }

  omitUntilAgreed(): void {
    for (let round = 1; this.best[0].disagreements.length > 0 && this.best[1].changes.length > 0; round++) {
      const [{ disagreements }, { changes }] = this.best;
      const blamed = round < MAX_ROUNDS ? suspects(disagreements, changes) : changes;
      for (const change of blamed) this.#omitted.set(idOf(change), change);
      this.best = this.#attemptWith([]);
    }
  }

  /** Makes these changes after all, if the result still agrees. */
  retry(changes: readonly Change[]): boolean {
    if (!changes.some((it) => this.#omitted.has(idOf(it)))) return true;
    const tried = this.#attemptWith(changes);
    if (tried[0].disagreements.length > 0) return false;
    this.best = tried;
    for (const change of changes) this.#omitted.delete(idOf(change));
    return true;
  }

  /** Omitted changes that, made together, each have a disagreement to themselves. So one attempt judges a whole list. */
  plainlyAtFault(): Set<Change> {
    let changes = this.omitted;
    for (let round = 1; round < MAX_ROUNDS && changes.length > 0; round++) {
      const groups = nearestTo(this.#attemptWith(changes)[0].disagreements, changes);
      const alone = new Set(groups.filter(({ length }) => length === 1).flat());
      if (alone.size === changes.length) return alone;
      changes = [...alone];
    }
    return new Set();
  }

  #attemptWith(changes: readonly Change[]): [T, Attempt] {
    const omitted = new Set(this.#omitted.keys());
    for (const change of changes) omitted.delete(idOf(change));
    const attempt = new Attempt(omitted);
    return [this.#make(attempt), attempt];
  }
}

/** Tries ever smaller sets of the omitted changes, and gives those that it had no attempts left for. */
function retryInParts(search: Search<Tried>): Change[] {
  const atFault = search.omitted.length > FEW ? search.plainlyAtFault() : new Set();
  const doubtful = search.omitted.filter((it) => !atFault.has(it));
  const sets = atFault.size > 0 ? [doubtful] : smallerSets(doubtful);
  for (let retries = 0; retries < MAX_RETRIES && sets.length > 0; retries++) {
    const set = sets.shift() ?? [];
    if (!search.retry(set) && set.length > 1) sets.push(...smallerSets(set));
  }
  return sets.flat();
}

/** `make` restores the object as the attempt allows. With no change at all, it must give no disagreement. */
export function agreeing<T extends Tried>(make: (attempt: Attempt) => T): [result: T, attempt: Attempt] {
  const search = new Search(make);
  search.omitUntilAgreed();
  if (search.omitted.length <= 1) return search.best;
  for (const set of alikeSets(search.omitted).slice(0, MAX_ALIKE)) search.retry(set);
  const inDoubt = retryInParts(search);
  // A change gives way to an edit only once it is shown to contradict that.
  for (const change of inDoubt) if (change.kind !== "data") search.best[1].lose(change);
  return search.best;
}
