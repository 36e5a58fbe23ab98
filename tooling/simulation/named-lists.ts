// Lists whose items are known by a name, such as containers and conditions. Pure.
import { isObject, type JsonObject, jsonEqual, own, valueAt } from "../../runtime/core/json.js";

/** Undefined unless each item has a name, or a type, of its own. */
export function byName(list: unknown): Map<string, unknown> | undefined {
  if (!Array.isArray(list)) return undefined;
  const items = new Map<string, unknown>();
  for (const item of list) {
    const name = valueAt(item, ["name"]) ?? valueAt(item, ["type"]);
    if (typeof name !== "string" || items.has(name)) return undefined;
    items.set(name, item);
  }
  return items;
}

/** `ours`, with the changes that lead from `base` to `theirs`. Where both changed a value, theirs wins. */
export function rebased(base: unknown, ours: unknown, theirs: unknown): unknown {
  if (jsonEqual(base, theirs)) return ours;
  if (isObject(ours) && isObject(theirs)) {
    const old: JsonObject = isObject(base) ? base : {};
    const entries = Object.keys({ ...ours, ...theirs }).map(
      (key) => [key, rebased(own(old, key), own(ours, key), own(theirs, key))] as const,
    );
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }
  const [oldItems, ourItems, theirItems] = [byName(base ?? []), byName(ours), byName(theirs)];
  if (!oldItems || !ourItems || !theirItems) return theirs;
  return [...new Set([...theirItems.keys(), ...ourItems.keys()])]
    .map((name) => rebased(oldItems.get(name), ourItems.get(name), theirItems.get(name)))
    .filter((item) => item !== undefined);
}
