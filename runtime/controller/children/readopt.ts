// Gives a kept child its owner reference back, after a restore or an orphaning delete. `apply` does that by itself.
// Race: an orphaning delete may be under way, and the child would then be collected. So the resource is read after the
// child, and the patch is guarded by the child's version.
import { isConflict } from "../../core/predicates.js";
import { BUCKET_LABEL } from "../../resource/buckets.js";
import type { Kind } from "../../resource/kind.js";
import { controllerReference, describe, type ObjectRef } from "../../resource/metadata.js";
import { Superseded } from "../define/early-exits.js";
import { ownershipOf } from "./child-owner.js";
import type { Parent } from "./run-for-children.js";
import { assertResourceStays, readResource } from "./resource-unchanged.js";

export async function readopt(parent: Parent, kind: Kind, ref: ObjectRef): Promise<void> {
  const { cluster, object: resource } = parent;
  const child = await cluster.client.get(kind, ref);
  if (!child || ownershipOf(child, parent.owner) !== "orphan") return;
  assertResourceStays(parent, await readResource(parent));
  const others = child.metadata.ownerReferences?.filter(({ uid }) => uid !== resource.metadata.uid) ?? [];
  const ownerReferences = [...others, controllerReference(resource)];
  const labels =
    child.metadata.labels?.[BUCKET_LABEL] === undefined ? undefined : { [BUCKET_LABEL]: parent.bucketLabel ?? null };
  const body = { metadata: { resourceVersion: child.metadata.resourceVersion, ownerReferences, labels } };
  await cluster.client.patch(kind, ref, { type: "merge", body }).catch((error: unknown) => {
    throw isConflict(error) ? new Superseded(`${describe(kind, ref)} changed while it was being taken back`) : error;
  });
}
