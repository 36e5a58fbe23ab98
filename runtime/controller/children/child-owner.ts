// Whose child an object is.
// A restore from a backup and an orphaning delete both strip a child's owner reference. So a child also names its
// resource in annotations, which survive them. Where no owner reference can reach, annotations are all that it has.
import { groupOf, type Kind } from "../../resource/kind.js";
import {
  controllerOf,
  keyOf,
  type ObjectRef,
  type OwnerReference,
  type StoredObject,
  type StringMap,
} from "../../resource/metadata.js";

/** Names the controller that applied a child, so that two controllers of one kind do not prune each other's. */
export const APPLIED_BY = "kubewright.dev/applied-by";
/** `<kind>/<name>` of the resource. It has no namespace or uid, since a restore may change both. */
export const CHILD_OF = "kubewright.dev/child-of";
/** Stands in for an owner reference. */
export const OWNER = "kubewright.dev/owner";
/** A child in an inventory names itself, so that a copy of its annotations proves nothing of another object. */
export const OWNED_AS = "kubewright.dev/owned-as";

/** One resource, as one controller sees it. */
export interface OwnerIdentity {
  readonly controller: string;
  readonly uid: string;
  readonly namespace: string | undefined;
  readonly childOf: string;
  /** What its children have as `OWNER`. */
  readonly mark: string;
}

/** What makes an object a child. */
export interface OwnerMarks {
  readonly annotations: StringMap;
  readonly reference: OwnerReference | undefined;
}

export function ownerIdentityOf(controller: string, { kind, metadata }: StoredObject): OwnerIdentity {
  const { uid, namespace, name } = metadata;
  return { controller, uid, namespace, childOf: `${kind}/${name}`, mark: `${controller} ${kind} ${keyOf(metadata)}` };
}

export function marksOf({ controller, childOf }: OwnerIdentity): StringMap {
  return { [APPLIED_BY]: controller, [CHILD_OF]: childOf };
}

/** `<group>/<kind>/<namespace>/<name>`. The version is no part of an object's identity. */
export function childKeyOf(kind: Pick<Kind, "apiVersion" | "kind">, { namespace = "", name }: ObjectRef): string {
  return `${groupOf(kind)}/${kind.kind}/${namespace}/${name}`;
}

/** Whether it was applied as a child that its resource's inventory lists. */
export function isInventoried(object: StoredObject): boolean {
  return object.metadata.annotations?.[OWNED_AS] === childKeyOf(object, object.metadata);
}

/** The owner that it names in place of an owner reference. */
export function markedOwnerOf(object: StoredObject): string | undefined {
  return isInventoried(object) ? object.metadata.annotations?.[OWNER] : undefined;
}

/** An `orphan` has no controller, and was applied for a resource of this name. The first release did not record the name. */
export function ownershipOf(object: StoredObject, ownerIdentity: OwnerIdentity): "child" | "orphan" | "none" {
  const controller = controllerOf(object);
  if (controller) return controller.uid === ownerIdentity.uid ? "child" : "none";
  const { annotations = {}, namespace } = object.metadata;
  if (annotations[OWNER] !== undefined) return markedOwnerOf(object) === ownerIdentity.mark ? "child" : "none";
  const isInReach = ownerIdentity.namespace === undefined || ownerIdentity.namespace === namespace;
  const isMarked =
    annotations[APPLIED_BY] === ownerIdentity.controller &&
    (annotations[CHILD_OF] ?? ownerIdentity.childOf) === ownerIdentity.childOf;
  return isInReach && isMarked ? "orphan" : "none";
}
