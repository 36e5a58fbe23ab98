// The children that a resource's record lists, each with how it is doing.
import { isInventoried, type OwnerIdentity, ownershipOf } from "../../runtime/controller/children/child-owner.js";
import { type ClusterInventory, type ListedChild, parseChildKey } from "../../runtime/controller/records/inventory.js";
import type { Kind } from "../../runtime/resource/kind.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";
import { objectReadiness } from "../../runtime/workloads/object-readiness.js";
import type { Snapshot } from "../../tooling/simulation/snapshot.js";
import { type FindChildren, type Member, memberFor } from "./family.js";

export interface ListedSource {
  readonly snapshot: Snapshot;
  readonly find: FindChildren;
  readonly unread: (kind: Kind, error: unknown) => void;
}

/** For a child that was not read. */
export function memberByName(key: string, { version }: ListedChild, trouble: string | undefined): Member {
  const { group, kind, ...metadata } = parseChildKey(key);
  const object = { apiVersion: group ? `${group}/${version}` : version, kind, metadata } as StoredObject;
  return { object, trouble, hasReadiness: trouble !== undefined, children: [] };
}

async function listedMember(
  { snapshot, find, unread }: ListedSource,
  owner: OwnerIdentity,
  key: string,
  listed: ListedChild,
): Promise<Member> {
  const { group, kind: kindName, ...ref } = parseChildKey(key);
  const byName = (trouble: string | undefined): Member => memberByName(key, listed, trouble);
  const { apiVersion } = byName(undefined).object;
  let kind: Kind | undefined;
  try {
    kind =
      (await snapshot.kinds.findKind(apiVersion, kindName)) ?? (await snapshot.kinds.findAnyVersion(group, kindName));
  } catch (error) {
    unread({ apiVersion, plural: kindName } as Kind, error);
    return byName(undefined);
  }
  if (!kind) return byName("the cluster does not serve its kind");
  const listing = await snapshot.load(kind, ref.namespace);
  if (listing.is === "failed") {
    unread(kind, listing.error);
    return byName(undefined);
  }
  const object = snapshot.at(kind, ref);
  if (!object) return byName("it does not exist");
  if (!isInventoried(object) || ownershipOf(object, owner) !== "child") return byName("it is not this resource's");
  const member = await memberFor(object, find);
  const { state, message } = objectReadiness(object, kind);
  return state === "complete" || member.trouble ? member : { ...member, trouble: message, hasReadiness: true };
}

export function listedFamily(
  source: ListedSource,
  owner: OwnerIdentity,
  inventory: ClusterInventory | undefined,
): Promise<Member[]> {
  const children = Object.entries(inventory?.children ?? {});
  return Promise.all(children.map(([key, listed]) => listedMember(source, owner, key, listed)));
}
