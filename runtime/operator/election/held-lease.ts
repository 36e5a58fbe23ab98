// Writes one Lease by the same rules as client-go, so that the two can contend for it.
import type { Client } from "../../client/client.js";
import type { RequestOptions } from "../../client/transport/requester.js";
import { microTimestamp } from "../../core/clock.js";
import { isAlreadyExists, isConflict, isForbidden, isNotFound } from "../../core/predicates.js";
import { Lease, type LeaseSpec } from "../../resource/kinds.generated.js";
import type { ObjectRef, StringMap } from "../../resource/metadata.js";
import { hasBeenUnscoped, LED_LAST, scopeAnnotation, type StoredLease, WAS_UNSCOPED } from "./claim.js";
import type { LeaseScope } from "./scope.js";

export interface Holder {
  readonly identity: string;
  readonly leaseDurationMs: number;
  /** Undefined for a Lease that only keeps another program out. */
  readonly scope: LeaseScope | undefined;
  /** What else each write states. */
  readonly annotations?: (() => StringMap | undefined) | undefined;
}

/** `recreated`: it had been deleted, so others may not have seen it for a while. */
export type Renewal = "renewed" | "reread" | "recreated" | "lost";

const MAX_REREADS = 3;

/** It fails with a conflict if the holder has renewed the Lease since it was read. */
export async function vacate(client: Client, lease: StoredLease, options: RequestOptions = {}): Promise<void> {
  const now = microTimestamp(client.clock.now());
  const spec = { ...lease.spec, holderIdentity: "", leaseDurationSeconds: 1, acquireTime: now, renewTime: now };
  await client.replace(Lease, { ...lease, spec }, options);
}

function withAnnotations(lease: StoredLease, annotations: StringMap): StoredLease {
  return { ...lease, metadata: { ...lease.metadata, annotations } };
}

function annotationsButLedLast(lease: StoredLease | undefined): StringMap {
  const { [LED_LAST]: _mark, ...others } = lease?.metadata.annotations ?? {};
  return others;
}

export async function removeLedLast(client: Client, lease: StoredLease, options: RequestOptions): Promise<void> {
  if (lease.metadata.annotations?.[LED_LAST] === undefined) return;
  try {
    await client.replace(Lease, withAnnotations(lease, annotationsButLedLast(lease)), options);
  } catch (error) {
    // Whoever else writes a released Lease removes the mark too.
    if (!isConflict(error)) throw error;
  }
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
      ...annotationsButLedLast(old),
      ...this.#holder.annotations?.(),
      ...(scope && scopeAnnotation(scope, spec.leaseTransitions ?? 0)),
      ...(scope && old && hasBeenUnscoped(old) && { [WAS_UNSCOPED]: "true" }),
    };
    if (old) {
      this.#lease = await this.#client.replace(Lease, { ...withAnnotations(old, annotations), spec }, options);
      return;
    }
    try {
      this.#lease = await this.#client.create(Lease, { metadata: { ...this.#ref, annotations }, spec }, options);
    } catch (error) {
      // The other program may have been removed with its namespace.
      if (scope || !(isForbidden(error) || isNotFound(error))) throw error;
    }
  }

  /** Takes a Lease that other leaders of ours may be writing too. False if another program has taken it. */
  async share(options: RequestOptions): Promise<boolean> {
    try {
      await this.write(options);
      return true;
    } catch (error) {
      if (!isConflict(error) && !isAlreadyExists(error)) throw error;
      this.#lease = undefined;
      return (await this.renew(() => options)) !== "lost";
    }
  }

  async renew(limit: () => RequestOptions): Promise<Renewal> {
    const uid = this.#lease?.metadata.uid;
    let firstRead: StoredLease | undefined;
    for (let rereads = 0; ; rereads++) {
      if (rereads > 0 || !this.#lease) {
        this.#lease = await this.#client.get(Lease, this.#ref, limit());
        firstRead ??= this.#lease;
      }
      if (this.#lease && this.#lease.spec?.holderIdentity !== this.#holder.identity) return "lost";
      if (firstRead && this.#isRenewedForUsSince(firstRead)) return "reread";
      try {
        await this.write(limit());
        return this.#lease?.metadata.uid !== uid ? "recreated" : rereads > 0 ? "reread" : "renewed";
      } catch (error) {
        if (rereads === MAX_REREADS || (rereads > 0 && !isConflict(error))) throw error;
      }
    }
  }

  async release({ ledLast }: { readonly ledLast: boolean }): Promise<void> {
    const vacateIfOurs = async (): Promise<void> => {
      const lease = await this.#client.get(Lease, this.#ref);
      if (lease?.spec?.holderIdentity !== this.#holder.identity) return;
      const annotations = {
        ...lease.metadata.annotations,
        ...this.#holder.annotations?.(),
        ...(ledLast && { [LED_LAST]: "true" }),
      };
      await vacate(this.#client, withAnnotations(lease, annotations));
    };
    // A renewal that was abandoned on its way can still land, after our read.
    await vacateIfOurs().catch((error: unknown) => (isConflict(error) ? vacateIfOurs() : Promise.reject(error)));
  }

  /** Any leader's renewal of a shared Lease counts for all, so none has to win a race with the others. */
  #isRenewedForUsSince(earlier: StoredLease): boolean {
    const { renewTime, leaseDurationSeconds = 0 } = this.#lease?.spec ?? {};
    const isLongEnough = leaseDurationSeconds * 1000 >= this.#holder.leaseDurationMs;
    return !this.#holder.scope && isLongEnough && renewTime !== earlier.spec?.renewTime;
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
