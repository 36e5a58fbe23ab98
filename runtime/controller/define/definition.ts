// Turns a controller's options into its definition: fills in the defaults, and refuses mistakes.
import type { ErrorPolicy } from "../../queue/result.js";
import { assertValidFinalizer } from "../../reconcile/finalizer-protocol.js";
import type { Reconciled } from "../../reconcile/with-finalizer.js";
import type { Kind } from "../../resource/kind.js";
import type { StoredObject } from "../../resource/metadata.js";
import { formatSelector } from "../../resource/selector.js";
import { knownStrategy, type WorkloadStrategy } from "../../workloads/strategies/strategy.js";
import type { ControllerOptions, FinalizerPair, RbacRule, ReadEntry, SetupContext, WorkloadEntry } from "./options.js";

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
  if (!/^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name)) {
    return "its name must be up to 63 lower-case letters, digits and hyphens";
  }
  if (typeof definition.reconcile !== "function") return "it needs a reconcile function";
  if ([...owns, ...writes, ...[...reads, ...workloads].map((entry) => entry.kind)].some((it) => !isKind(it))) {
    return "owns, reads, writes and workloads take classes, such as Deployment from kubewright/kinds";
  }
  const unknown = workloads.find(({ strategy }) => !strategy)?.kind.kind;
  if (unknown) {
    return `${unknown} is not a known workload. List it with its strategy: { of: ${unknown}, update: "patch" }`;
  }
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
  if (!isKind(kind)) {
    throw new TypeError("defineController takes a generated class, or one from kubewright/kinds, first.");
  }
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

/** Whether the resource lists the controller's finalizer, or one that it has retired. */
export function holdsOurFinalizer({ finalizer, retiredFinalizers }: Definition, { metadata }: StoredObject): boolean {
  return metadata.finalizers?.some((name) => name === finalizer || retiredFinalizers.includes(name)) ?? false;
}
