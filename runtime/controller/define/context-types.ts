// The type of `ctx`. A kind that was not declared does not compile, and the error names the fix.
import type { Client } from "../../client/client.js";
import type { ExecOptions, ExecResult } from "../../client/pods/exec.js";
import type { DeleteOptions } from "../../client/options.js";
import type { EvictOptions, LogOptions } from "../../client/pods/logs-and-eviction.js";
import type { MaybePromise } from "../../core/async.js";
import type { Logger } from "../../core/logger.js";
import type { Draft, Init, Input, Kind, Stored } from "../../resource/kind.js";
import type { Secret } from "../../resource/kinds.generated.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import type { Selector } from "../../resource/selector.js";
import type { ConfigSource } from "../../workloads/reload/config-hash.js";
import type { ReloadOptions } from "../../workloads/reload/reload.js";
import type { RolloutWorkload } from "../../workloads/rollout-status.js";
import type { UpdateWorkloadOptions } from "../../workloads/update.js";
import type { ConditionEditor, ConditionOf, StatusEditor, StatusOf } from "../../reconcile/status-edits.js";
import type { KindIn, KindsWith, PodVerb, WriteEntry, WriteVerb } from "./declared-kinds.js";
import type { ApplyAllOptions, PruneOptions, Rights } from "./dynamic-kinds.js";
import type { EnsureOptions, External, StateOf, WantOf } from "./external.js";
import type { CheckedPaths, FieldPath } from "./field-paths.js";
import type { ClusterOptions } from "./remote.js";

/** The fix stands in the type, so that it stands in the compiler's error. */
type Declared<C, List, Fix extends string> = C & NoInfer<List | Fix>;
type Readable<C, List> = Declared<C, List, "declare this kind in reads">;
type Owned<C, List> = Declared<C, List, "declare this kind in owns">;
type RemoteReadable<C, List> = Declared<C, List, "declare this kind in remote.reads">;
type RemoteOwned<C, List> = Declared<C, List, "declare this kind in remote.owns">;
type Writable<C, List, Verb extends string> = Declared<C, List, `declare this kind in writes, with the verb ${Verb}`>;
type Workload<C, List> = Declared<C, List, "declare this kind in workloads">;

type IfAllowed<Pods, Verb extends PodVerb> = Verb extends Pods
  ? unknown
  : { readonly [Fix in `add ${Verb} to the controller's pods`]: never };

/** What `writes`, `pods`, `externals`, `dynamicKinds` and `remote` allow: the kinds for each verb, and what each of the pods' methods asks of its pod. */
export interface Granted {
  readonly create: unknown;
  readonly update: unknown;
  readonly delete: unknown;
  readonly exec: unknown;
  readonly logs: unknown;
  readonly evict: unknown;
  readonly ensure: unknown;
  readonly applyAll: unknown;
  readonly cluster: unknown;
  readonly remoteOwns: unknown;
  readonly remoteReads: unknown;
  readonly remoteApplyAll: unknown;
}

type IfDeclared<Option, Fix extends string> = [Option] extends [never] ? { readonly [Key in Fix]: never } : unknown;

type EntriesOf<List> = List extends readonly (infer Entry)[] ? Entry : List;
type KindsAt<Lists, Name> = Lists extends object ? KindIn<EntriesOf<Lists[Name & keyof Lists]>> : never;

export type Grants<Writes, Pods, Externals = never, Dynamic = never, Remote = never> = {
  readonly ensure: Externals;
  readonly applyAll: IfDeclared<Dynamic, "add dynamicKinds to the controller">;
  readonly cluster: IfDeclared<Remote, "add remote to the controller">;
  readonly remoteOwns: KindsAt<Remote, "owns">;
  readonly remoteReads: KindsAt<Remote, "owns" | "reads">;
  readonly remoteApplyAll: IfDeclared<
    Extract<Remote, { readonly dynamicKinds: object | true }>,
    "add dynamicKinds to remote"
  >;
} & {
  readonly [Verb in WriteVerb]: KindsWith<Writes, Verb>;
} & {
  readonly [Verb in PodVerb]: IfAllowed<Pods, Verb>;
};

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
  IfNamespaceNeeded<K, C, Input<C> & { readonly metadata: { readonly namespace: string } }, Input<C>>
>;
type PodRef<K extends Kind> = RefTo<K, Kind & { readonly scope: "Namespaced" }>;
type Change<C extends Kind> = (draft: Draft<Stored<C>>) => boolean | void;

