// The type of `ctx`. A kind that was not declared does not compile, and the error names the fix.
import type { Client } from "../../client/client.js";
import type { DeleteOptions } from "../../client/options.js";
import type { Logger } from "../../core/logger.js";
import type { Draft, Init, Kind, Stored } from "../../resource/kind.js";
import type { ObjectRef } from "../../resource/metadata.js";
import type { Selector } from "../../resource/selector.js";
import type { ConfigSource } from "../../workloads/reload/config-hash.js";
import type { ReloadOptions } from "../../workloads/reload/reload.js";
import type { RolloutWorkload } from "../../workloads/rollout-status.js";
import type { UpdateWorkloadOptions } from "../../workloads/update.js";
import type { ConditionEditor, ConditionOf, StatusEditor, StatusOf } from "../../reconcile/status-edits.js";

/** The fix stands in the type, so that it stands in the compiler's error. */
type Declared<C, List, Fix extends string> = C & NoInfer<List | Fix>;
type Readable<C, List> = Declared<C, List, "declare this kind in reads">;
type Owned<C, List> = Declared<C, List, "declare this kind in owns">;
type Writable<C, List> = Declared<C, List, "declare this kind in writes">;
type Workload<C, List> = Declared<C, List, "declare this kind in workloads">;

/** A cluster-scoped owner has no namespace to lend. */
type IfNamespaceNeeded<K extends Kind, C extends Kind, Yes, No> = [K["scope"], C["scope"]] extends [
  "Cluster",
  "Namespaced",
]
  ? Yes
  : No;
type RefTo<K extends Kind, C extends Kind> = NoInfer<
  IfNamespaceNeeded<K, C, { readonly name: string; readonly namespace: string }, string | ObjectRef>
>;
type Body<K extends Kind, C extends Kind> = NoInfer<
  IfNamespaceNeeded<K, C, Init<C> & { readonly metadata: { readonly namespace: string } }, Init<C>>
>;
type Change<C extends Kind> = (draft: Draft<Stored<C>>) => boolean | void;

type Filtered<C extends Kind> = [C["apiVersion"], C["kind"]] extends ["v1", "Secret"]
  ? Pick<Stored<C>, "apiVersion" | "kind" | "metadata">
  : Stored<C>;

/** Options of `ctx.list`. */
export interface ContextListOptions<C extends Kind> {
  /** Default: the resource's own, or all watched namespaces if it is cluster-scoped. */
  readonly namespace?: string | undefined;
  readonly allNamespaces?: boolean | undefined;
  readonly labelSelector?: Selector | undefined;
  /** Narrows the list, and what wakes this resource. It must be pure. For Secrets it gets only metadata. */
  readonly filter?: ((object: Filtered<C>) => boolean) | undefined;
}

/** Options of `ctx.apply`. */
export interface ChildOptions {
  /** Takes over an existing object of this name that no controller owns. */
  readonly adopt?: boolean | undefined;
  /** Restarts the workload's pods whenever the data of one of these changes. */
  readonly restartOn?: readonly (ConfigSource | undefined)[] | undefined;
  /** For a Job: deletes it and creates it again when an immutable field has changed. */
  readonly recreate?: boolean | undefined;
}

type StatusFor<K extends Kind> = [StatusOf<K>] extends [never]
  ? "this kind has no status"
  : [ConditionOf<K>] extends [never]
    ? StatusEditor<StatusOf<K>>
    : ConditionEditor<StatusOf<K>, ConditionOf<K>>;

/** The `ctx` of `finalize`. */
export interface FinalizeContextOf<K extends Kind, in Owns, in Reads, in Writes, in Workloads, out Deps> {
  /** Carries types only. It keeps a `ctx` from being annotated with more than was declared. */
  readonly "~declared"?: (owns: Owns, reads: Reads, writes: Writes, workloads: Workloads) => void;
  /** What `setup` returned. */
  readonly deps: Deps;
  /** Edits gather into one write at the end of the run, even after a throw. */
  readonly status: StatusFor<K>;
  /** Carries the object and an id of this run. */
  readonly log: Logger;
  /** Aborted on timeout, shutdown or lost leadership. */
  readonly signal: AbortSignal;
  /** The uncached, unchecked way out. Declare what it needs in `rbac`. */
  readonly client: Client;

