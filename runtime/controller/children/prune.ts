// Promise: only an object that this resource controls at that moment is deleted, and only for the resource as it now is.
// Race: a child that has just been orphaned keeps its uid, so each delete is guarded by the version too.
import { isConflict } from "../../core/predicates.js";
import { type Kind, type ObjectId, objectId } from "../../resource/kind.js";
import { controllerOf, describe, type StoredObject } from "../../resource/metadata.js";
import { Superseded } from "../define/interruptions.js";
import { APPLIED_BY } from "./kinship.js";
import { MAX_ATTEMPTS, type Parent } from "./parent.js";
import { assertResourceUnchanged, readResource } from "./resource-checks.js";

/** Deletes the children of this kind that are not `wanted`. Those that another controller applied are spared. */
export async function pruneKind(parent: Parent, kind: Kind, wanted: ReadonlySet<ObjectId>): Promise<void> {
  const { name } = parent.definition;
  const unwanted = parent.cluster
    .cache(kind)
    .controlledBy(parent.object.metadata.uid)
    .filter(({ metadata }) => (metadata.annotations?.[APPLIED_BY] ?? name) === name && !metadata.deletionTimestamp)
    .filter(({ metadata }) => !wanted.has(objectId(kind, metadata)));
  if (unwanted.length === 0) return;
  assertResourceUnchanged(parent, await readResource(parent));
  for (const child of unwanted) await deleteChild(parent, kind, child);
}

async function deleteChild(parent: Parent, kind: Kind, cached: StoredObject): Promise<void> {
  const { cluster, object: resource } = parent;
  let current: StoredObject | undefined = cached;
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    if (!current || current.metadata.deletionTimestamp || controllerOf(current)?.uid !== resource.metadata.uid) return;
    assertResourceUnchanged(
      parent,
      attempt === 1 ? cluster.resources.peek(resource.metadata) : await readResource(parent),
    );
    const { uid, resourceVersion } = current.metadata;
    try {
      await cluster.client.delete(kind, cached.metadata, { preconditions: { uid, resourceVersion } });
      return;
    } catch (error) {
      if (!isConflict(error)) throw error;
      current = await cluster.client.get(kind, cached.metadata);
    }
  }
  throw new Superseded(`${describe(kind, cached.metadata)} kept changing while it was being pruned`);
}
