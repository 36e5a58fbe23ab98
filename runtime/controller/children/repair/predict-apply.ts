// Works out what an apply would make of a live object, as far as `managedFields` tells. Pure.
// The server shows no merged object when it refuses one, and a repair needs it. The result is only for dry runs: it
// may order a list otherwise than the server would, and it cannot tell an atomic map.
import { Fifo, getOrCreate } from "../../../core/collections.js";
import { isObject, type JsonObject, own } from "../../../core/json.js";
import type { StoredObject } from "../../../resource/metadata.js";
import type { ChildBody } from "../desired-child.js";
import {
  appliedFields,
  entriesOf,
  type FieldSet,
  identityBy,
  identityOf,
  isApplyOf,
  isLeaf,
  keysGivenIn,
  type ListType,
  listTypeOf,
  nodeFinder,
  ownsNode,
} from "../field-sets.js";
import type { Path } from "./object-paths.js";

export interface Merged {
  readonly object: JsonObject;
  /** The largest parts of it of which the body says nothing: defaults, and what others added. */
  readonly foreign: readonly Path[];
}

/** One place in the object, in the field sets of our last apply and of the other writers. */
interface Owners {
  readonly ours: FieldSet | undefined;
  readonly others: readonly FieldSet[];
}

function ownersOfField({ ours, others }: Owners, name: string): Owners {
  const key = `f:${name}`;
  return { ours: own(ours, key), others: others.flatMap((set) => own(set, key) ?? []) };
}

function ownersOfItems({ ours, others }: Owners): (item: unknown) => Owners {
  const [ourNodeOf, finders] = [nodeFinder(ours), others.map(nodeFinder)];
  return (item) => ({ ours: ourNodeOf(item), others: finders.flatMap((nodeOf) => nodeOf(item) ?? []) });
}

export function mergeBody(live: StoredObject, body: ChildBody, manager: string): Merged {
  const foreign: Path[] = [];

  const merge = (theirs: unknown, wanted: unknown, owners: Owners, path: Path): unknown => {
    if (isObject(theirs) && isObject(wanted)) return mergeObjects(theirs, wanted, owners, path);
    if (Array.isArray(theirs) && Array.isArray(wanted)) return mergeLists(theirs, wanted, owners, path);
    return wanted;
  };

  const mergeObjects = (theirs: JsonObject, wanted: JsonObject, owners: Owners, path: Path): JsonObject => {
    const entries = Object.keys({ ...theirs, ...wanted }).map((key) => {
      const inner = ownersOfField(owners, key);
      const value = own(wanted, key) ?? undefined;
      if (value !== undefined) return [key, merge(own(theirs, key), value, inner, [...path, key])] as const;
      const rest = withoutOurs(own(theirs, key), inner);
      if (rest !== undefined) foreign.push([...path, key]);
      return [key, rest] as const;
    });
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  };

  const mergeLists = (theirs: unknown[], wanted: unknown[], owners: Owners, path: Path): unknown[] => {
    const type = listTypeOf(owners.ours ? [owners.ours, ...owners.others] : owners.others, theirs);
    if (type.is === "atomic") return wanted;
    const [ownersOf, takeMatch] = [ownersOfItems(owners), matcher(type, wanted)];
    const matched = new Set<number>();
    const items: unknown[] = [];
    for (const item of theirs) {
      const index = takeMatch(item);
      if (index !== undefined) {
        matched.add(index);
        items.push(merge(item, wanted[index], ownersOf(item), [...path, items.length]));
      } else if (outlastsUs(ownersOf(item))) {
        foreign.push([...path, items.length]);
        items.push(item);
      }
    }
    return [...items, ...wanted.filter((_, index) => !matched.has(index))];
  };

  const others = entriesOf(live.metadata).flatMap((entry) => (isApplyOf(manager, entry) ? [] : (entry.fieldsV1 ?? [])));
  const owners = { ours: appliedFields(manager, live.metadata), others };
  return { object: mergeObjects(live as unknown as JsonObject, body, owners, []), foreign };
}

/** Gives the index of a live item's counterpart in `wanted`, each only once. A key that we leave out matches any value. */
function matcher(type: ListType, wanted: readonly unknown[]): (item: unknown) => number | undefined {
  const identify = (keys: readonly string[], item: unknown): string =>
    type.is === "keyed" ? identityBy(keys, item) : identityOf(item);
  // One group for each choice of keys that our items come with.
  const groups = new Map<string, { readonly keys: readonly string[]; readonly indexes: Map<string, Fifo<number>> }>();
  for (const [index, item] of wanted.entries()) {
    const keys = type.is === "keyed" ? keysGivenIn(item, type.keys) : [];
    const { indexes } = getOrCreate(groups, JSON.stringify(keys), () => ({ keys, indexes: new Map() }));
    getOrCreate(indexes, identify(keys, item), () => new Fifo()).push(index);
  }
  const strictestFirst = [...groups.values()].sort((a, b) => b.keys.length - a.keys.length);
  return (item) =>
    strictestFirst
      .map(({ keys, indexes }) => indexes.get(identify(keys, item)))
      .find((candidates) => candidates?.length)
      ?.shift();
}

/** Whether a value stays when we stop sending it. */
function outlastsUs({ ours, others }: Owners): boolean {
  return !ours || others.some(ownsNode);
}

/** What stays of a value that we no longer send. Undefined if nothing does. */
function withoutOurs(value: unknown, owners: Owners): unknown {
  if (!owners.ours) return value;
  if (isLeaf(owners.ours)) return owners.others.length > 0 ? value : undefined;
  if (Array.isArray(value)) {
    const ownersOf = ownersOfItems(owners);
    const items = value.filter((item) => outlastsUs(ownersOf(item)));
    return items.length > 0 ? items : undefined;
  }
  const entries = Object.entries(isObject(value) ? value : {})
    .map(([key, inner]) => [key, withoutOurs(inner, ownersOfField(owners, key))] as const)
    .filter(([, inner]) => inner !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
