// Puts the items of a restored list in order.
import type { Attempt, Change } from "./attempt.js";

export interface Item {
  readonly value: unknown;
  /** Its index in the original list. Undefined for an item that a client has added. */
  readonly rank: number | undefined;
}

type Ranked = Item & { readonly rank: number };

const isRanked = (item: Item): item is Ranked => item.rank !== undefined;
const byRank = (a: Ranked, b: Ranked): number => a.rank - b.rank;

/**
 * New items stay where the client put them, and the others take their original order if the attempt allows it.
 * A hidden item follows the one that it followed before.
 */
export function arrange(
  shown: readonly Item[],
  hidden: readonly Ranked[],
  list: Pick<Change, "path" | "saved">,
  attempt: Attempt,
): unknown[] {
  const ranked = shown.filter(isRanked);
  const sorted = ranked.toSorted(byRank);
  const isMoved = sorted.some((item, index) => item !== ranked[index]);
  const inOrder = (isMoved && attempt.propose({ ...list, kind: "order" }) ? sorted : ranked).values();

  const isHidden = new Set<Item>(hidden);
  const leading: Item[] = [];
  const following = new Map<Item, Item[]>();
  let run = leading;
  for (const item of [...sorted, ...hidden].sort(byRank)) {
    if (isHidden.has(item)) run.push(item);
    else following.set(item, (run = []));
  }
  const placed = shown.map((item) => (isRanked(item) ? (inOrder.next().value as Item) : item));
  return [...leading, ...placed.flatMap((item) => [item, ...(following.get(item) ?? [])])].map(({ value }) => value);
}
