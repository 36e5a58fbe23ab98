// Where a resource's marker lies, and its release. `../inventory/orphan-marker.ts` says what it is for.
// This part stays in an operator that has stopped listing children, since its resources may still have markers.
import { type Client, unlessNotFound } from "../../client/client.js";
import { digest } from "../../core/json.js";
import { groupOf, type Kind } from "../../resource/kind.js";
import { ControllerRevision } from "../../resource/kinds.generated.js";
import type { ObjectRef } from "../../resource/metadata.js";
import { type Definition, hasInventory } from "../define/definition.js";

export const MARKER_PREFIX = "kubewright-marker-";
/** The name of a marker's finalizer, and of the label by which an uninstall finds it. */
export const MARKER = "kubewright.dev/marker";
/** With a controller's name, it is the finalizer that comes with an inventory. */
export const CHILDREN_PREFIX = "children.kubewright.dev/";

const RELEASE = { metadata: { "$deleteFromPrimitiveList/finalizers": [MARKER] } };

export interface MarkerOwner {
  readonly name: string;
  readonly kind: Pick<Kind, "apiVersion" | "kind">;
}

/** That of a cluster-scoped resource lies in `recordsNamespace`. */
export function markerRef(owner: MarkerOwner, resource: ObjectRef, recordsNamespace: string): ObjectRef {
  const { name, namespace = recordsNamespace } = resource;
  return { name: `${MARKER_PREFIX}${digest([owner.name, owner.kind.kind, name], 24)}`, namespace };
}

/** The value of the label. */
export function markerLabel({ name, kind }: MarkerOwner): string {
  return digest([name, groupOf(kind), kind.kind], 16);
}

/** The controllers whose inventory this one has given up, by `retiredFinalizers`. */
export function retiredInventories(definition: Definition): string[] {
  return definition.retiredFinalizers
    .flatMap((it) => (it.startsWith(CHILDREN_PREFIX) ? it.slice(CHILDREN_PREFIX.length) : []))
    .filter((name) => name !== definition.name || !hasInventory(definition));
}

/** The garbage collector can then delete it with its resource. */
export async function releaseMarker(client: Client, ref: ObjectRef): Promise<void> {
  await client.patch(ControllerRevision, ref, { type: "strategic", body: RELEASE }).catch(unlessNotFound);
}

export function releaseCommand({ name, namespace }: ObjectRef): string {
  return `kubectl patch controllerrevision -n ${namespace} ${name} --type=merge -p '{"metadata":{"finalizers":null}}'`;
}
