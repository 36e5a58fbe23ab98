// Promise: a StatefulSet's pods and revisions, and the claims that go with it, are never without an owner.
// An orphaning delete takes the old StatefulSet off them, so the resource is made an owner first. If it is deleted
// before the successor has adopted them, the garbage collector treats them as its children.
import { unlessNotFound } from "../../../client/client.js";
import type { Kind } from "../../../resource/kind.js";
import { ControllerRevision, PersistentVolumeClaim, Pod } from "../../../resource/kinds.generated.js";
import { controllerOf, type StoredObject } from "../../../resource/metadata.js";
import type { Parent } from "../run-for-children.js";
import { explainRights, listFor, podsOf, type StoredSet } from "./stateful-set.js";

/** Names the StatefulSet for whose sake the resource is an owner of this object. */
export const OWNED_FOR = "kubewright.dev/owned-for";

const DEPENDENT_KINDS: readonly Kind[] = [Pod, ControllerRevision, PersistentVolumeClaim];
const PATCHES_AT_ONCE = 8;

function hasOwner({ metadata }: StoredObject, uid: string | undefined): boolean {
  return metadata.ownerReferences?.some((owner) => owner.uid === uid) ?? false;
}

async function patchEach(
  { cluster }: Parent,
  kind: Kind,
  objects: readonly StoredObject[],
  ownerReference: object,
  ownedFor: string | null,
): Promise<void> {
  const patch = ({ metadata: ref }: StoredObject): Promise<unknown> => {
    const metadata = { uid: ref.uid, ownerReferences: [ownerReference], annotations: { [OWNED_FOR]: ownedFor } };
    return cluster.client.patch(kind, ref, { type: "strategic", body: { metadata } }).catch(unlessNotFound);
  };
  for (let start = 0; start < objects.length; start += PATCHES_AT_ONCE) {
    await Promise.all(objects.slice(start, start + PATCHES_AT_ONCE).map(patch)).catch(explainRights);
  }
}

/** Safe to repeat. A pod that the old StatefulSet made at the last moment is found by the next call. */
export async function ownDependents(parent: Parent, successor: StoredSet, oldUid: string | undefined): Promise<void> {
  const { cluster, object: resource } = parent;
  const { name, uid } = resource.metadata;
  const owner = { apiVersion: resource.apiVersion, kind: resource.kind, name, uid };
  const deletesClaims = successor.spec.persistentVolumeClaimRetentionPolicy?.whenDeleted === "Delete";
  // Claims go first, as the right to change them is the likeliest to be missing.
  for (const kind of DEPENDENT_KINDS.toReversed()) {
    if (kind === PersistentVolumeClaim && !deletesClaims) continue;
    const dependents =
      kind === Pod
        ? await podsOf(cluster.client, successor)
        : (await listFor(cluster.client, kind, successor)).filter((it) => hasOwner(it, oldUid));
    const unowned = dependents.filter((it) => !hasOwner(it, uid));
    await patchEach(parent, kind, unowned, owner, successor.metadata.name);
  }
}

/** Takes the resource off them again. False, with nothing changed, while a pod has yet to be adopted. */
export async function disownDependents(parent: Parent, set: StoredSet): Promise<boolean> {
  const { cluster, object: resource } = parent;
  const removal = { $patch: "delete", uid: resource.metadata.uid };
  const isMarked = ({ metadata }: StoredObject): boolean =>
    metadata.annotations?.[OWNED_FOR] === set.metadata.name && !metadata.deletionTimestamp;
  for (const kind of DEPENDENT_KINDS) {
    const marked = (await listFor(cluster.client, kind, set)).filter(isMarked);
    if (kind === Pod && !marked.every(controllerOf)) return false;
    await patchEach(parent, kind, marked, removal, null);
  }
  return true;
}
