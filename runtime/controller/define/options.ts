// What a user gives to `defineController`.
import type { Registry } from "prom-client";
import type { Client } from "../../client/client.js";
import type { MaybePromise } from "../../core/async.js";
import type { Logger } from "../../core/logger.js";
import type { ErrorPolicy } from "../../queue/result.js";
import type { ConditionOf, StatusOf } from "../../reconcile/status-edits.js";
import type { Reconciled } from "../../reconcile/with-finalizer.js";
import type { Kind, Stored } from "../../resource/kind.js";
import type { PolicyRule } from "../../resource/kinds.generated.js";
import type { ObjectRef } from "../../resource/metadata.js";
import type { ContextOf, FinalizeContextOf, Grants } from "./context-types.js";
import type { DynamicKinds } from "./dynamic-kinds.js";
import type { RemoteOptions } from "./remote.js";
import type { External } from "./external.js";
import type { KindIn, OwnEntry, ReadEntry, WorkloadEntry, WriteEntry } from "./declared-kinds.js";

/** What `setup` gets. */
export interface SetupContext {
  /** Aborted when the controller stops or loses leadership. */
  readonly signal: AbortSignal;
  readonly log: Logger;
  /** Declare what it needs in `rbac`. */
  readonly client: Client;
  /** The prom-client registry that `/metrics` serves, for metrics of your own. */
  readonly registry: Registry;
  /** True in `preview` and `explain`. Open no connection then. */
  readonly dryRun: boolean;
  /** Starts a run of a resource, for an event from outside the cluster. */
  readonly enqueue: (ref: ObjectRef) => void;
}

/** A rule beyond those that the declared kinds give. */
export interface RbacRule extends PolicyRule {
  /** Holds everywhere, even if the operator watches only some namespaces. Cluster-scoped resources need it. */
  readonly clusterWide?: boolean | undefined;
}

/** Lets a wrong entry be inferred beside the others, which would otherwise all lose their types. */
export type OrMistaken<Entry> = Entry | NonNullable<unknown> | null | undefined;

/** In an array literal, an entry also gets its neighbours' keys, as undefined. */
type KeysIn<Entry> = { [Key in keyof Entry]-?: [Entry[Key]] extends [undefined] ? never : Key }[keyof Entry];
type StrayKeys<Entry, Options> = Entry extends Kind
  ? never
  : Entry extends { readonly of: unknown }
    ? Exclude<KeysIn<Entry>, keyof Options>
    : never;

/** The entries. If one is wrong, then what an entry may be, with the fix, so that the fix stands in the compiler's error. */
type Checked<Entry, Valid, Fix, Options = Exclude<Valid, Kind>> = [Entry, StrayKeys<Entry, Options>] extends [
  Valid,
  never,
]
  ? string extends KindIn<Entry>["kind"]
    ? "list each kind by its class"
    : Entry
  : Fix | Kind | (Options & { readonly [Key in StrayKeys<Entry, Options>]?: Fix });

/**
 * The compiler checks a call once before it infers from functions, and once after. A failure of the first check would
 * leave `ctx.deps` without its type. So entries are checked only when `Inferred`, which comes from `reconcile`, is known.
 */
type ListOf<Entry, Valid, Fix, Inferred> = readonly (unknown extends Inferred
  ? Entry
  : NoInfer<Checked<Entry, Valid, Fix>>)[];

/** What identifies the operator that a controller replaces. */
export interface TakesOver {
  /** The fields that these managers own in a child count as the controller's own, so those that it does not send go. */
  readonly fieldManagers?: readonly string[] | undefined;
  /** That operator's Lease, which is held beside our own. A bare name is in the namespace of our own Leases. */
  readonly lease?: string | { readonly name: string; readonly namespace?: string | undefined } | undefined;
}

/** What `readyStatus` gets. `reason` is one UpperCamelCase word. */
export interface RunReadiness {
  readonly ready: boolean;
  readonly reason: string;
  readonly message: string;
}

/** As `ListOf`, with the check that `setup` returns the deps that each external needs. */
type ExternalsList<Externals, Deps, Inferred> = readonly (unknown extends Inferred
  ? Externals
  : NoInfer<
      [Externals] extends [External<never, unknown, Deps>]
        ? Externals
        : "setup must return the deps that each external needs"
    >)[];

/** The options of `defineController`. Write `setup` before `reconcile`, so that `ctx.deps` gets its type. */
export interface ControllerOptions<
  K extends Kind,
  Owns,
  Reads,
  Writes,
  Workloads,
  Deps,
  Pods,
  Inferred,
  Externals,
  Dynamic,
  Remote,