type Filtered<C extends Kind> = [C["apiVersion"], C["kind"]] extends ["v1", "Secret"]
  ? Pick<Stored<C>, "apiVersion" | "kind" | "metadata">
  : Stored<C>;

/** Options of `ctx.list`. */
export interface ContextListOptions<C extends Kind> {
  /** Default: the resource's own, or all watched namespaces if it is cluster-scoped. */
  readonly namespace?: string | undefined;
  readonly allNamespaces?: boolean | undefined;
  /** Leave it out to select everything. `undefined` is an error. */
  readonly labelSelector?: Selector;
  /** Narrows the list, and what wakes this resource. It must be pure. Secrets are best judged by metadata: to look further fetches each. */
  readonly filter?: ((object: Filtered<C>) => boolean) | undefined;
}

/** Options of `ctx.require`. */
export interface RequireOptions {
  /** True for the condition `Ready`, or for a workload's rollout. Text names another condition. */
  readonly ready?: boolean | string | undefined;
}

/** Options of `ctx.apply`, for any kind. */
export interface ChildOptions {
  /** Takes over an existing object of this name that no controller owns. */
  readonly adopt?: boolean | undefined;
  readonly restartOn?: readonly (ConfigSource | undefined)[] | undefined;
  readonly recreate?: boolean | "orphan" | undefined;
  readonly once?: readonly FieldPath[] | undefined;
}

type SpecKeys<C extends Kind> =
  Init<C> extends { readonly spec?: infer Spec } ? (unknown extends Spec ? string : keyof NonNullable<Spec>) : never;

type RecreateFor<C extends Kind> = [C["apiVersion"], C["kind"]] extends ["batch/v1", "Job"]
  ? boolean
  : [C["apiVersion"], C["kind"]] extends ["apps/v1", "StatefulSet"]
    ? "orphan" | false
    : "recreate is only for a Job or a StatefulSet" | false;

/** Options of `ctx.apply`. One that is not for this kind has its fix as its type. */
interface ChildOptionsFor<C extends Kind, Paths extends readonly FieldPath[]> extends Pick<ChildOptions, "adopt"> {
  /** Restarts the workload's pods whenever the data of one of these changes. */
  readonly restartOn?: [SpecKeys<C> & ("template" | "jobTemplate")] extends [never]
    ? "restartOn is only for a kind with a pod template" | undefined
    : ChildOptions["restartOn"];
  /**
   * Deletes the child and creates it again when an immutable field has changed: `true` for a Job, and `"orphan"` for a
   * StatefulSet, whose pods run on.
   */
  readonly recreate?: RecreateFor<C> | undefined;
  /** Fields that are sent when the child is made, and afterwards keep the value that they have, such as `"spec.replicas"`. */
  readonly once?: CheckedPaths<Init<C>, Paths> | undefined;
}

type StatusFor<K extends Kind> = [StatusOf<K>] extends [never]
  ? "this kind has no status"
  : [ConditionOf<K>] extends [never]
    ? StatusEditor<StatusOf<K>>
    : ConditionEditor<StatusOf<K>, ConditionOf<K>>;

/** The `ctx` of `finalize`. */
export interface FinalizeContextOf<K extends Kind, in Owns, in Reads, in Can extends Granted, in Workloads, out Deps> {
  /** Carries types only. It keeps a `ctx` from being annotated with more than was declared. */
  readonly "~declared"?: (owns: Owns, reads: Reads, can: Can, workloads: Workloads) => void;
  /** What `setup` returned. */
  readonly deps: Deps;
  /** Edits gather into one write at the end of the run, even after a throw. */
  readonly status: StatusFor<K>;
  /** Carries the object and an id of this run. */
  readonly log: Logger;
  /** Aborted on timeout, shutdown or lost leadership. */
  readonly signal: AbortSignal;
  /** True in `preview` and `explain`, where every write to the cluster is a dry run. Skip other side effects then. */
  readonly dryRun: boolean;
  /** The uncached, unchecked way out. Declare what it needs in `rbac`. */
  readonly client: Client;

