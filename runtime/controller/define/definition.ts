// Turns a controller's options into its definition: fills in the defaults, and refuses mistakes.
import type { ErrorPolicy } from "../../queue/result.js";
import { assertValidFinalizer } from "../../reconcile/finalizer-protocol.js";
import type { Reconciled } from "../../reconcile/with-finalizer.js";
import { type Kind, kindId } from "../../resource/kind.js";
import type { StoredObject } from "../../resource/metadata.js";
import {
  isKind,
  isSomeOf,
  type KindLists,
  type OwnEntry,
  POD_VERBS,
  type PodVerb,
  type ReadEntry,
  readLists,
  type WorkloadEntry,
  type WriteEntry,
} from "./entries.js";
import type { ControllerOptions, FinalizerPair, OrMistaken, RbacRule, SetupContext, TakesOver } from "./options.js";
import { findTakesOverMistake } from "./takes-over.js";

/** The options with their defaults, and without their type parameters. */
export interface Definition extends KindLists {
  readonly name: string;
  readonly kind: Kind;
  readonly pods: readonly PodVerb[];
  readonly rbac: readonly RbacRule[];
  readonly readyCondition?: string;
  readonly finalizer?: string;
  readonly retiredFinalizers: readonly string[];
  readonly takesOver?: TakesOver;
  readonly concurrency: number;
  readonly timeoutMs: number;
  readonly resyncMs?: number;
  readonly filter?: (object: StoredObject) => boolean;
  readonly runOnStatusChange?: boolean;
  readonly errorPolicy?: ErrorPolicy;
  readonly setup?: (context: SetupContext) => unknown;
  readonly teardown?: (deps: unknown) => unknown;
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
  const { name, kind, owns, finalizer, finalize, readyCondition, concurrency } = definition;
  if (!/^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name)) {
    return "its name must be up to 63 lower-case letters, digits and hyphens";
  }
  if (typeof definition.reconcile !== "function") return "it needs a reconcile function";
  if (!isSomeOf(POD_VERBS, definition.pods)) return `pods takes some of ${POD_VERBS.join(", ")}`;
  if (definition.optional.has(kindId(kind))) return `its own kind, ${kind.kind}, cannot be optional`;
  if ((finalizer === undefined) !== (finalize === undefined)) return "finalizer and finalize come together";
  if (readyCondition !== undefined && !kind.statusShape?.conditionFields) {
    return `readyCondition needs status.conditions, which ${kind.kind} lacks`;
  }
  const impossible = kind.scope === "Namespaced" ? owns.find((child) => child.scope === "Cluster") : undefined;
  if (impossible) {
    return `a namespaced ${kind.kind} cannot own a ${impossible.kind}. List it in writes, and delete it in finalize`;
  }
  if (!Number.isInteger(concurrency) || concurrency < 1) return "concurrency must be a whole number from 1";
  if (!(definition.timeoutMs > 0 && (definition.resyncMs ?? 1) > 0)) return "timeoutMs and resyncMs must be above 0";
  const wild = definition.rbac.some(({ apiGroups = [], resources = [], verbs }) =>
    [...apiGroups, ...resources, ...verbs].includes("*"),
  );
  return wild
    ? 'rbac may not use "*". Name the groups, resources and verbs'
    : findTakesOverMistake(name, definition.takesOver);
}

/** Declares a controller of `kind`. It does no I/O. The lists give its watches, its RBAC and the type of `ctx`. */
export function defineController<
  K extends Kind,
  Owns extends OrMistaken<OwnEntry> = never,
  Reads extends OrMistaken<ReadEntry> = never,
  Writes extends OrMistaken<WriteEntry> = never,
  Workloads extends OrMistaken<WorkloadEntry> = never,
  Deps = undefined,
  Pods extends PodVerb = never,
  Inferred = unknown,
>(
  kind: K,
  options: ControllerOptions<K, Owns, Reads, Writes, Workloads, Deps, Pods, Inferred> & FinalizerPair,
): Controller {
  if (!isKind(kind)) {
    throw new TypeError("defineController takes a generated class, or one from kubewright/kinds, first.");
  }
  const name = options.name ?? kind.kind.toLowerCase();
  const refuse = (mistake: string): never => {
    throw new TypeError(`The controller "${name}" is not valid: ${mistake}.`);
  };
  const definition = {
    ...options,
    ...readLists(options, refuse),
    kind,
    name,
    pods: options.pods ?? [],
    rbac: options.rbac ?? [],
    retiredFinalizers: options.retiredFinalizers ?? [],
    concurrency: options.concurrency ?? 10,
    timeoutMs: options.timeoutMs ?? 600_000,
  } as unknown as Definition;
  const mistake = findMistake(definition);
  if (mistake) refuse(mistake);
  if (definition.finalizer !== undefined) assertValidFinalizer(definition.finalizer);
  return { name: definition.name, kind, definition };
}

/** Such a finalizer is taken off even a resource that fails the filter. */
export function holdsRetiredFinalizer(
  { finalizer, retiredFinalizers }: Definition,
  { metadata }: StoredObject,
): boolean {
  return metadata.finalizers?.some((name) => name !== finalizer && retiredFinalizers.includes(name)) ?? false;
}

/** Those of the resource's finalizers that are the controller's, or that it has retired. */
export function ourFinalizersOn({ finalizer, retiredFinalizers }: Definition, { metadata }: StoredObject): string[] {
  return metadata.finalizers?.filter((name) => name === finalizer || retiredFinalizers.includes(name)) ?? [];
}

export function holdsOurFinalizer(definition: Definition, object: StoredObject): boolean {
  return ourFinalizersOn(definition, object).length > 0;
}