> {
  /** Names its field manager, Lease, metrics and image. Default: the kind, in lower case. */
  readonly name?: string;
  /** The kinds of its children. */
  readonly owns?: ListOf<Owns, OwnEntry, "list a class, or { of, optional, anyNamespace }", Inferred>;
  /** The kinds that it reads. A selector limits what can be read, and what is watched. */
  readonly reads?: ListOf<Reads, ReadEntry, "list a class, or { of, labelSelector, optional }", Inferred>;
  /** The kinds, other than children, that it creates, updates or deletes. */
  readonly writes?: ListOf<Writes, WriteEntry, "list a class, or { of, labelSelector, verbs, optional }", Inferred>;
  /** The kinds for `ctx.updateWorkload` and `ctx.reloadWorkload`. A kind of your own comes with its strategy. */
  readonly workloads?: ListOf<Workloads, WorkloadEntry, "list a class, or { of, update, podTemplatePath }", Inferred>;
  /** Each word gives the method of `ctx` of that name, and its RBAC. */
  readonly pods?: readonly Pods[];
  /** The types of outside things for `ctx.ensure`. A finalizer comes with them. */
  readonly externals?: ExternalsList<Externals, Deps, Inferred>;
  /** Gives `ctx.applyAll`, for kinds that are known only at run time. A finalizer comes with it. */
  readonly dynamicKinds?: Dynamic & DynamicKinds;
  /** Gives `ctx.cluster`, for children and reads in second clusters. A finalizer comes with it. */
  readonly remote?: Remote & RemoteOptions;
  /** Further rules, for `ctx.client` and for what owned Roles grant. */
  readonly rbac?: readonly RbacRule[];
  /** The type of a condition to keep True after a clean run, and False with the reason otherwise. */
  readonly readyCondition?: [ConditionOf<K>] extends [never]
    ? { "this kind's status has no conditions": never }
    : string;
  /** For a kind with no conditions: gives the status fields that show each run's outcome. */
  readonly readyStatus?: (readiness: RunReadiness) => NoInfer<Partial<StatusOf<K>>>;
  /** Added before the first `reconcile`. It comes together with `finalize`. */
  readonly finalizer?: string;
  /** Finalizers that this controller once used. They are removed, so that no object is stranded. */
  readonly retiredFinalizers?: readonly string[];
  /** The operator, written with something else, that this controller replaces. */
  readonly takesOver?: TakesOver;
  /** The most resources to reconcile at once. Default: 10. */
  readonly concurrency?: number;
  /** A longer run fails, and can write no more. Default: 10 minutes. */
  readonly timeoutMs?: number;
  /** Runs each resource again this long after its last run. Default: never. */
  readonly resyncMs?: number;
  /** Resources that fail it are left alone, unless they still need `finalize`. */
  readonly filter?: (object: Stored<K>) => boolean;
  /** Also runs when only the status changes, for a kind whose status others write. Our own write still starts no run. */
  readonly runOnStatusChange?: boolean;
  readonly errorPolicy?: ErrorPolicy;
  /** Runs once, before the first `reconcile`. Its result is `ctx.deps`. */
  readonly setup?: (context: SetupContext) => MaybePromise<Deps>;
  /** Awaited after the last run has ended, within the grace period. */
  readonly teardown?: (deps: NoInfer<Deps>) => unknown;
  /** Brings the world in line with one resource. It must be safe to run again at any point. */
  readonly reconcile: Inferred &
    ((
      object: Stored<K>,
      ctx: NoInfer<
        ContextOf<
          K,
          KindIn<Owns>,
          KindIn<Reads | Writes>,
          Grants<Writes, Pods, Externals, Dynamic, Remote>,
          KindIn<Workloads>,
          Deps
        >
      >,
    ) => Reconciled<K>);
  /** Cleans up before the resource goes, perhaps more than once. A throw, a requeue or `notReady` keeps the finalizer. */
  readonly finalize?: (
    object: Stored<K>,
    ctx: NoInfer<
      FinalizeContextOf<K, KindIn<Owns>, KindIn<Reads | Writes>, Grants<Writes, Pods>, KindIn<Workloads>, Deps>
    >,
  ) => Reconciled<K>;
}

export type FinalizerPair =
  | { readonly finalizer: string; readonly finalize: unknown }
  | { readonly externals: readonly unknown[] }
  | { readonly dynamicKinds: unknown }
  | { readonly remote: unknown }
  | { readonly finalizer?: undefined; readonly finalize?: undefined };
