// Promise: after a restart, an apply is skipped only if an earlier process made it and nobody has undone any of it.
// The child carries a hash of the body last applied. Whoever changes or removes one of our fields takes it out of our
// entry in `managedFields`. So the hash must match, and that entry must still cover the body. In doubt, we apply.
import type { Cluster } from "../../cache/cluster.js";
import { isObject, isSubset, own } from "../../core/json.js";
import { isSecret, type Kind } from "../../resource/kind.js";
import type { StoredObject } from "../../resource/metadata.js";
import { APPLIED_HASH, type DesiredChild } from "./desired-child.js";
import { appliedFields, type FieldSet, isLeaf, nodeFinder } from "./field-sets.js";
import { sharesFieldsWithUpdaters } from "./sole-field-ownership.js";

export function isAlreadyApplied(cluster: Cluster, kind: Kind, desired: DesiredChild, child: StoredObject): boolean {
  const body = desired.once.without(desired.body);
  if (desired.once.missingData(desired.body, child).length > 0) return false;
  if (child.metadata.annotations?.[APPLIED_HASH] !== body.metadata.annotations?.[APPLIED_HASH]) return false;
  // The server rewrites nothing in a Secret.
  if (isSecret(kind)) return isSubset(body, child);
  const { fieldManager } = cluster.client.parts;
  const recorded = { managedFields: cluster.cache(kind).managedFieldsOf(child) };
  // The server records no owner of what names the object.
  const { apiVersion: _apiVersion, kind: _kind, metadata, ...content } = body;
  const { name: _name, namespace: _namespace, ...ownable } = metadata;
  const isCovered = covers(appliedFields(fieldManager, recorded), { ...content, metadata: ownable }, child);
  return isCovered && !sharesFieldsWithUpdaters(fieldManager, recorded);
}

/** Whether `set` owns all of `wanted`. */
function covers(set: FieldSet | undefined, wanted: unknown, live: unknown): boolean {
  // The server records an owner for an empty object, such as a selector of everything, but none for an empty list.
  if (!set) return wanted === undefined || (!isObject(wanted) && isEmpty(wanted) && isEmpty(live));
  if (isLeaf(set)) return isWhole(wanted, live);
  if (Array.isArray(wanted)) return coversItems(set, wanted, Array.isArray(live) ? live : []);
  if (!isObject(wanted)) return wanted === undefined || wanted === null;
  return Object.entries(wanted).every(([key, value]) =>
    covers(own(set, `f:${key}`), value, isObject(live) ? own(live, key) : undefined),
  );
}

/** Reordering changes no owner, but it changes what `$(VAR)` means and which init container runs first. */
function coversItems(set: FieldSet, wanted: readonly unknown[], live: readonly unknown[]): boolean {
  const nodeOf = nodeFinder(set);
  // Of items with one key, the first counts.
  const places = new Map(live.map((item, place) => [nodeOf(item), place] as const).reverse());
  let lastPlace = -1;
  for (const item of wanted) {
    const node = nodeOf(item);
    const place = places.get(node) ?? -1;
    if (!node || place <= lastPlace || !covers(node, item, live[place])) return false;
    lastPlace = place;
  }
  return true;
}

/** A leaf is a value that is owned whole, or a map or list that has lost all of its members. */
function isWhole(wanted: unknown, live: unknown): boolean {
  if (Array.isArray(wanted)) return wanted.length === 0 || (Array.isArray(live) && live.length === wanted.length);
  return !isObject(wanted) || isSubset(wanted, live);
}

function isEmpty(value: unknown): boolean {
  return value === undefined || value === null || (typeof value === "object" && Object.keys(value).length === 0);
}
