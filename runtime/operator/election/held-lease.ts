// Writes one Lease by the same rules as client-go, so that the two can contend for it.
import type { Client } from "../../client/client.js";
import type { RequestOptions } from "../../client/requester.js";
import { microTimestamp } from "../../core/clock.js";
import { isConflict, isForbidden, isNotFound } from "../../core/predicates.js";
import { Lease, type LeaseSpec } from "../../resource/kinds.generated.js";
import type { ObjectRef } from "../../resource/metadata.js";
import { scopeAnnotation, type StoredLease } from "./claim.js";
import type { LeaseScope } from "./scope.js";

export interface Holder {
  readonly identity: string;
  readonly leaseDurationMs: number;
  /** Undefined for a Lease that only keeps another program out. */
  readonly scope: LeaseScope | undefined;
}

/** `recreated`: it had been deleted, so others may not have seen it for a while. */
export type Renewal = "renewed" | "reread" | "recreated" | "lost";

/** Leaders that share a Lease renew it in turn. */
const MAX_REREADS = 3;

/** It fails with a conflict if the holder has renewed the Lease since it was read. */
export async function vacate(client: Client, lease: StoredLease, options: RequestOptions = {}): Promise<void> {
  const now = microTimestamp(client.clock.now());
  const spec = { ...lease.spec, holderIdentity: "", leaseDurationSeconds: 1, acquireTime: now, renewTime: now };
  await client.replace(Lease, { ...lease, spec }, options);
}

export class HeldLease {
  readonly #client: Client;
  readonly #ref: ObjectRef;
  readonly #holder: Holder;
  #lease: StoredLease | undefined;

  /** `lease` is as it was last read. */
  constructor(client: Client, ref: ObjectRef, lease: StoredLease | undefined, holder: Holder) {
    this.#client = client;
    this.#ref = { name: ref.name, namespace: ref.namespace };
    this.#lease = lease;
    this.#holder = holder;
  }

  /** Takes or renews it. It fails if another has written it since it was read. */
  async write(options: RequestOptions): Promise<void> {
    const old = this.#lease;
    const { scope } = this.#holder;
    const spec = this.#specAfter(old?.spec);
    const annotations = {
      ...old?.metadata.annotations,
      ...(scope && scopeAnnotation(scope, spec.leaseTransitions ?? 0)),
    };
    if (old) {
      const metadata = { ...old.metadata, annotations };
      this.#lease = await this.#client.replace(Lease, { ...old, metadata, spec }, options);
      return;
    }
    try {
      this.#lease = await this.#client.create(Lease, { metadata: { ...this.#ref, annotations }, spec }, options);
    } catch (error) {
      // The other program may have been removed with its namespace.
      if (scope || !(isForbidden(error) || isNotFound(error))) throw error;
    }
  }

  async renew(limit: () => RequestOptions): Promise<Renewal> {
    const uid = this.#lease?.metadata.uid;
    for (let rereads = 0; ; rereads++) {
      if (rereads > 0 || !this.#lease) this.#lease = await this.#client.get(Lease, this.#ref, limit());
      if (this.#lease && this.#lease.spec?.holderIdentity !== this.#holder.identity) return "lost";
      try {
        await this.write(limit());
        return this.#lease?.metadata.uid !== uid ? "recreated" : rereads > 0 ? "reread" : "renewed";
      } catch (error) {
        if (rereads === MAX_REREADS || (rereads > 0 && !isConflict(error))) throw error;
      }
    }
  }

  async release(): Promise<void> {
    const vacateIfOurs = async (): Promise<void> => {
      const lease = await this.#client.get(Lease, this.#ref);
      if (lease?.spec?.holderIdentity === this.#holder.identity) await vacate(this.#client, lease);
    };
    // A renewal that was abandoned on its way can still land, after our read.
    await vacateIfOurs().catch((error: unknown) => (isConflict(error) ? vacateIfOurs() : Promise.reject(error)));
  }

  #specAfter(old: LeaseSpec | undefined): LeaseSpec {
    const { identity, leaseDurationMs } = this.#holder;
    const now = microTimestamp(this.#client.clock.now());
    const isRenewal = old?.holderIdentity === identity;
    return {
      holderIdentity: identity,
      leaseDurationSeconds: Math.ceil(leaseDurationMs / 1000),
      acquireTime: isRenewal ? old.acquireTime : now,
      renewTime: now,
      leaseTransitions: old ? (old.leaseTransitions ?? 0) + (isRenewal ? 0 : 1) : 0,
    };
  }
}
