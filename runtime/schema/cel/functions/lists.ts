import type { Budget } from "../budget.js";
import { contains, equals } from "../equality.js";
import { fail, giveUp } from "../failures.js";
import { compare } from "../order.js";
import { is, itemsOf, type List, listOf, typeOf, type Value } from "../values.js";
import { fromLibrary } from "./library.js";
import { type Overload, overload } from "./overload.js";
import { addDurations } from "./time.js";

/** Go's sort keeps equal items in order only up to this many. */
const LONGEST_STABLE_SORT = 12;
const addNumbers = fromLibrary("_+_", ["any", "any"]).run;

function comparePaid(a: Value, b: Value, budget: Budget): number {
  budget.spend(1);
  for (const side of [a, b]) if (is(side, "string") || is(side, "bytes")) budget.spendOnText(side.length);
  return compare(a, b);
}

export function sortByKeys(items: readonly Value[], keys: readonly Value[], budget: Budget): List {
  const pairs = items.map((item, index) => ({ item, key: keys[index] ?? null }));
  const sorted = pairs.toSorted((a, b) => {
    const sign = comparePaid(a.key, b.key, budget);
    const isLooseTie = sign === 0 && pairs.length > LONGEST_STABLE_SORT && !equals(a.item, b.item, budget);
    return isLooseTie ? giveUp("it sorts a long list by keys that are equal") : sign;
  });
  return listOf(sorted.map(({ item }) => item));
}

function sort(list: List, budget: Budget): List {
  const items = itemsOf(list, budget);
  return sortByKeys(items, items, budget);
}

function isSorted(list: List, budget: Budget): boolean {
  return !itemsOf(list, budget).some((item, index) => index > 0 && comparePaid(list.at(index - 1), item, budget) > 0);
}

function extreme(name: "min" | "max", list: List, budget: Budget): Value {
  if (list.size === 0) fail(`${name} called on empty list`);
  const loses = name === "min" ? 1 : -1;
  return itemsOf(list, budget).reduce((best, item) => (comparePaid(best, item, budget) === loses ? item : best));
}

/** With no schema this is the int 0. It equals the other numeric zeros, and any other use of it is not checked. */
function zeroOf({ source }: List): Value {
  const { type, format } = source?.schema.items ?? {};
  if (format === "duration") return { type: "duration", nanos: 0n };
  return type === "number" ? 0 : 0n;
}

function sum(list: List, budget: Budget): Value {
  const items = itemsOf(list, budget);
  if (items.length === 0) return zeroOf(list);
  const types = [...new Set(items.map(typeOf))].join(" and ");
  if (!["int", "uint", "double", "duration"].includes(types)) giveUp(`it sums values of type ${types}`);
  return items.reduce((a, b) =>
    is(a, "duration") && is(b, "duration") ? addDurations(a, b) : addNumbers([a, b], budget),
  );
}

function slice(list: List, start: bigint, end: bigint, budget: Budget): List {
  if (start < 0n || start > end || end > list.size) fail(`cannot slice(${start}, ${end}), list is length ${list.size}`);
  return listOf(itemsOf(list, budget).slice(Number(start), Number(end)));
}

function flatten(list: List, depth: bigint, budget: Budget): Value[] {
  if (depth < 0n) fail("level must be non-negative");
  const items = itemsOf(list, budget);
  return items.flatMap((item) => (depth > 0n && is(item, "list") ? flatten(item, depth - 1n, budget) : [item]));
}

function distinct(list: List, budget: Budget): List {
  const kept: Value[] = [];
  for (const item of itemsOf(list, budget)) if (!kept.some((other) => equals(item, other, budget))) kept.push(item);
  return listOf(kept);
}

function range(count: bigint, budget: Budget): List {
  const length = Math.max(0, Number(count));
  budget.spend(length);
  return listOf(Array.from({ length }, (_, index) => BigInt(index)));
}

function containsAll(list: List, part: List, budget: Budget): boolean {
  return itemsOf(part, budget).every((item) => contains(list, item, budget));
}

export const LISTS: readonly Overload[] = [
  overload(".isSorted", ["list"], isSorted),
  overload(".sum", ["list"], sum),
  overload(".min", ["list"], (list, budget) => extreme("min", list, budget)),
  overload(".max", ["list"], (list, budget) => extreme("max", list, budget)),
  overload(".indexOf", ["list", "any"], (list, wanted, budget) =>
    BigInt(itemsOf(list, budget).findIndex((item) => equals(item, wanted, budget))),
  ),
  overload(".lastIndexOf", ["list", "any"], (list, wanted, budget) =>
    BigInt(itemsOf(list, budget).findLastIndex((item) => equals(item, wanted, budget))),
  ),
  overload(".slice", ["list", "int", "int"], slice),
  overload(".flatten", ["list"], (list, budget) => listOf(flatten(list, 1n, budget))),
  overload(".flatten", ["list", "int"], (...args) => listOf(flatten(...args))),
  overload(".distinct", ["list"], distinct),
  overload(".reverse", ["list"], (list, budget) => listOf(itemsOf(list, budget).reverse())),
  overload(".sort", ["list"], sort),
  overload("lists.range", ["int"], range),
  overload("sets.contains", ["list", "list"], containsAll),
  overload(
    "sets.equivalent",
    ["list", "list"],
    (a, b, budget) => containsAll(a, b, budget) && containsAll(b, a, budget),
  ),
  overload("sets.intersects", ["list", "list"], (a, b, budget) =>
    itemsOf(a, budget).some((item) => contains(b, item, budget)),
  ),
];
