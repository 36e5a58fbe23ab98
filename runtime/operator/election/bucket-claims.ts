// What a replica's Lease says of its buckets, and which buckets each replica should have. Pure.
import { isObject } from "../../core/json.js";
import type { StringMap } from "../../resource/metadata.js";
import type { StoredLease } from "./claim.js";

const BUCKETS = "kubewright.dev/buckets";
/** The part of all buckets that a replica takes while no other holds any. */
const FIRST_STEP = 1 / 16;

/** A stored format. */
export interface BucketClaim {
  /** Those that it may be working on. */
  readonly held: readonly number[];
  /** Those that it has asked for, and may be working on unless another has asked too. */
  readonly taking: readonly number[];
}

export interface Replica extends BucketClaim {
  readonly identity: string;
}

/** Undefined until the replica is ready to work, since no bucket may be given up for it before. */
export function bucketsAnnotation(claim: BucketClaim | undefined): StringMap {
  return { [BUCKETS]: claim ? JSON.stringify(claim) : "" };
}

/** A claim that cannot be read is to all buckets. */
export function statedBuckets({ metadata }: StoredLease, count: number): BucketClaim | undefined {
  const text = metadata.annotations?.[BUCKETS];
  if (text === "") return undefined;
  try {
    const claim: unknown = JSON.parse(text ?? "");
    if (isObject(claim) && Array.isArray(claim.held) && Array.isArray(claim.taking)) {
      return { held: claim.held, taking: claim.taking };
    }
  } catch {
    // Its holder writes it again at the next renewal.
  }
  return { held: [], taking: allBuckets(count) };
}

export function allBuckets(count: number): number[] {
  return Array.from({ length: count }, (_, bucket) => bucket);
}

export interface Share {
  /** How many buckets the replica has too many. */
  readonly surplus: number;
  readonly toTake: readonly number[];
}

/**
 * Replicas that see the same Leases ask for different buckets, and as few as can be change hands. None grows to more than
 * twice the largest, so the first one up leaves buckets for those that are still starting.
 */
export function shareOf(identity: string, replicas: readonly Replica[], count: number): Share {
  const sizeOf = ({ held, taking }: BucketClaim): number => held.length + taking.length;
  const claimed = new Set(replicas.flatMap(({ held, taking }) => [...held, ...taking]));
  const free = allBuckets(count).filter((bucket) => !claimed.has(bucket));
  const largestFirst = replicas.toSorted((a, b) => sizeOf(b) - sizeOf(a) || (a.identity < b.identity ? -1 : 1));
  const most = Math.max(Math.ceil(count * FIRST_STEP), ...replicas.map(({ held }) => 2 * held.length));
  for (const [rank, replica] of largestFirst.entries()) {
    const lacking = Math.floor(count / replicas.length) + Number(rank < count % replicas.length) - sizeOf(replica);
    const toTake = free.splice(0, Math.max(0, lacking));
    if (replica.identity === identity) {
      return { surplus: Math.max(0, -lacking), toTake: toTake.slice(0, Math.max(0, most - sizeOf(replica))) };
    }
  }
  return { surplus: 0, toTake: [] };
}
