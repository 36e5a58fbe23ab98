// What a user gives to `defineController`.
import type { Client } from "../../client/client.js";
import type { MaybePromise } from "../../core/async.js";
import type { Logger } from "../../core/logger.js";
import type { ErrorPolicy } from "../../queue/result.js";
import type { ConditionOf } from "../../reconcile/status-edits.js";
import type { Reconciled } from "../../reconcile/with-finalizer.js";
import type { Kind, Stored } from "../../resource/kind.js";
import type { PolicyRule } from "../../resource/kinds.generated.js";
import type { ObjectRef } from "../../resource/metadata.js";
import type { Selector } from "../../resource/selector.js";
import type { WorkloadStrategy } from "../../workloads/strategies/strategy.js";
import type { ContextOf, FinalizeContextOf } from "./context-types.js";

/** What `setup` gets. */
export interface SetupContext {
  /** Aborted when the controller stops or loses leadership. */
  readonly signal: AbortSignal;
  readonly log: Logger;
  /** Declare what it needs in `rbac`. */
  readonly client: Client;
  /** Starts a run of a resource, for an event from outside the cluster. */
  readonly enqueue: (ref: ObjectRef) => void;
}

/** A rule beyond those that the declared kinds give. */
export interface RbacRule extends PolicyRule {
  /** Holds everywhere, even if the operator watches only some namespaces. Cluster-scoped resources need it. */
  readonly clusterWide?: boolean | undefined;
}

export type ReadEntry = Kind | { readonly of: Kind; readonly labelSelector: Selector };
export type WorkloadEntry = Kind | ({ readonly of: Kind } & WorkloadStrategy);
type KindIn<Entry> = Entry extends { readonly of: infer C extends Kind } ? C : Extract<Entry, Kind>;

/** A list typed as any kind would switch the compiler's check of RBAC off. */
type ListOf<C extends Kind, Entry = C> = readonly Entry[] &
  NoInfer<string extends C["kind"] ? "list each kind by its class" : unknown>;

/** The options of `defineController`. Write `setup` before `reconcile`, so that `ctx.deps` gets its type. */
export interface ControllerOptions<
  K extends Kind,
  Owns extends Kind,
  Reads extends ReadEntry,
  Writes extends Kind,
  Workloads extends WorkloadEntry,
  Deps,
> {
  /** Names its field manager, Lease, metrics and image. Default: the kind, in lower case. */
  readonly name?: string;
  /** The kinds of its children. */
  readonly owns?: ListOf<Owns>;
  /** The kinds that it reads. A selector limits what can be read, and what is cached. */
  readonly reads?: ListOf<KindIn<Reads>, Reads>;
  /** The kinds, other than children, that it creates, updates or deletes. */
  readonly writes?: ListOf<Writes>;
  /** The kinds for `ctx.updateWorkload` and `ctx.reloadWorkload`. A kind of your own comes with its strategy. */
  readonly workloads?: ListOf<KindIn<Workloads>, Workloads>;
  /** Further rules, for `ctx.client` and for what owned Roles grant. */
  readonly rbac?: readonly RbacRule[];
  /** The type of a condition to keep True after a clean run, and False with the reason otherwise. */
  readonly readyCondition?: [ConditionOf<K>] extends [never]
    ? { "this kind's status has no conditions": never }
    : string;
  /** Added before the first `reconcile`. It comes together with `finalize`. */
  readonly finalizer?: string;
  /** Finalizers that this controller once used. They are removed, so that no object is stranded. */
  readonly retiredFinalizers?: readonly string[];
  /** The most resources to reconcile at once. Default: 10. */
  readonly concurrency?: number;
  /** A longer run fails, and can write no more. Default: 10 minutes. */
  readonly timeoutMs?: number;
  /** Runs each resource again this long after its last run. Default: never. */
  readonly resyncMs?: number;
  /** Resources that fail it are left alone, unless they still need `finalize`. */
  readonly filter?: (object: Stored<K>) => boolean;
  readonly errorPolicy?: ErrorPolicy;
  /** Runs once, before the first `reconcile`. Its result is `ctx.deps`. */
  readonly setup?: (context: SetupContext) => MaybePromise<Deps>;
  /** Brings the world in line with one resource. It must be safe to run again at any point. */
  readonly reconcile: (
    object: Stored<K>,
    ctx: NoInfer<ContextOf<K, Owns, KindIn<Reads>, Writes, KindIn<Workloads>, Deps>>,
  ) => Reconciled<K>;
  /** Cleans up before the resource goes, perhaps more than once. A throw or a requeue keeps the finalizer. */
  readonly finalize?: (
    object: Stored<K>,
    ctx: NoInfer<FinalizeContextOf<K, Owns, KindIn<Reads>, Writes, KindIn<Workloads>, Deps>>,
  ) => Reconciled<K>;
}

export type FinalizerPair =
  | { readonly finalizer: string; readonly finalize: unknown }
  | { readonly finalizer?: undefined; readonly finalize?: undefined };
