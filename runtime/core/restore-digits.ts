// Promise: an edit of a parsed object gets back the digits of each large integer that it kept, or is refused.
//
// A rounded number is known by its place. Where that is new, it is known by its value, unless several stored integers
// round to that. A number that none rounds to stays a number, which the client refuses to send.
import { getOrCreate } from "./collections.js";
import { TerminalError } from "./errors.js";
import { holdsLargeInteger, roundedCopy, roundingOf } from "./exact-json.js";
import { formatPath, isObject, jsonEqual, valueAt } from "./json.js";

type Path = readonly (string | number)[];

/** Where each object and list that holds a large integer lay before an edit. */
export type Origins = ReadonlyMap<unknown, Path>;

/** Call it before the edit, so that what the edit moves can be followed. Undefined if there is no large integer. */
export function originsIn(root: object): Origins | undefined {
  if (!holdsLargeInteger(root)) return undefined;
  const origins = new Map<unknown, Path>();
  const visit = (value: unknown, path: Path): void => {
    if (typeof value !== "object" || value === null || !holdsLargeInteger(value)) return;
    origins.set(value, path);
    for (const [key, item] of Object.entries(value)) visit(item, [...path, key]);
  };
  visit(root, []);
  return origins;
}

function integersByRounding(root: unknown): Map<number, Set<unknown>> {
  const integers = new Map<number, Set<unknown>>();
  const visit = (value: unknown): void => {
    const rounding = roundingOf(value);
    if (rounding !== undefined) getOrCreate(integers, rounding, () => new Set()).add(value);
    else if (typeof value === "object" && value !== null) Object.values(value).forEach(visit);
  };
  visit(root);
  return integers;
}

/** The items whose `name` no other item has. */
function byDistinctName(items: readonly unknown[]): Map<unknown, unknown> {
  const named = new Map<unknown, unknown>();
  for (const item of items) {
    const name = valueAt(item, ["name"]);
    if (typeof name === "string") named.set(name, named.has(name) ? undefined : item);
  }
  return named;
}

/** The stored item that each edited one stands for. An index proves nothing once items have moved or changed. */
function counterparts(edited: readonly unknown[], stored: unknown): readonly unknown[] {
  if (!Array.isArray(stored)) return [];
  const seen = roundedCopy<unknown[]>(stored);
  if (seen.every((item, index) => !holdsLargeInteger(item) || jsonEqual(item, edited[index]))) return stored;
  const named = byDistinctName(stored);
  return edited.map((item) => named.get(valueAt(item, ["name"])));
}

/** `edited` in the exact form. `stored` is the exact form of the version that was edited, and `name` describes it. */
export function restoreDigits<T>(name: string, edited: T, stored: unknown, origins?: Origins): T {
  const integers = integersByRounding(stored);

  const byValue = (value: number, path: Path): unknown => {
    const candidates = [...(integers.get(value) ?? [value])];
    if (candidates.length === 1) return candidates[0];
    throw new TerminalError(
      `${name} was not written: the digits of ${formatPath(path)} cannot be known, as ${candidates.length} of its ` +
        `integers past 2^53 all read as ${value}. Move list items without copying them, give each a distinct ` +
        "name field, or store such numbers as strings.",
    );
  };

  const restore = (value: unknown, inItsPlace: unknown, path: Path): unknown => {
    if (!holdsLargeInteger(value)) return value;
    if (typeof value === "number") return roundingOf(inItsPlace) === value ? inItsPlace : byValue(value, path);
    const origin = origins?.get(value);
    const before = origin ? valueAt(stored, origin) : inItsPlace;
    if (isObject(value)) {
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [key, restore(item, valueAt(before, [key]), [...path, key])]),
      );
    }
    const items = value as unknown[];
    const storedItems = counterparts(items, before);
    return items.map((item, index) => restore(item, storedItems[index], [...path, index]));
  };

  return restore(edited, stored, []) as T;
}
