// Works out what an apply would make of a live object, as far as `managedFields` tells. Pure.
// The server shows no merged object when it refuses one, and a repair needs it.
import { isObject, type JsonObject, jsonEqual, own } from "../../core/json.js";
import type { StoredObject } from "../../resource/metadata.js";
import type { ChildBody } from "./body.js";
import {
  appliedFields,
  entriesOf,
  type FieldSet,
  isLeaf,
  type ListType,
  listTypeOf,
  nodeFinder,
} from "./field-sets.js";

export type Path = readonly (string | number)[];

export interface Merged {
  readonly object: JsonObject;
  /** The largest parts of it of which the body says nothing: defaults, and what others added. */
  readonly foreign: readonly Path[];
}

/** One place in the object, in the field sets of our last apply and of all writers. */
interface Owners {
  readonly ours: FieldSet | undefined;
  readonly all: readonly FieldSet[];
}

function descend({ ours, all }: Owners, pick: (set: FieldSet | undefined) => FieldSet | undefined): Owners {
  return { ours: pick(ours), all: all.flatMap((set) => pick(set) ?? []) };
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
      const inner = descend(owners, (set) => own(set, `f:${key}`));
      const value = own(wanted, key) ?? undefined;
      if (value !== undefined) return [key, merge(own(theirs, key), value, inner, [...path, key])] as const;
      const rest = withoutOurs(own(theirs, key), inner.ours);
      if (rest !== undefined) foreign.push([...path, key]);
      return [key, rest] as const;
    });
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  };

  const mergeLists = (theirs: unknown[], wanted: unknown[], owners: Owners, path: Path): unknown[] => {
    const type = listTypeOf(owners.all, theirs);
    if (type.is === "atomic") return wanted;
    const unmatched = [...wanted];
    const items: unknown[] = [];
    for (const item of theirs) {
      const inner = descend(owners, (set) => nodeFinder(set)(item));
      const index = unmatched.findIndex((candidate) => isSameItem(type, item, candidate));
      if (index >= 0) {
        const [match] = unmatched.splice(index, 1);
        items.push(merge(item, match, inner, [...path, items.length]));
      } else if (!inner.ours) {
        foreign.push([...path, items.length]);
        items.push(item);
      }
    }
    return [...items, ...unmatched];
  };

  const all = entriesOf(live.metadata).flatMap(({ fieldsV1 }) => fieldsV1 ?? []);
  const owners = { ours: appliedFields(manager, live.metadata), all };
  return { object: mergeObjects(live as unknown as JsonObject, body, owners, []), foreign };
}

function isSameItem(type: ListType, item: unknown, wanted: unknown): boolean {
  if (type.is !== "keyed" || !isObject(item) || !isObject(wanted)) return jsonEqual(item, wanted);
  return type.keys.every((key) => (own(wanted, key) ?? own(item, key)) === own(item, key));
}

/** What stays of a value that we no longer send. Undefined if nothing does. */
function withoutOurs(value: unknown, ours: FieldSet | undefined): unknown {
  if (!ours) return value;
  if (isLeaf(ours)) return undefined;
  if (Array.isArray(value)) {
    const ourNodeOf = nodeFinder(ours);
    const items = value.filter((item) => !ourNodeOf(item));
    return items.length > 0 ? items : undefined;
  }
  const entries = Object.entries(isObject(value) ? value : {})
    .map(([key, inner]) => [key, withoutOurs(inner, own(ours, `f:${key}`))] as const)
    .filter(([, inner]) => inner !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
