// Whose child an object is.
// A restore from a backup and an orphaning delete both strip a child's owner reference. So a child also names its
// resource in annotations, which survive them.
import { controllerOf, type StoredObject, type StringMap } from "../../resource/metadata.js";

/** Names the controller that applied a child, so that two controllers of one kind do not prune each other's. */
export const APPLIED_BY = "kubewright.dev/applied-by";
/** `<kind>/<name>` of the resource. It has no namespace or uid, since a restore may change both. */
export const CHILD_OF = "kubewright.dev/child-of";

/** One resource, as one controller sees it. */
export interface OwnerIdentity {
  readonly controller: string;
  readonly uid: string;
  readonly namespace: string | undefined;
  readonly childOf: string;
}

export function ownerIdentityOf(controller: string, { kind, metadata }: StoredObject): OwnerIdentity {
  return { controller, uid: metadata.uid, namespace: metadata.namespace, childOf: `${kind}/${metadata.name}` };
}

export function marksOf({ controller, childOf }: OwnerIdentity): StringMap {
  return { [APPLIED_BY]: controller, [CHILD_OF]: childOf };
}

/** An `orphan` has no controller, and was applied for a resource of this name. The first release did not record the name. */
export function ownershipOf(object: StoredObject, ownerIdentity: OwnerIdentity): "child" | "orphan" | "none" {
  const controller = controllerOf(object);
  if (controller) return controller.uid === ownerIdentity.uid ? "child" : "none";
  const { annotations = {}, namespace } = object.metadata;
  const isInReach = ownerIdentity.namespace === undefined || ownerIdentity.namespace === namespace;
  const isMarked =
    annotations[APPLIED_BY] === ownerIdentity.controller &&
    (annotations[CHILD_OF] ?? ownerIdentity.childOf) === ownerIdentity.childOf;
  return isInReach && isMarked ? "orphan" : "none";
}
