// What a controller asks to lead, and what a Lease says of its holder. Pure.
import type { Definition } from "../../controller/define/definition.js";
import { digest, jsonEqual } from "../../core/json.js";
import type { Stored } from "../../resource/kind.js";
import type { Lease } from "../../resource/kinds.generated.js";
import type { ObjectRef, StringMap } from "../../resource/metadata.js";
import { requirementsOf, type Selector } from "../../resource/selector.js";
import { isScope, type LeaseScope, mayOverlap, scopeOf } from "./scope.js";

export type StoredLease = Stored<typeof Lease>;

const SCOPE = "kubewright.dev/scope";
/** On a Lease that a leader has released, until a process of an overlapping scope leads. */
export const LED_LAST = "kubewright.dev/led-last";
/** On a Lease that one of our leaders has taken from a program that states no scope. */
export const WAS_UNSCOPED = "kubewright.dev/was-unscoped";
/** All of our leaders hold a Lease under this name if it only keeps another program out. */
export const SHARED_IDENTITY = "kubewright";

export interface Claim {
  readonly controller: string;
  readonly scope: LeaseScope;
  /** The name that its Lease has, unless a leader of another scope holds that. */
  readonly leaseName: string;
  readonly shard: string | undefined;
  /** The names of all shards, if the config lists them. */
  readonly shards: readonly string[] | undefined;
  /** The Lease of the operator that it replaces. */
  readonly takenOver: ObjectRef | undefined;
}

export interface ClaimOptions {
  readonly namespaces?: readonly string[] | undefined;
  readonly labelSelector?: Selector;
  readonly shard?: string | undefined;
  readonly buckets?: number | undefined;
  readonly shardSelectors?: Readonly<Record<string, string>> | undefined;
}

export function takenOverLease({ takesOver }: Pick<Definition, "takesOver">): ObjectRef | undefined {
  return typeof takesOver?.lease === "string" ? { name: takesOver.lease } : takesOver?.lease;
}

export function claimOf(definition: Pick<Definition, "name" | "kind" | "takesOver">, options: ClaimOptions): Claim {
  const { name, kind } = definition;
  const { shard, shardSelectors, buckets } = options;
  const scope = { ...scopeOf(kind, options.namespaces, options.labelSelector), ...(buckets && { buckets }) };
  const suffix = shard || (scope.labelSelector && digest(scope.labelSelector, 8));
  return {
    controller: name,
    scope,
    leaseName: `kubewright-${name}${suffix && `.${suffix}`}`,
    shard,
    shards: shardSelectors && Object.keys(shardSelectors),
    takenOver: takenOverLease(definition),
  };
}

/** The name that no leader of another scope uses. */
export function secondLeaseName({ leaseName, scope }: Claim): string {
  return `${leaseName}.${digest(scope, 8)}`;
}

/** Another program that takes the Lease keeps its annotations, and counts a transition. So a scope holds for one term. */
export function scopeAnnotation(scope: LeaseScope, leaseTransitions: number): StringMap {
  return { [SCOPE]: JSON.stringify({ ...scope, leaseTransitions }) };
}

/** Undefined if its last holder stated none that can be read. */
export function statedScope({ metadata, spec }: StoredLease): LeaseScope | undefined {
  try {
    const { leaseTransitions, ...scope } = JSON.parse(metadata.annotations?.[SCOPE] ?? "{}") as Record<string, unknown>;
    if (leaseTransitions !== (spec?.leaseTransitions ?? 0) || !isScope(scope)) return undefined;
    requirementsOf(scope.labelSelector);
    return scope;
  } catch {
    return undefined;
  }
}

/** Whether a program that knows nothing of scopes has led by it. A rollback can bring that program back at any time. */
export function hasBeenUnscoped(lease: StoredLease): boolean {
  return !statedScope(lease) || lease.metadata.annotations?.[WAS_UNSCOPED] !== undefined;
}

/** Whether it is the Lease of a replica with which the claim shares buckets out. */
export function isPeer(claim: Claim, lease: StoredLease): boolean {
  if (claim.scope.buckets === undefined || !lease.metadata.name.startsWith(`kubewright-${claim.controller}.`)) {
    return false;
  }
  return jsonEqual(statedScope(lease), claim.scope);
}

export function replicaLeaseName({ leaseName }: Claim, index: number): string {
  return `${leaseName}.replica-${index}`;
}

/** Whether its holder runs this controller, on resources that may be the claim's too. */
export function competes(claim: Claim, lease: StoredLease): boolean {
  if (isPeer(claim, lease)) return false;
  const [base, suffix] = lease.metadata.name.split(".");
  if (base !== `kubewright-${claim.controller}`) return false;
  const scope = statedScope(lease);
  if (scope) return mayOverlap(claim.scope, scope);
  // Release 0.2 states no scope. Only the name of another shard shows that its resources are not ours.
  if (!claim.shard || suffix === undefined || suffix === claim.shard) return true;
  return claim.shards ? !claim.shards.includes(suffix) : /^[0-9a-f]{8}$/.test(suffix);
}

/** Whether one process holds it, and not our leaders together. */
export function hasOneHolder({ spec }: StoredLease): boolean {
  return Boolean(spec?.holderIdentity) && spec?.holderIdentity !== SHARED_IDENTITY;
}

/** Whether a competing Lease tells who led last, so that no leader can be at work whose Lease was just deleted. */
export function showsLastLeader(claim: Claim, lease: StoredLease): boolean {
  if (lease.spec?.holderIdentity) return hasOneHolder(lease);
  const scope = statedScope(lease);
  // A Lease of another program has no mark, but a later leader of ours would hold it.
  return !scope || (lease.metadata.annotations?.[LED_LAST] !== undefined && jsonEqual(scope, claim.scope));
}

/** For one look, which must go by the holder's clock. An election never does. */
export function seemsHeld(lease: StoredLease, nowMs: number): boolean {
  const { renewTime = "", leaseDurationSeconds = 15 } = lease.spec ?? {};
  return hasOneHolder(lease) && Date.parse(renewTime) + 2000 * leaseDurationSeconds > nowMs;
}
