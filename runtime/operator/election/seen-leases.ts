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

export class SeenLeases {
  #seen = new Map<string, Seen>();

  get all(): Seen[] {
    return [...this.#seen.values()];
  }

  /** `leases` are all that exist. One that has gone stays for a whole term, as its holder may just have renewed it. */
  observe(leases: readonly StoredLease[], nowMs: number): void {
    const next = new Map<string, Seen>();
    for (const [key, seen] of this.#seen) {
      if (seen.heldUntilMs <= nowMs) continue;
      next.set(key, seen.isDeleted ? seen : { ...seen, isDeleted: true, heldUntilMs: endOfTerm(seen.lease, nowMs) });
    }
    for (const lease of leases) {
      const before = this.#seen.get(keyOf(lease.metadata));
      const isUnchanged = before?.lease.metadata.uid === lease.metadata.uid && jsonEqual(before.lease.spec, lease.spec);
      const heldUntilMs = isUnchanged ? before.heldUntilMs : endOfTerm(lease, nowMs);
      next.set(keyOf(lease.metadata), { lease, isDeleted: false, heldUntilMs });
    }
    this.#seen = next;
  }
}
