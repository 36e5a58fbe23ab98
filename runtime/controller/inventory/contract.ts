// How a controller and its runs reach the code for children that an inventory lists. That code is loaded only for a
// controller that has an inventory, and is in no other's image.
import type { Cache } from "../../cache/cluster.js";
import type { Client, Write } from "../../client/client.js";
import type { DeleteOptions } from "../../client/options.js";
import type { Logger } from "../../core/logger.js";
import type { Kind, ObjectInit } from "../../resource/kind.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import type { DeclaringParent } from "../children/children.js";
import type { ChildOptions } from "../define/context-types.js";
import type { ApplyAllOptions, PruneOptions, Rights } from "../define/dynamic-kinds.js";
import type { ClusterOptions } from "../define/remote.js";
import type { Subject } from "../records/format.js";
import type { Dependencies } from "../tracking/dependencies.js";
import type { WatchedKind } from "../tracking/watched-kind.js";

/** One kind's objects, in the namespace that was asked for or in more. */
export interface Watch {
  readonly cache: Cache;
  readonly watched: WatchedKind;
}

/** One cluster, as one run reaches it. */
export interface Target {
  /** It is fenced, its writes show in the run's line, and its requests end with the run. */
  readonly client: Client;
  /** Undefined if the server does not serve it. */
  findKind(apiVersion: string, kind: string): Promise<Kind | undefined>;
  /** The same in whatever version is served. */
  findAnyVersion(group: string, kind: string): Promise<Kind | undefined>;
  /** Makes the resource run again once the kind is served. */
  awaitKind(apiVersion: string, kind: string): void;
  /** It stays open for as long as the resource depends on this run. If it cannot be read yet, the run ends. */
  watch(kind: Kind, namespace: string | undefined): Promise<Watch>;
}

/** What the code for inventories may use of a run. */
export interface InventoryRun extends DeclaringParent {
  readonly dependencies: Dependencies;
  readonly log: Logger;
  readonly scope: {
    readonly signal: AbortSignal;
    assertLive(): void;
    writing<T>(write: () => Promise<T>): Promise<T>;
    onCancel(cancel: (reason: Error) => void): () => void;
  };
  /** Undefined unless the kind is in `owns`. */
  ownedWatch(kind: Kind): Watch | undefined;
  noteNamespace(namespace: string | undefined): void;
  /** Shows a write to a second cluster in the run's line. */
  wroteTo(cluster: string, write: Write): void;
  /** Fills in the resource's own namespace. */
  resolve(kind: Kind, ref: string | ObjectRef): ObjectRef;
}

/** One run's work on the children that its resource's inventory lists. */
export interface RunInventory {
  /** Whether a child of a declared kind belongs in it, as no owner reference can reach that. */
  takes(kind: Kind, ref: ObjectRef): boolean;
  /** Hears of every declared child that the run asks for, so that none is pruned or applied twice. */
  want(kind: Kind, ref: ObjectRef, how: "applied" | "kept"): void;
  apply(kind: Kind, ref: ObjectRef, given: ObjectInit, options: ChildOptions): Promise<StoredObject>;
  applyAll(objects: unknown, options: Rights & ApplyAllOptions): Promise<StoredObject[]>;
  cluster(options: ClusterOptions): Promise<unknown>;
  /** The children of a declared kind that it lists. */
  refsOf(kind: Kind): ObjectRef[];
  delete(kind: Kind, ref: ObjectRef, options: DeleteOptions): Promise<boolean>;
  /** The kind of an object that this run has applied. */
  kindOf(object: ObjectInit): Kind | undefined;
  /** Calls `pruneOthers` too, unless it is unknown what the run wants. */
  prune(options: PruneOptions, pruneOthers: () => Promise<void>): Promise<void>;
  /** After `finalize` has finished. It throws, or notes that the resource is not ready, until all have gone. */
  deleteAll(): Promise<void>;
}

/** One controller's. */
export interface Inventories {
  of(run: InventoryRun): RunInventory;
  /** Lets go of what lies beside a resource that has gone. Runs that store nothing have no need of it. */
  resourceGone?(resource: Subject): Promise<void>;
  /** What postponed runs are waiting for. For tests. */
  pending(): string[];
}