  /** The object, or undefined. This resource runs again when it changes, appears or goes. */
  get<C extends Kind>(kind: Readable<C, Owns | Reads | Workloads>, ref: RefTo<K, C>): Promise<Stored<C> | undefined>;
  /** The matching objects, sorted by namespace and name. This resource runs again when they change. */
  list<C extends Kind>(
    kind: Readable<C, Owns | Reads | Workloads>,
    options?: NoInfer<ContextListOptions<C>>,
  ): Promise<Stored<C>[]>;
  /** This resource's children of that kind, sorted by namespace and name. It runs again when they change. */
  children<C extends Kind>(kind: Owned<C, Owns>): Promise<Stored<C>[]>;
  /** Whether the cluster has this optional kind. This resource runs again when that changes. */
  has<C extends Kind>(kind: Readable<C, Owns | Reads | Workloads>): boolean;
  /** The time in milliseconds since the epoch, from a clock that tests can set. */
  now(): number;
  /** Runs a program in a pod, and gives its output as bytes. */
  exec(
    pod: PodRef<K> & Can["exec"],
    command: readonly string[],
    options: ExecOptions & { readonly encoding: "buffer" },
  ): Promise<ExecResult<Uint8Array>>;
  /** Runs a program in a pod, with no shell. A code other than 0 is no error. It ends with `ctx.signal`. */
  exec(pod: PodRef<K> & Can["exec"], command: readonly string[], options?: ExecOptions): Promise<ExecResult>;
  /** What a pod's container has logged so far. It ends with `ctx.signal`. */
  logs(pod: PodRef<K> & Can["logs"], options?: LogOptions): Promise<string>;
  /** Asks for a pod's deletion. False if a disruption budget refuses. Given a pod's `metadata`, it spares a successor. */
  evict(pod: PodRef<K> & Can["evict"], options?: EvictOptions): Promise<boolean>;
  /** Creates an object that is not a child. */
  create<C extends Kind>(kind: Writable<C, Can["create"], "create">, object: Body<K, C>): Promise<Stored<C>>;
  /** Edits an object that is not a child, starting again on a conflict. Undefined if it does not exist. */
  update<C extends Kind>(
    kind: Writable<C, Can["update"], "update">,
    ref: RefTo<K, C>,
    change: NoInfer<Change<C>>,
  ): Promise<Stored<C> | undefined>;
  /** Deletes an object of a kind in `writes`, or a child of this resource. False if it did not exist. */
  delete<C extends Kind>(
    kind: Writable<C, Can["delete"] | Owns, "delete">,
    ref: RefTo<K, C>,
    options?: DeleteOptions,
  ): Promise<boolean>;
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
  /** Makes the resource not ready for this run, without failing it. In `finalize`, it also keeps the finalizer. */
  notReady(reason: string, message: string): void;
  /** Records a Kubernetes Event on this resource. It never blocks or fails. `reason` is one UpperCamelCase word. */
  event(type: "Normal" | "Warning", reason: string, message: string): void;
}

/** A second cluster. Each method works as that of `ctx` does, and has the same default namespace. */
export interface RemoteCluster<K extends Kind, in Owns, in Reads, in CanApplyAll> {
  /** The uncached, unchecked way out, with the kubeconfig's rights. */
  readonly client: Client;
  get<C extends Kind>(kind: RemoteReadable<C, Reads>, ref: RefTo<K, C>): Promise<Stored<C> | undefined>;
  require<C extends Kind>(
    kind: RemoteReadable<C, Reads>,
    ref: RefTo<K, C>,
    options?: RequireOptions,
  ): Promise<Stored<C>>;
  list<C extends Kind>(kind: RemoteReadable<C, Reads>, options?: NoInfer<ContextListOptions<C>>): Promise<Stored<C>[]>;
  children<C extends Kind>(kind: RemoteOwned<C, Owns>): Promise<Stored<C>[]>;
  apply<C extends Kind, const Paths extends readonly FieldPath[] = []>(
    kind: RemoteOwned<C, Owns>,
    object: Body<K, C>,
    options?: ChildOptionsFor<NoInfer<C>, Paths>,
  ): Promise<Stored<C>>;
  /** The kubeconfig's rights apply. */
  applyAll(objects: readonly unknown[] & CanApplyAll, options?: ApplyAllOptions): Promise<StoredObject[]>;
  keep<C extends Kind>(kind: RemoteOwned<C, Owns>, ref: RefTo<K, C>): void;
  /** Deletes a child of this resource. False if it did not exist. */
  delete<C extends Kind>(kind: RemoteOwned<C, Owns>, ref: RefTo<K, C>, options?: DeleteOptions): Promise<boolean>;
}

