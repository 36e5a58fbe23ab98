// A controller as the runtime knows it.
import type { ErrorPolicy } from "../../queue/result.js";
import type { Reconciled } from "../../reconcile/with-finalizer.js";
import type { Kind } from "../../resource/kind.js";
import type { StoredObject } from "../../resource/metadata.js";
import type { KindLists, PodVerb } from "./declared-kinds.js";
import type { DynamicKinds } from "./dynamic-kinds.js";
import type { ExternalDefinition } from "./external.js";
import type { RbacRule, RunReadiness, SetupContext, TakesOver } from "./options.js";
import type { RemoteDefinition } from "./remote.js";

/** The options with their defaults, and without their type parameters. */
export interface Definition extends KindLists {
  readonly name: string;
  readonly kind: Kind;
  readonly pods?: readonly PodVerb[];
  readonly externals: readonly ExternalDefinition[];
  readonly dynamicKinds?: DynamicKinds;
  readonly remote?: RemoteDefinition;
  readonly rbac: readonly RbacRule[];
  readonly readyCondition?: string;
  readonly readyStatus?: (readiness: RunReadiness) => object;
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

/** The finalizer that comes with `externals`, and the annotation by which a resource shows that it has a record of them. */
export function externalsName({ name }: Pick<Definition, "name">): string {
  return `externals.kubewright.dev/${name}`;
}

/** Whether it can have children in its own cluster that no owner reference reaches, or whose kinds are not declared. */
export function hasInventoryAtHome({ kind, owns, anyNamespace, dynamicKinds }: Definition): boolean {
  const reachesOut = anyNamespace.size > 0 || owns.some(({ scope }) => scope === "Cluster");
  return dynamicKinds !== undefined || (kind.scope === "Namespaced" && reachesOut);
}

/** Whether its resources' records list children. A finalizer comes with that. */
export function hasInventory(definition: Definition): boolean {
  return definition.remote !== undefined || hasInventoryAtHome(definition);
}

/** Whether a run's outcome shows in the resource's status. */
export function reportsReadiness({ readyCondition, readyStatus }: Definition): boolean {
  return readyCondition !== undefined || readyStatus !== undefined;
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
