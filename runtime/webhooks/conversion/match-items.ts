// Finds the same item in two states of a list.
import { groupBy } from "../../core/collections.js";
import { digest, isObject, isSubset } from "../../core/json.js";

/** Undefined for an item that it cannot identify. */
type Identify = (item: unknown) => string | undefined;

/** By the index of an item in the second list, its index in the first. */
export type Matches = Map<number, number>;

export function nameOf(item: unknown): string | undefined {
  return isObject(item) && typeof item.name === "string" ? item.name : undefined;
}

/** The index of each item that shares its identity with no other. */
export function uniquelyBy(items: readonly unknown[], identify: Identify): Map<string, number> {
  const groups = groupBy(items.keys(), (index) => identify(items[index]));
  const unique = new Map<string, number>();
  for (const [identity, [index = 0, another]] of groups) {
    if (identity !== undefined && another === undefined) unique.set(identity, index);
  }
  return unique;
}

/** The indexes of each list that have no match. */
export function unmatched(
  first: readonly unknown[],
  second: readonly unknown[],
  matches: Matches,
): [first: number[], second: number[]] {
  const taken = new Set(matches.values());
  return [[...first.keys()].filter((it) => !taken.has(it)), [...second.keys()].filter((it) => !matches.has(it))];
}

/** Adds the matches of the items that are still free, and that this tells apart in both lists. */
function matchUniquely(
  first: readonly unknown[],
  second: readonly unknown[],
  identify: Identify,
  matches: Matches,
): void {
  const taken = new Set(matches.values());
  const inFirst = uniquelyBy(first, identify);
  for (const [identity, index] of uniquelyBy(second, identify)) {
    const found = inFirst.get(identity);
    if (found !== undefined && !taken.has(found) && !matches.has(index)) matches.set(index, found);
  }
}

/** By map keys, then by unchanged content, then by a unique name. Items of equal content are matched in their order. */
export function matchItems(first: readonly unknown[], second: readonly unknown[], keysOf?: Identify): Matches {
  const matches: Matches = new Map();
  if (keysOf) matchUniquely(first, second, keysOf, matches);
  const [firstLeft, secondLeft] = unmatched(first, second, matches);
  const byContent = groupBy(firstLeft.reverse(), (index) => digest(first[index]));
  for (const index of secondLeft) {
    const found = byContent.get(digest(second[index]))?.pop();
    if (found !== undefined) matches.set(index, found);
  }
  matchUniquely(first, second, nameOf, matches);
  return matches;
}

/**
 * Matches a list with what a round trip made of it. No client came between, so the remaining items kept their order.
 * A wrong match here shows in the written version, and is caught there.
 */
export function matchRoundTrip(was: readonly unknown[], became: readonly unknown[], keysOf?: Identify): Matches {
  const matches: Matches = new Map();
  for (const identify of [keysOf, (item: unknown) => digest(item), nameOf]) {
    if (identify) matchUniquely(was, became, identify, matches);
  }
  const [wasLeft, becameLeft] = unmatched(was, became, matches);
  let next = 0;
  for (const [position, index] of becameLeft.entries()) {
    // Only as many can be hidden as the round trip has lost.
    const last = wasLeft.length - (becameLeft.length - position);
    while (next < last && !isSubset(became[index], was[wasLeft[next] ?? 0])) next++;
    const found = wasLeft[next++];
    if (found !== undefined) matches.set(index, found);
  }
  return matches;
}
