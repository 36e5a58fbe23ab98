import type { Client } from "../../client/client.js";
import type { MaybePromise } from "../../core/async.js";
import type { Logger } from "../../core/logger.js";
import type { ErrorPolicy } from "../../queue/result.js";
import type { Kind, Stored } from "../../resource/kind.js";
import type { PolicyRule } from "../../resource/kinds.generated.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import { formatSelector, type Selector } from "../../resource/selector.js";
import { knownStrategy, type WorkloadStrategy } from "../../workloads/strategies/strategy.js";
import type { ContextOf, FinalizeContextOf } from "./context-types.js";
import { assertValidFinalizer, type Reconciled } from "../../reconcile/finalizer-protocol.js";
import type { ConditionOf } from "../../reconcile/status-edits.js";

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

type ReadEntry = Kind | { readonly of: Kind; readonly labelSelector: Selector };
type WorkloadEntry = Kind | ({ readonly of: Kind } & WorkloadStrategy);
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

type FinalizerPair =
  | { readonly finalizer: string; readonly finalize: unknown }
  | { readonly finalizer?: undefined; readonly finalize?: undefined };

/** The options with their defaults, and without their type parameters. */
export interface Definition {
  readonly name: string;
  readonly kind: Kind;
  readonly owns: readonly Kind[];
  readonly reads: readonly { readonly kind: Kind; readonly labelSelector: string }[];
  readonly writes: readonly Kind[];
  readonly workloads: readonly { readonly kind: Kind; readonly strategy: WorkloadStrategy }[];
  readonly rbac: readonly RbacRule[];
  readonly readyCondition?: string;
  readonly finalizer?: string;
  readonly retiredFinalizers: readonly string[];
  readonly concurrency: number;
  readonly timeoutMs: number;
  readonly resyncMs?: number;
  readonly filter?: (object: StoredObject) => boolean;
  /** For tests that share a cluster: resources that fail it are not touched at all, even to finalize. */
  readonly confine?: (object: StoredObject) => boolean;
  readonly errorPolicy?: ErrorPolicy;
  readonly setup?: (context: SetupContext) => unknown;
  readonly reconcile: (object: StoredObject, ctx: unknown) => Reconciled<Kind>;
  readonly finalize?: (object: StoredObject, ctx: unknown) => Reconciled<Kind>;
}

/** What `defineController` returns. Export it as the default of a file in `src/controllers`. */
export interface Controller {
  readonly name: string;
  readonly kind: Kind;
  /** @internal */
  readonly definition: Definition;
}

function findMistake(definition: Definition): string | undefined {
  const { name, kind, owns, reads, writes, workloads, finalizer, finalize, readyCondition, concurrency } = definition;
  if (!/^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name))
    return "its name must be up to 63 lower-case letters, digits and hyphens";
  if (typeof definition.reconcile !== "function") return "it needs a reconcile function";
  if ([...owns, ...writes, ...[...reads, ...workloads].map((entry) => entry.kind)].some((it) => !isKind(it))) {
    return "owns, reads, writes and workloads take classes, such as Deployment from kubewright/kinds";
  }
  const unknown = workloads.find(({ strategy }) => !strategy)?.kind.kind;
  if (unknown)
    return `${unknown} is not a known workload. List it with its strategy: { of: ${unknown}, update: "patch" }`;
  if ((finalizer === undefined) !== (finalize === undefined)) return "finalizer and finalize come together";
  if (readyCondition !== undefined && !kind.statusShape?.conditionFields)
    return `readyCondition needs status.conditions, which ${kind.kind} lacks`;
  const impossible = kind.scope === "Namespaced" ? owns.find((child) => child.scope === "Cluster") : undefined;
  if (impossible)
    return `a namespaced ${kind.kind} cannot own a ${impossible.kind}. List it in writes, and delete it in finalize`;
  if (!Number.isInteger(concurrency) || concurrency < 1) return "concurrency must be a whole number from 1";
  if (!(definition.timeoutMs > 0 && (definition.resyncMs ?? 1) > 0)) return "timeoutMs and resyncMs must be above 0";
  const wild = definition.rbac.some(({ apiGroups = [], resources = [], verbs }) =>
    [...apiGroups, ...resources, ...verbs].includes("*"),
  );
  return wild ? 'rbac may not use "*". Name the groups, resources and verbs' : undefined;
}

function isKind(value: unknown): value is Kind {
  return typeof (value as Partial<Kind> | undefined)?.plural === "string";
}

/** Declares a controller of `kind`. It does no I/O. The lists give its watches, its RBAC and the type of `ctx`. */
export function defineController<
  K extends Kind,
  Owns extends Kind = never,
  Reads extends ReadEntry = never,
  Writes extends Kind = never,
  Workloads extends WorkloadEntry = never,
  Deps = undefined,
>(kind: K, options: ControllerOptions<K, Owns, Reads, Writes, Workloads, Deps> & FinalizerPair): Controller {
  if (!isKind(kind))
    throw new TypeError("defineController takes a generated class, or one from kubewright/kinds, first.");
  const reads = (options.reads ?? []) as readonly (ReadEntry | undefined)[];
  const definition = {
    ...options,
    kind,
    name: options.name ?? kind.kind.toLowerCase(),
    owns: options.owns ?? [],
    reads: reads.map((entry) =>
      isKind(entry)
        ? { kind: entry, labelSelector: "" }
        : { kind: entry?.of, labelSelector: formatSelector(entry?.labelSelector) },
    ),
    writes: options.writes ?? [],
    workloads: ((options.workloads ?? []) as readonly (WorkloadEntry | undefined)[]).map((entry) =>
      isKind(entry) ? { kind: entry, strategy: knownStrategy(entry) } : { kind: entry?.of, strategy: entry },
    ),
    rbac: options.rbac ?? [],
    retiredFinalizers: options.retiredFinalizers ?? [],
    concurrency: options.concurrency ?? 10,
    timeoutMs: options.timeoutMs ?? 600_000,
  } as unknown as Definition;
  const mistake = findMistake(definition);
  if (mistake) throw new TypeError(`The controller "${definition.name}" is not valid: ${mistake}.`);
  if (definition.finalizer !== undefined) assertValidFinalizer(definition.finalizer);
  return { name: definition.name, kind, definition };
}
