// Which changes may have caused a disagreement, and in which sets to try them again.
import { getOrCreate, groupBy } from "../../core/collections.js";
import type { Path } from "../../schema/schema.js";
import type { Change } from "./attempt.js";

function prefixesOf(path: Path): string[] {
  return Array.from({ length: path.length + 1 }, (_, cut) => JSON.stringify(path.slice(0, path.length - cut)));
}

/** For each disagreement, the changes nearest to it. */
export function nearestTo(disagreements: readonly Path[], changes: readonly Change[]): Change[][] {
  const below = new Map<string, Change[]>();
  for (const change of changes) {
    for (const prefix of prefixesOf(change.path)) getOrCreate(below, prefix, () => []).push(change);
  }
  const orders = groupBy(
    changes.filter(({ kind }) => kind === "order"),
    ({ path }) => JSON.stringify(path),
  );
  const nearest = disagreements.flatMap((path) => {
    const prefixes = prefixesOf(path);
    return [orders, below]
      .flatMap((index) => prefixes.flatMap((it) => [index.get(it)].filter((it) => !!it)))
      .slice(0, 1);
  });
  return [...new Set(nearest)];
}

/** Those that are no loss go first. */
export function suspects(disagreements: readonly Path[], changes: readonly Change[]): Change[] {
  return nearestTo(disagreements, changes).flatMap((group) => {
    const harmless = group.filter(({ kind }) => kind !== "data");
    return harmless.length > 0 ? harmless : group;
  });
}

const withoutIndexes = (path: Path): string => JSON.stringify(path.filter((step) => typeof step === "string"));

/** Sets that tend to be blamed together: all data, the fields of all items of a list, and one field of all items. */
export function alikeSets(changes: readonly Change[]): Change[][] {
  return [
    changes.filter(({ kind }) => kind === "data"),
    ...groupBy(changes, ({ path }) => withoutIndexes(path.slice(0, -1))).values(),
    ...groupBy(changes, ({ path }) => withoutIndexes(path)).values(),
  ].filter((set) => set.length > 1 && set.length < changes.length);
}

/** The changes of one object stay together as long as they can, since an amount and its unit agree only together. */
export function smallerSets(changes: readonly Change[]): Change[][] {
  const siblings = [...groupBy(changes, ({ path }) => JSON.stringify(path.slice(0, -1))).values()];
  const parts = siblings.length > 1 ? siblings : changes.map((it) => [it]);
  const half = Math.ceil(parts.length / 2);
  return parts.length > 4 ? [parts.slice(0, half).flat(), parts.slice(half).flat()] : parts;
}
