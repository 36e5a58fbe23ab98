// Promise: only an object that this resource controls at that moment is deleted, and only if it still asks for that.
// Race: a child that has just been orphaned keeps its uid, so each delete is guarded by the version too.
import { isConflict } from "../../core/predicates.js";
import { type Kind, type ObjectId, objectId } from "../../resource/kind.js";
import { controllerOf, describe, type StoredObject } from "../../resource/metadata.js";
import { Superseded } from "../define/early-exits.js";
import { differsOnlyInStatus } from "./same-but-for-status.js";
import { APPLIED_BY, isInventoried } from "./child-owner.js";
import { MAX_ATTEMPTS, type Parent } from "./run-for-children.js";
import { assertResourceUnchanged, checkSteps, deleting, readResource } from "./resource-unchanged.js";

/** Deletes the children of this kind that are not `wanted`. Those of another controller, or of the inventory, are spared. */
export async function pruneKind(parent: Parent, kind: Kind, wanted: ReadonlySet<ObjectId>): Promise<void> {
  const { name } = parent.definition;
  const unwanted = parent.cluster
    .cache(kind)
    .controlledBy(parent.object.metadata.uid)
    .filter(({ metadata }) => (metadata.annotations?.[APPLIED_BY] ?? name) === name && !metadata.deletionTimestamp)
    .filter((child) => !wanted.has(objectId(kind, child.metadata)) && !isInventoried(child));
  if (unwanted.length === 0) return;
  const steps = unwanted.map((child) => deleting(kind, child));
  let checked = await readResource(parent);
  let stop = checkSteps(parent, checked, steps);
  for (const [index, child] of unwanted.entries()) {
    const latest = parent.cluster.resources.peek(parent.object.metadata);
    if (latest?.metadata.resourceVersion !== checked?.metadata.resourceVersion) {
      if (stop) break;
      checked = latest;
      stop = checkSteps(parent, latest, steps.slice(index));
    }
    if (!stop?.steps.has(deleting(kind, child))) await deleteChild(parent, kind, child);
  }
  if (stop) throw stop.interruption;
}

async function deleteChild(parent: Parent, kind: Kind, cached: StoredObject): Promise<void> {
  const { cluster, object: resource } = parent;
  let current = cached;
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    const { uid, resourceVersion } = current.metadata;
    try {
      await cluster.client.delete(kind, cached.metadata, { preconditions: { uid, resourceVersion } });
      return;
    } catch (error) {
      if (!isConflict(error)) throw error;
    }
    const live = await cluster.client.get(kind, cached.metadata);
    if (!live || live.metadata.deletionTimestamp || controllerOf(live)?.uid !== resource.metadata.uid) return;
    // `applyAll` may have applied it in another version, which this cache has yet to hear of.
    if (isInventoried(live)) return;
    // A new status says nothing about the resource, and reading that would give the status time to change again.
    if (!differsOnlyInStatus(current, live)) {
      assertResourceUnchanged(parent, await readResource(parent), deleting(kind, live));
    }
    current = live;
  }
  throw new Superseded(`${describe(kind, cached.metadata)} kept changing while it was being pruned`);
}
