// Takes from an object the part that some of its writers own, by its `managedFields`. Pure.
import { isObject, own } from "../../core/json.js";
import type { ObjectMeta } from "../../resource/metadata.js";
import { appliedFields, entriesOf, type FieldSet, isLeaf, nodeFinder } from "./field-sets.js";

/** One place in an object, in the field sets of the chosen writers and of all writers. */
export interface Ownership {
  readonly chosen: readonly FieldSet[];
  readonly all: readonly FieldSet[];
}

/** Chooses every writer. */
export function everyonesFields(metadata: ObjectMeta): Ownership {
  const all = entriesOf(metadata).flatMap(({ fieldsV1 }) => fieldsV1 ?? []);
  return { chosen: all, all };
}

/** Chooses what this manager has applied. */
export function fieldsOf(manager: string, metadata: ObjectMeta): Ownership {
  const applied = appliedFields(manager, metadata);
  return { ...everyonesFields(metadata), chosen: applied ? [applied] : [] };
}

export function ownershipOfField({ chosen, all }: Ownership, name: string): Ownership {
  const inner = (sets: readonly FieldSet[]): FieldSet[] => sets.flatMap((set) => own(set, `f:${name}`) ?? []);
  return { chosen: inner(chosen), all: inner(all) };
}

/** Whether the value has one owner as a whole, so that its parts have none of their own. */
export function isAtomic({ all }: Ownership): boolean {
  return all.length > 0 && all.every(isLeaf);
}

/** Undefined if the chosen writers own nothing of `value`. */
export function ownedPart(value: unknown, ownership: Ownership): unknown {
  if (ownership.chosen.length === 0) return undefined;
  if (isAtomic(ownership)) return value;
  if (Array.isArray(value)) {
    const [chosen, all] = [ownership.chosen.map(nodeFinder), ownership.all.map(nodeFinder)];
    return value.flatMap((item: unknown) => {
      const nodes = (finders: typeof all): FieldSet[] => finders.flatMap((nodeOf) => nodeOf(item) ?? []);
      const part = ownedPart(item, { chosen: nodes(chosen), all: nodes(all) });
      return part === undefined ? [] : [part];
    });
  }
  if (!isObject(value)) return value;
  const parts = Object.entries(value).map(([name, inner]) => [
    name,
    ownedPart(inner, ownershipOfField(ownership, name)),
  ]);
  return Object.fromEntries(parts.filter(([, part]) => part !== undefined));
}

export function union(a: FieldSet = {}, b: FieldSet = {}): FieldSet {
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, union(own(a, key), own(b, key))]));
}
