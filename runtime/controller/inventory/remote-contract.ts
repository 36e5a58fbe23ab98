// How an inventory and the code for second clusters reach each other. Only a controller with `remote` loads that code.
import type { WatchView } from "../../cache/namespace-cache.js";
import type { Client } from "../../client/client.js";
import type { Kind } from "../../resource/kind.js";
import type { StoredObject } from "../../resource/metadata.js";
import type { ApplyAllOptions, DynamicKinds } from "../define/dynamic-kinds.js";
import type { ClusterOptions } from "../define/remote.js";
import type { ClusterChildren } from "./cluster-children.js";
import type { InventoryRun, Target } from "./contract.js";

/** What the code for second clusters may use of a run's inventory. */
export interface InventoryAccess {
  readonly run: InventoryRun;
  readonly home: Target;
  /** Resolves once the resource has its marker. */
  readonly mark: () => Promise<void> | undefined;
  /** If `work` fails, the resource is not ready and nothing is pruned. */
  tracked<T>(work: () => Promise<T>): Promise<T>;
  noteKind(kind: Kind): void;
  applyAllIn(
    children: ClusterChildren,
    objects: unknown,
    bounds: DynamicKinds,
    account: string | undefined,
    options: ApplyAllOptions,
  ): Promise<StoredObject[]>;
}

/** One run's second clusters. An `id` is a cluster's key in the inventory. */
export interface RunRemote {
  cluster(options: ClusterOptions): Promise<unknown>;
  /** Undefined unless the run has asked for that cluster. */
  used(id: string): ClusterChildren | undefined;
  /** For deleting the children in a cluster that the run has not asked for. */
  reach(id: string): Promise<ClusterChildren>;
  /** Takes the cluster out of the record, and deletes the copy of its kubeconfig. */
  drop(id: string): Promise<void>;
}

/** One connection. Undefined while it is not up. For tests. */
export type ConnectionView = { readonly client: Client; readonly watches: readonly WatchView[] } | undefined;

/** One controller's. */
export interface Remotes {
  of(inventory: InventoryAccess): RunRemote;
  /** What postponed runs are waiting for. For tests. */
  pending(): string[];
  inspect(): ConnectionView[];
}
