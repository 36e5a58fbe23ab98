// Picks the changes that a check tries. Pure.
// Promise: the same seed gives the same cases, and every field gets a turn before any gets a second.
import { groupBy } from "../../runtime/core/collections.js";
import { compareText, digest, formatPath, type JsonObject } from "../../runtime/core/json.js";
import { type Change, isWithin, withChanges } from "./changes.js";

const MAX_CHANGES_IN_A_CASE = 3;

export interface Case {
  readonly from: JsonObject;
  readonly changes: readonly Change[];
}

function shuffled<T>(items: readonly T[], salt: unknown): T[] {
  const ranked = items.map((item, index) => ({ item, rank: digest([salt, index]) }));
  return ranked.sort((a, b) => compareText(a.rank, b.rank)).map(({ item }) => item);
}

/** Fields that the spec has, or that lie right in it, come first. To take something away finds the most. */
function inTurns(changes: readonly Change[], salt: unknown): Change[] {
  const removalsFirst = (a: Change, b: Change): number => Number(b.value === undefined) - Number(a.value === undefined);
  const turns = [...groupBy(shuffled(changes, salt), ({ field }) => field).values()].flatMap((ofField) =>
    ofField.sort(removalsFirst).map((change, turn) => ({ change, turn: turn + (change.isInvented ? 0.5 : 0) })),
  );
  return turns.sort((a, b) => a.turn - b.turn).map(({ change }) => change);
}

function overlap(a: Change, b: Change): boolean {
  const [first, second] = [formatPath(a.path), formatPath(b.path)];
  return isWithin(first, second) || isWithin(second, first);
}

/** Where there are more changes than cases, each case has several. Cases that are left over start from a changed spec. */
export function pickCases(
  sample: JsonObject,
  changesTo: (content: JsonObject) => readonly Change[],
  count: number,
  seed: number,
): Case[] {
  const changes = inTurns(changesTo(sample), seed);
  const groups = changes.slice(0, count).map((change) => [change]);
  for (const [index, change] of changes.slice(count, count * MAX_CHANGES_IN_A_CASE).entries()) {
    const group = groups[index % count] as Change[];
    if (!group.some((other) => overlap(change, other))) group.push(change);
  }
  const cases = groups.map((group): Case => ({ from: sample, changes: group }));
  for (const [index, first] of shuffled(changes, [seed, "from"])
    .slice(0, count - cases.length)
    .entries()) {
    const from = withChanges(sample, [first]);
    const seconds = shuffled(changesTo(from), [seed, index]);
    const second =
      seconds.find((it) => overlap(it, first) && it.value !== undefined && first.isInvented) ??
      seconds.find((it) => !overlap(it, first));
    if (second) cases.push({ from, changes: [{ ...second, isInvented: second.isInvented || first.isInvented }] });
  }
  return cases;
}
