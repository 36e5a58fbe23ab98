// The Leases that a candidate has seen, and how long each holder's term may still run. Their own times are never trusted.
import { jsonEqual } from "../../core/json.js";
import { keyOf } from "../../resource/metadata.js";
import type { StoredLease } from "./claim.js";

export interface Seen {
  readonly lease: StoredLease;
  readonly isDeleted: boolean;
  /** By our own clock. In the past for a Lease that is vacant or has expired. */
  readonly heldUntilMs: number;
}

function endOfTerm({ spec }: StoredLease, nowMs: number): number {
  return spec?.holderIdentity ? nowMs + (spec.leaseDurationSeconds ?? 0) * 1000 : -Infinity;
}

/** A holder that makes its Lease again holds the same term. Anyone else who takes the name does not end that term. */
export function isMadeAgain(deleted: StoredLease, lease: StoredLease): boolean {
  return (
    keyOf(deleted.metadata) === keyOf(lease.metadata) && deleted.spec?.holderIdentity === lease.spec?.holderIdentity
  );
}

export class SeenLeases {
  /** By uid. */
  #seen = new Map<string, Seen>();

  /** Those that exist come first. */
  get all(): Seen[] {
    return [...this.#seen.values()];
  }

  /** `leases` are all that exist. One that has gone stays for a whole term, as its holder may just have renewed it. */
  observe(leases: readonly StoredLease[], nowMs: number): void {
    const next = new Map<string, Seen>();
    for (const lease of leases) {
      const before = this.#seen.get(lease.metadata.uid);
      const isUnchanged = before !== undefined && jsonEqual(before.lease.spec, lease.spec);
      const heldUntilMs = isUnchanged ? before.heldUntilMs : endOfTerm(lease, nowMs);
      next.set(lease.metadata.uid, { lease, isDeleted: false, heldUntilMs });
    }
    for (const [uid, seen] of this.#seen) {
      if (next.has(uid) || seen.heldUntilMs <= nowMs || leases.some((it) => isMadeAgain(seen.lease, it))) continue;
      next.set(uid, seen.isDeleted ? seen : { ...seen, isDeleted: true, heldUntilMs: endOfTerm(seen.lease, nowMs) });
    }
    this.#seen = next;
  }
}
