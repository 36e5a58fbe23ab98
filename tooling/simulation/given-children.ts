// Makes the objects that a test gives as children into what an earlier run would have left.
import {
  childKeyOf,
  isInventoried,
  marksOf,
  OWNED_AS,
  OWNER,
  type OwnerIdentity,
  ownerIdentityOf,
  ownershipOf,
} from "../../runtime/controller/children/child-owner.js";
import type { Definition } from "../../runtime/controller/define/definition.js";
import { type ClusterInventory, type ListedChild } from "../../runtime/controller/records/inventory.js";
import { type Kind, kindId } from "../../runtime/resource/kind.js";
import { controllerReference, type StoredObject } from "../../runtime/resource/metadata.js";

function isDeclared({ owns }: Pick<Definition, "owns">, kind: Pick<Kind, "apiVersion" | "kind">): boolean {
  return owns.some((it) => kindId(it) === kindId(kind));
}

/** One that only an inventory can hold gets the marks of that, and any other gets an owner reference. */
export function asChildOf(definition: Definition, resource: StoredObject, child: StoredObject): StoredObject {
  const owner = ownerIdentityOf(definition.name, resource);
  const { metadata } = child;
  const isInReach = owner.namespace === undefined || owner.namespace === metadata.namespace;
  const isListed = isDeclared(definition, child)
    ? !isInReach && (metadata.namespace === undefined || definition.anyNamespace.has(kindId(child)))
    : definition.dynamicKinds !== undefined;
  if (!isListed) return { ...child, metadata: { ...metadata, ownerReferences: [controllerReference(resource)] } };
  return markedFor(owner, child);
}

/** With the marks of a listed child, in the place of an owner reference. */
export function markedFor(owner: OwnerIdentity, child: StoredObject): StoredObject {
  const { metadata } = child;
  const marks = { ...marksOf(owner), [OWNED_AS]: childKeyOf(child, metadata), [OWNER]: owner.mark };
  const { ownerReferences: _references, ...rest } = metadata;
  return { ...child, metadata: { ...rest, annotations: { ...metadata.annotations, ...marks } } };
}

/** It lists those of `objects` that are marked as the owner's. Undefined if there are none. */
export function inventoryOf(
  declared: Pick<Definition, "owns">,
  owner: OwnerIdentity,
  objects: readonly StoredObject[],
): ClusterInventory | undefined {
  const listed = objects.filter((it) => isInventoried(it) && ownershipOf(it, owner) === "child");
  const entryOf = (child: StoredObject): [string, ListedChild] => [
    childKeyOf(child, child.metadata),
    { version: child.apiVersion.split("/").at(-1) ?? "", declared: isDeclared(declared, child) || undefined },
  ];
  return listed.length > 0 ? { children: Object.fromEntries(listed.map(entryOf)) } : undefined;
}
