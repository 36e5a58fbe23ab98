// What applying and pruning need of the run that they are part of.
import type { Cluster } from "../../cache/cluster.js";
import { jsonEqual } from "../../core/json.js";
import type { Kind, ObjectId } from "../../resource/kind.js";
import { contentOf, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import type { Definition } from "../define/definition.js";
import { Superseded } from "../define/interruptions.js";
import type { AppliedChildren } from "./applied-children.js";

/** How often a guarded write is tried, on ever newer versions of its object. */
export const MAX_ATTEMPTS = 6;

export interface Child {
  readonly kind: Kind;
  readonly ref: ObjectRef;
  readonly id: ObjectId;
}

/** One apply that the server accepted. Both objects are in the form that the child's cache holds. */
export interface ChildWrite {
  readonly before: StoredObject | undefined;
  readonly after: StoredObject;
  /** Whether an earlier run had made this child, and it had gone since. */
  readonly wasDeleted: boolean;
}

export interface Parent {
  readonly definition: Definition;
  /** The resource whose children these are. */
  readonly object: StoredObject;
  /** The same, after whatever this run has written to it. */
  readonly objectAsWritten: StoredObject;
  /** Its requests end with the run. */
  readonly cluster: Cluster;
  readonly applied: AppliedChildren;
  /** Checks that the kind is declared, and fills in the resource's own namespace. */
  locate(list: "owns", kind: Kind, ref: string | ObjectRef): ObjectRef;
  /** Makes the resource run again once the child differs from `current`. */
  dependOn(kind: Kind, ref: ObjectRef, current: StoredObject | undefined): void;
  wroteChild(child: Child, write: ChildWrite): void;
  /** Records an Event on the resource. */
  tell(reason: string, message: string): void;
  notReady(reason: string, message: string): void;
}

/** A write for a resource that is going could undo an orphaning delete. `latest` is its newest known state. */
export function assertResourceStays({ object }: Parent, latest: StoredObject | undefined): void {
  if (latest?.metadata.uid === object.metadata.uid && !latest.metadata.deletionTimestamp) return;
  throw new Superseded("the resource is being deleted");
}

/** Someone else's change to a child may follow from a newer state of the resource, which this run must not undo. */
export function assertResourceUnchanged(parent: Parent, latest: StoredObject | undefined): void {
  assertResourceStays(parent, latest);
  const known = parent.objectAsWritten;
  if (latest === known || jsonEqual(intentOf(known), latest && intentOf(latest))) return;
  throw new Superseded("the resource has changed");
}

/** The resource as the server has it now. The next run starts from that. */
export async function readResource({ cluster, definition, object }: Parent): Promise<StoredObject | undefined> {
  const live = await cluster.client.get(definition.kind, object.metadata);
  if (live) cluster.resources.noteLive(live);
  return live;
}

function intentOf(resource: StoredObject): object {
  const { labels, annotations } = resource.metadata;
  return { ...contentOf(resource), labels, annotations };
}