/** The `ctx` of `reconcile`. */
export interface ContextOf<
  K extends Kind,
  in Owns,
  in Reads,
  in Can extends Granted,
  in Workloads,
  out Deps,
> extends FinalizeContextOf<K, Owns, Reads, Can, Workloads, Deps> {
  /** Like `get`, but a missing object ends the run as not ready, until it appears. So does one that is not `ready`. */
  require<C extends Kind>(
    kind: Readable<C, Owns | Reads | Workloads>,
    ref: RefTo<K, C>,
    options?: RequireOptions,
  ): Promise<Stored<C>>;
  /** Makes an outside thing match `want`, and gives its state. Until it is ready, the run ends here as not ready. */
  ensure<E extends External>(
    external: Declared<E, Can["ensure"], "declare this in externals">,
    want: NoInfer<WantOf<E>>,
    options?: EnsureOptions,
  ): Promise<StateOf<E>>;
  /** The value under `key` in this child Secret. If there is none, it is made and stored first. It needs `Secret` in `owns`. */
  generateSecret(
    this: { readonly "~declared"?: (owns: typeof Secret, reads: never, can: never, workloads: never) => void } | void,
    name: RefTo<K, typeof Secret>,
    key: string,
    make: () => MaybePromise<string>,
  ): Promise<string>;
  /** Makes a child match `object`, with no request if it already does. Its name and namespace default to the owner's. */
  apply<C extends Kind, const Paths extends readonly FieldPath[] = []>(
    kind: Owned<C, Owns>,
    object: Body<K, C>,
    options?: ChildOptionsFor<NoInfer<C>, Paths>,
  ): Promise<Stored<C>>;
  /** Applies objects of any kinds as children, in stages, and gives them in the order of the list. */
  applyAll(objects: readonly unknown[], options: Rights & ApplyAllOptions & Can["applyAll"]): Promise<StoredObject[]>;
  /** The cluster to which a Secret's kubeconfig leads. While it cannot be reached, the run ends here as not ready. */
  cluster(
    options: ClusterOptions<RefTo<K, typeof Secret>> & Can["cluster"],
  ): Promise<RemoteCluster<K, Can["remoteOwns"], Can["remoteReads"], Can["remoteApplyAll"]>>;
  /** Spares a child from `prune` without applying it. */
  keep<C extends Kind>(kind: Owned<C, Owns>, ref: RefTo<K, C>): void;
  /** Deletes the children and disposable outside things that this run has not asked for, in every cluster. */
  prune(options?: PruneOptions): Promise<void>;
  /** Keeps `readyCondition` False until these are ready. A workload must have rolled out. */
  readyWhen(...objects: readonly (StoredObject | RolloutWorkload)[]): void;
}

/** What a helper needs of its `ctx`: a union of kinds for each list, and the type of `deps`. */
export interface Needs {
  readonly owns?: Kind;
  readonly reads?: Kind;
  /** A kind, or `{ of: Kind; verbs: ["update"] }` for only some verbs. */
  readonly writes?: WriteEntry;
  readonly pods?: PodVerb;
  readonly workloads?: Kind;
  readonly externals?: External;
  readonly dynamicKinds?: true;
  readonly remote?: { readonly owns?: Kind; readonly reads?: Kind; readonly dynamicKinds?: true };
  readonly deps?: unknown;
}

type Need<N, Key extends keyof Needs, Absent = never> = Key extends keyof N ? N[Key] : Absent;

/** The type of `ctx` for a helper function: `Context<typeof WebApp, { owns: typeof Service }>`. */
export type Context<K extends Kind, N extends Needs = object> = ContextOf<
  K,
  Need<N, "owns">,
  Need<N, "reads"> | KindIn<Need<N, "writes">>,
  Grants<Need<N, "writes">, Need<N, "pods">, Need<N, "externals">, Need<N, "dynamicKinds">, Need<N, "remote">>,
  Need<N, "workloads">,
  Need<N, "deps", unknown>
>;

/** `Context`, for a helper that `finalize` calls too. */
export type FinalizeContext<K extends Kind, N extends Needs = object> = FinalizeContextOf<
  K,
  Need<N, "owns">,
  Need<N, "reads"> | KindIn<Need<N, "writes">>,
  Grants<Need<N, "writes">, Need<N, "pods">>,
  Need<N, "workloads">,
  Need<N, "deps", unknown>
>;
