// Finds the most that can be put back while the result still says what the client wrote.
import { getOrCreate, groupBy } from "../../core/collections.js";
import type { Path } from "../../schema/schema.js";
import { Attempt, type Change, idOf } from "./attempt.js";

export interface Tried {
  /** The places where the result no longer says what was written. */
  readonly disagreements: readonly Path[];
}

/** Each attempt converts the whole object, so their number is bounded. Past it, more is left out, and never more put back. */
const MAX_ROUNDS = 8;
const MAX_RETRIES = 24;

function prefixesOf(path: Path): string[] {
  return Array.from({ length: path.length + 1 }, (_, cut) => JSON.stringify(path.slice(0, path.length - cut)));
}

/** For each disagreement, the changes nearest to it. Those that are no loss go first. */
function suspects(changes: readonly Change[], disagreements: readonly Path[]): Change[] {
  const below = new Map<string, Change[]>();
  for (const change of changes) {
    for (const prefix of prefixesOf(change.path)) getOrCreate(below, prefix, () => []).push(change);
  }
  const orders = groupBy(
    changes.filter(({ kind }) => kind === "order"),
    ({ path }) => JSON.stringify(path),
  );
  const nearest = disagreements.map((path) => {
    const prefixes = prefixesOf(path);
    const [found] = [orders, below].flatMap((index) => prefixes.map((it) => index.get(it)).filter((it) => it));
    return found;
  });
  return [...new Set(nearest)].flatMap((group = []) => {
    const harmless = group.filter(({ kind }) => kind !== "data");
    return harmless.length > 0 ? harmless : group;
  });
}

/** The sets of changes that may have been left out for another's fault: all data, those of one object, and single ones. */
function retries(omitted: readonly Change[]): Change[][] {
  const data = omitted.filter(({ kind }) => kind === "data");
  const others = omitted.filter(({ kind }) => kind !== "data");
  const siblings = groupBy(omitted, ({ path }) => JSON.stringify(path.slice(0, -1))).values();
  const sets = [data, ...siblings].filter((set) => set.length > 1 && set.length < omitted.length);
  const singles = omitted.length > 1 ? [...data, ...others].map((it) => [it]) : [];
  return [...sets.slice(0, MAX_RETRIES / 2), ...singles].slice(0, MAX_RETRIES);
}

/** `make` restores the object as the attempt allows. With no change at all, it must give no disagreement. */
export function agreeing<T extends Tried>(make: (attempt: Attempt) => T): [result: T, attempt: Attempt] {
  function without(ids: Iterable<string>): [T, Attempt] {
    const attempt = new Attempt(new Set(ids));
    return [make(attempt), attempt];
  }
  const omitted = new Map<string, Change>();
  let [result, attempt] = without([]);
  for (let round = 1; result.disagreements.length > 0 && attempt.changes.length > 0; round++) {
    const blamed = round < MAX_ROUNDS ? suspects(attempt.changes, result.disagreements) : attempt.changes;
    for (const change of blamed) omitted.set(idOf(change), change);
    [result, attempt] = without(omitted.keys());
  }
  for (const set of retries([...omitted.values()])) {
    const ids = new Set(set.map(idOf).filter((id) => omitted.has(id)));
    if (ids.size === 0) continue;
    const tried = without([...omitted.keys()].filter((id) => !ids.has(id)));
    if (tried[0].disagreements.length > 0) continue;
    [result, attempt] = tried;
    for (const id of ids) omitted.delete(id);
  }
  return [result, attempt];
}
