// Whose child an object is.
// A restore from a backup and an orphaning delete both strip a child's owner reference. So a child also names its
// resource in annotations, which survive them.
import { controllerOf, type StoredObject, type StringMap } from "../../resource/metadata.js";

/** Names the controller that applied a child, so that two controllers of one kind do not prune each other's. */
export const APPLIED_BY = "kubewright.dev/applied-by";
/** `<kind>/<name>` of the resource. It has no namespace or uid, since a restore may change both. */
export const CHILD_OF = "kubewright.dev/child-of";

/** One resource, as one controller sees it. */
export interface Family {
  readonly controller: string;
  readonly uid: string;
  readonly namespace: string | undefined;
  readonly childOf: string;
}

export function familyOf(controller: string, { kind, metadata }: StoredObject): Family {
  return { controller, uid: metadata.uid, namespace: metadata.namespace, childOf: `${kind}/${metadata.name}` };
}

export function marksOf({ controller, childOf }: Family): StringMap {
  return { [APPLIED_BY]: controller, [CHILD_OF]: childOf };
}

/** An `orphan` has no controller, and was applied for a resource of this name. The first release did not record the name. */
export function kinshipOf(object: StoredObject, family: Family): "child" | "orphan" | "none" {
  const controller = controllerOf(object);
  if (controller) return controller.uid === family.uid ? "child" : "none";
  const { annotations = {}, namespace } = object.metadata;
  const isInReach = family.namespace === undefined || family.namespace === namespace;
  const isMarked =
    annotations[APPLIED_BY] === family.controller && (annotations[CHILD_OF] ?? family.childOf) === family.childOf;
  return isInReach && isMarked ? "orphan" : "none";
}
