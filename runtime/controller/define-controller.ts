// Turns a controller's options into its definition: fills in the defaults, and refuses mistakes.
import { assertValidFinalizer } from "../reconcile/finalizer-protocol.js";
import { type Kind, kindId } from "../resource/kind.js";
import { ABILITIES } from "./abilities/all-abilities.js";
import { type Controller, type Definition, externalsName, hasInventory } from "./define/definition.js";
import {
  isKind,
  type OwnEntry,
  type PodVerb,
  type ReadEntry,
  readLists,
  type WorkloadEntry,
  type WriteEntry,
} from "./define/declared-kinds.js";
import type { DynamicKinds } from "./define/dynamic-kinds.js";
import type { External } from "./define/external.js";
import type { ControllerOptions, FinalizerPair, OrMistaken } from "./define/options.js";
import { readRemote, type RemoteOptions } from "./define/remote.js";
import { findTakesOverMistake } from "./define/takes-over.js";
import { CHILDREN_PREFIX } from "./records/marker.js";

function findMistake(definition: Definition): string | undefined {
  const { name, kind, finalizer, finalize, readyCondition, concurrency } = definition;
  if (!/^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name)) {
    return "its name must be up to 63 lower-case letters, digits and hyphens";
  }
  if (typeof definition.reconcile !== "function") return "it needs a reconcile function";
  const inAbility = ABILITIES.map((ability) => ability.findMistake?.(definition)).find(Boolean);
  if (inAbility) return inAbility;
  if (definition.optional.has(kindId(kind))) return `its own kind, ${kind.kind}, cannot be optional`;
  if ((finalizer === undefined) !== (finalize === undefined)) return "finalizer and finalize come together";
  if (readyCondition !== undefined && !kind.statusShape?.conditionFields) {
    return `readyCondition needs status.conditions, which ${kind.kind} lacks`;
  }
  if (definition.readyStatus && !kind.statusShape) return `readyStatus needs a status, which ${kind.kind} lacks`;
  if (!Number.isInteger(concurrency) || concurrency < 1) return "concurrency must be a whole number from 1";
  if (!(definition.timeoutMs > 0 && (definition.resyncMs ?? 1) > 0)) return "timeoutMs and resyncMs must be above 0";
  const wild = definition.rbac.some(({ apiGroups = [], resources = [], verbs }) =>
    [...apiGroups, ...resources, ...verbs].includes("*"),
  );
  if (wild) return 'rbac may not use "*". Name the groups, resources and verbs, or see dynamicKinds';
  return findTakesOverMistake(name, definition.takesOver);
}

/** One finalizer serves for all cleanups. It is the user's if there is one, and the others are retired. */
function withOurFinalizer(definition: Definition): Definition {
  const ours = [
    ...(definition.externals.length > 0 ? [externalsName(definition)] : []),
    ...(hasInventory(definition) ? [CHILDREN_PREFIX + definition.name] : []),
  ];
  const [first] = ours;
  if (first === undefined) return definition;
  const { finalizer = first, finalize = (): void => undefined, retiredFinalizers } = definition;
  return {
    ...definition,
    finalizer,
    finalize,
    retiredFinalizers: [...retiredFinalizers, ...ours.filter((name) => name !== finalizer)],
  };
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
  Externals extends External = never,
  Dynamic extends DynamicKinds = never,
  Remote extends RemoteOptions = never,
>(
  kind: K,
  options: ControllerOptions<K, Owns, Reads, Writes, Workloads, Deps, Pods, Inferred, Externals, Dynamic, Remote> &
    FinalizerPair,
): Controller {
  if (!isKind(kind)) {
    throw new TypeError("defineController takes a generated class, or one from kubewright/kinds, first.");
  }
  const name = options.name ?? kind.kind.toLowerCase();
  const refuse = (mistake: string): never => {
    throw new TypeError(`The controller "${name}" is not valid: ${mistake}.`);
  };
  const given = {
    ...options,
    ...readLists(options, refuse),
    kind,
    name,
    remote: options.remote === undefined ? undefined : readRemote(options.remote, refuse),
    externals: options.externals ?? [],
    rbac: options.rbac ?? [],
    retiredFinalizers: options.retiredFinalizers ?? [],
    concurrency: options.concurrency ?? 10,
    timeoutMs: options.timeoutMs ?? 600_000,
  } as unknown as Definition;
  const definition = withOurFinalizer(given);
  const mistake = findMistake(definition);
  if (mistake) refuse(mistake);
  if (definition.finalizer !== undefined) assertValidFinalizer(definition.finalizer);
  return { name: definition.name, kind, definition };
}
