// Edits `managedFields` so that some parts of an object are ours alone. An apply that omits them then removes them.
// Pure.
import { formatPath, type JsonObject, own, valueAt } from "../../../core/json.js";
import type { StoredObject } from "../../../resource/metadata.js";
import { entriesOf, type FieldSet, isApplyOf, isLeaf, type ManagerEntry, memberFinder } from "../field-sets.js";
import { UnprovenRepair } from "./dry-runs.js";
import type { Path } from "./object-paths.js";

/** The keys that lead to one node of a field set. */
type Address = readonly string[];

/** The indexes in `parts` are those of `merged`. */
export function entriesAfterTakingOver(
  manager: string,
  live: StoredObject,
  merged: JsonObject,
  parts: readonly Path[],
): ManagerEntry[] {
  const entries = entriesOf(live.metadata);
  const sets = entries.flatMap(({ fieldsV1 }) => fieldsV1 ?? []);
  const addresses = parts.map((part) => addressOf(part, merged, sets));
  const isOurs = (entry: ManagerEntry): boolean => isApplyOf(manager, entry);
  const first = { manager, operation: "Apply", apiVersion: live.apiVersion, fieldsType: "FieldsV1" } as const;
  const ours: ManagerEntry = entries.find(isOurs) ?? first;
  const others = entries.flatMap((entry) => {
    const fieldsV1 = isOurs(entry) ? undefined : addresses.reduce(withoutNode, entry.fieldsV1);
    return fieldsV1 ? [{ ...entry, fieldsV1 }] : [];
  });
  return [{ ...ours, fieldsV1: addresses.reduce(withNode, ours.fieldsV1 ?? {}) }, ...others];
}

/** Only an owner's set tells by which keys the server knows a list's item. */
function addressOf(part: Path, merged: JsonObject, roots: readonly FieldSet[]): Address {
  let sets = roots;
  return part.map((step, depth) => {
    const value = valueAt(merged, part.slice(0, depth + 1));
    const key = typeof step === "string" ? `f:${step}` : sets.map((set) => memberFinder(set)(value)).find(Boolean);
    if (key === undefined) throw new UnprovenRepair(`${formatPath(part)} clashes, but cannot be removed by itself`);
    sets = sets.flatMap((set) => own(set, key) ?? []);
    return key;
  });
}

function withNode(set: FieldSet, [key, ...rest]: Address): FieldSet {
  if (key === undefined) return {};
  const node = own(set, key);
  // A leaf stands for the node itself, which a node with members says by ".".
  return { ...set, [key]: withNode(node && isLeaf(node) ? { ".": {} } : (node ?? {}), rest) };
}

/** Undefined if nothing is left. */
function withoutNode(set: FieldSet | undefined, [key, ...rest]: Address): FieldSet | undefined {
  if (!set || key === undefined) return undefined;
  const { [key]: node, ...siblings } = set;
  if (!node) return set;
  const inner = withoutNode(node, rest);
  if (inner) return { ...siblings, [key]: inner };
  return isLeaf(siblings) ? undefined : siblings;
}