  /** The object, or undefined. This resource runs again when it changes, appears or goes. */
  get<C extends Kind>(
    kind: Readable<C, Owns | Reads | Writes | Workloads>,
    ref: RefTo<K, C>,
  ): Promise<Stored<C> | undefined>;
  /** The matching objects, sorted by namespace and name. This resource runs again when they change. */
  list<C extends Kind>(
    kind: Readable<C, Owns | Reads | Writes | Workloads>,
    options?: NoInfer<ContextListOptions<C>>,
  ): Promise<Stored<C>[]>;
  /** Creates an object that is not a child. */
  create<C extends Kind>(kind: Writable<C, Writes>, object: Body<K, C>): Promise<Stored<C>>;
  /** Edits an object that is not a child, starting again on a conflict. Undefined if it does not exist. */
  update<C extends Kind>(
    kind: Writable<C, Writes>,
    ref: RefTo<K, C>,
    change: NoInfer<Change<C>>,
  ): Promise<Stored<C> | undefined>;
  /** Deletes an object that is not a child. False if it did not exist. */
  delete<C extends Kind>(kind: Writable<C, Writes>, ref: RefTo<K, C>, options?: DeleteOptions): Promise<boolean>;
  /** `updateWorkload` of `kubewright/workloads`. */
  updateWorkload<C extends Kind>(
    kind: Workload<C, Workloads>,
    ref: RefTo<K, C>,
    change: NoInfer<Change<C>>,
    options?: Omit<UpdateWorkloadOptions, "workload">,
  ): Promise<boolean>;
  /** `reloadWorkload` of `kubewright/workloads`. */
  reloadWorkload<C extends Kind>(
    kind: Workload<C, Workloads>,
    ref: RefTo<K, C>,
    options: Omit<ReloadOptions, "workload">,
  ): Promise<boolean>;
  /** Records a Kubernetes Event on this resource. It never blocks or fails. `reason` is one UpperCamelCase word. */
  event(type: "Normal" | "Warning", reason: string, message: string): void;
}

/** The `ctx` of `reconcile`. */
export interface ContextOf<
  K extends Kind,
  in Owns,
  in Reads,
  in Writes,
  in Workloads,
  out Deps,
> extends FinalizeContextOf<K, Owns, Reads, Writes, Workloads, Deps> {
  /** Like `get`, but a missing object ends the run as not ready, until it appears. */
  require<C extends Kind>(kind: Readable<C, Owns | Reads | Writes | Workloads>, ref: RefTo<K, C>): Promise<Stored<C>>;
  /** Makes a child match `object`, with no request if it already does. Its name and namespace default to the owner's. */
  apply<C extends Kind>(kind: Owned<C, Owns>, object: Body<K, C>, options?: ChildOptions): Promise<Stored<C>>;
  /** Spares a child from `prune` without applying it. */
  keep<C extends Kind>(kind: Owned<C, Owns>, ref: RefTo<K, C>): void;
  /** Deletes the children that this run has neither applied nor kept. PersistentVolumeClaims go only on request. */
  prune(options?: { readonly persistentVolumeClaims?: boolean | undefined }): Promise<void>;
  /** Keeps `readyCondition` False until these have rolled out. */
  readyWhen(...workloads: readonly RolloutWorkload[]): void;
  /** Makes `readyCondition` False for this run, without failing it. */
  notReady(reason: string, message: string): void;
}

/** What a helper needs of its `ctx`: a union of kinds for each list, and the type of `deps`. */
export interface Needs {
  readonly owns?: Kind;
  readonly reads?: Kind;
  readonly writes?: Kind;
  readonly workloads?: Kind;
  readonly deps?: unknown;
}

type Need<N, Key extends keyof Needs, Absent = never> = Key extends keyof N ? N[Key] : Absent;

/** The type of `ctx` for a helper function: `Context<typeof WebApp, { owns: typeof Service }>`. */
export type Context<K extends Kind, N extends Needs = object> = ContextOf<
  K,
  Need<N, "owns">,
  Need<N, "reads">,
  Need<N, "writes">,
  Need<N, "workloads">,
  Need<N, "deps", unknown>
>;

/** `Context`, for a helper that `finalize` calls too. */
export type FinalizeContext<K extends Kind, N extends Needs = object> = FinalizeContextOf<
  K,
  Need<N, "owns">,
  Need<N, "reads">,
  Need<N, "writes">,
  Need<N, "workloads">,
  Need<N, "deps", unknown>
>;
