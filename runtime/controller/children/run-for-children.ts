// What applying and pruning need of the run that they are part of.
import type { Cluster } from "../../cache/cluster.js";
import type { Client } from "../../client/client.js";
import type { Kind, ObjectId } from "../../resource/kind.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import type { Definition } from "../define/definition.js";
import type { ResourceRecord } from "../records/resource-record.js";
import type { AppliedChildren } from "./applied-children.js";
import type { OwnerIdentity } from "./child-owner.js";
import type { PostponedSteps } from "./postponed-steps.js";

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
  readonly owner: OwnerIdentity;
  /** Where the children are. Its requests end with the run. */
  readonly cluster: Cluster;
  /** Reads the resource, with the operator's own rights. */
  readonly resourceClient: Client;
  readonly applied: Pick<AppliedChildren, "has" | "compare" | "remember">;
  /** Set under `scaleOut`, for the children that have the resource as their controller. */
  readonly bucketLabel?: string | undefined;
  readonly record: ResourceRecord;
  readonly postponedSteps: PostponedSteps;
  /** Makes the resource run again once the child differs from `current`. */
  dependOn(kind: Kind, ref: ObjectRef, current: StoredObject | undefined): void;
  wroteChild(child: Child, write: ChildWrite): void;
  /** Records a Warning Event on the resource. */
  warn(reason: string, message: string): void;
  notReady(reason: string, message: string): void;
  /** For a change that no watch reports. */
  runAgainAfter(delayMs: number): void;
}

/** The child as the server has it now, with its `managedFields`. */
export async function readChild({ cluster }: Parent, { kind, ref }: Child): Promise<StoredObject | undefined> {
  const live = await cluster.client.get(kind, ref);
  if (live) cluster.cache(kind).noteLive(live);
  return live;
}
