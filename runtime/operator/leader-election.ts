import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { Client } from "../client/client.js";
import { microTimestamp, pause } from "../core/clock.js";
import type { Logger } from "../core/logger.js";
import { isAlreadyExists, isConflict } from "../core/predicates.js";
import type { Stored } from "../resource/kind.js";
import { Lease, type LeaseSpec } from "../resource/kinds.generated.js";
import type { ObjectRef } from "../resource/metadata.js";

/** The defaults are client-go's. */
export interface LeaderElectionOptions {
  /** Where the Leases are. Default: the client's namespace. */
  readonly namespace?: string | undefined;
  /** Default: `<hostname>_<uuid>`. */
  readonly identity?: string | undefined;
  /** How long others wait for a silent leader. Default: 15 s. */
  readonly leaseDurationMs?: number | undefined;
  /** How long a leader goes on without a renewal. Default: 10 s. */
  readonly renewDeadlineMs?: number | undefined;
  /** Default: 2 s. */
  readonly retryPeriodMs?: number | undefined;
}

type Timing = Record<"leaseDurationMs" | "renewDeadlineMs" | "retryPeriodMs", number>;

/** Fills in the defaults. It throws if a leader could outlast its Lease. */
export function leaseTiming(options: LeaderElectionOptions): Timing {
  const { leaseDurationMs = 15_000, renewDeadlineMs = 10_000, retryPeriodMs = 2000 } = options;
  if (!(leaseDurationMs > renewDeadlineMs && renewDeadlineMs > 1.2 * retryPeriodMs && retryPeriodMs > 0)) {
    throw new RangeError("Leader election needs leaseDurationMs > renewDeadlineMs > 1.2 × retryPeriodMs > 0.");
  }
  return { leaseDurationMs, renewDeadlineMs, retryPeriodMs };
}

/** Holds one Lease, by the same rules as client-go, so that the two can contend for it. */
export class LeaderElector {
  /** Why the Lease could not be read or written at the last try. */
  failure: unknown;
  readonly #client: Client;
  readonly #logger: Logger;
  readonly #ref: ObjectRef;
  readonly #identity: string;
  readonly #leaseMs: number;
  readonly #deadlineMs: number;
  readonly #periodMs: number;
  readonly #countSlowPath: () => void;
  #lease: Stored<typeof Lease> | undefined;
  /** When the record was last seen to change, by our own clock. Its own times are never trusted. */
  #observedMs = 0;
  #leadingUntilMs = -Infinity;
  /** Whether every look at the Lease, from `lookAhead` on, has found it vacant and unchanged. */
  #hasStayedVacant = false;

  constructor(client: Client, name: string, options: LeaderElectionOptions) {
    const { leaseDurationMs, renewDeadlineMs, retryPeriodMs } = leaseTiming(options);
    [this.#leaseMs, this.#deadlineMs, this.#periodMs] = [leaseDurationMs, renewDeadlineMs, retryPeriodMs];
    this.#client = client.derive({}, { timeoutMs: Math.max(renewDeadlineMs / 2, 1000) });
    this.#ref = { name, namespace: options.namespace ?? client.namespace };
    this.#identity = options.identity || `${hostname()}_${randomUUID()}`;
    this.#logger = client.logger.child({ lease: name });
    client.metrics.gauge("leader_election_master_status", "1 while leading.", { name }, () => Number(this.#leading));
    this.#countSlowPath = client.metrics.counter("leader_election_slowpath_total", "Renewals that had to re-read.", {
      name,
    });
  }

  get #leading(): boolean {
    return this.#client.clock.elapsedMs() < this.#leadingUntilMs;
  }

  /** Goes by the clock and not by a timer, so it holds even for the first instruction after a freeze. */
  readonly assertLeading = (): void => {
    if (!this.#leading) throw new Error(`leader election lost: ${this.#ref.name}`);
  };

  /** Whether another process may have led since `lookAhead`. */
  get followsAnother(): boolean {
    return !this.#hasStayedVacant;
  }

  /** Call it before the caches are first listed. If nobody leads from now until we do, that list misses no leader's work. */
  async lookAhead(signal: AbortSignal): Promise<void> {
    try {
      this.#observe(await this.#client.get(Lease, this.#ref, { signal, maxRetries: 0 }));
      this.#hasStayedVacant = !this.#lease?.spec.holderIdentity;
    } catch {
      // `acquire` meets the same failure, and reports it.
    }
  }

  /** Waits to become the leader. False if `signal` aborts first. */
  async acquire(signal: AbortSignal): Promise<boolean> {
    let announced: string | undefined;
    while (!signal.aborted) {
      if (await this.#attempt(() => this.#readAndTake(signal), signal)) return true;
      const holder = this.#lease?.spec.holderIdentity;
      if (holder && holder !== announced) {
        this.#logger.info("Standing by", { leader: holder });
        announced = holder;
      }
      // client-go waits up to 2.2 periods. Within one period, a released Lease is taken sooner.
      const waitMs = this.#periodMs * (0.5 + Math.random() / 2);
      const untilExpiryMs = this.#expiresMs - this.#client.clock.elapsedMs();
      await pause(untilExpiryMs > 0 ? Math.min(waitMs, untilExpiryMs + 1) : waitMs, signal, this.#client.clock);
    }
    return false;
  }

  /** Renews until `signal` aborts. Rejects once leadership is lost. */
  async hold(signal: AbortSignal): Promise<void> {
    const { clock } = this.#client;
    const leftMs = (): number => Math.max(0, this.#leadingUntilMs - clock.elapsedMs());
    const renew = async (): Promise<boolean> => {
      const limit = (): { signal: AbortSignal; timeoutMs: number } => ({
        signal,
        timeoutMs: Math.min(leftMs(), this.#deadlineMs / 2),
      });
      try {
        return await this.#write(this.#record(this.#lease?.spec), limit());
      } catch {
        this.#countSlowPath();
      }
      this.#observe(await this.#client.get(Lease, this.#ref, limit()));
      if (!this.#lease || this.#lease.spec.holderIdentity === this.#identity) {
        return this.#write(this.#record(this.#lease?.spec), limit());
      }
      this.#leadingUntilMs = -Infinity;
      return false;
    };
    for (;;) {
      await pause(Math.min(this.#periodMs, leftMs()), signal, clock);
      if (signal.aborted) return;
      this.assertLeading();
      await this.#attempt(renew, signal);
    }
  }

  /** Lets a standby take over at once. Call it only after all work has stopped. */
  async release(): Promise<void> {
    this.#leadingUntilMs = -Infinity;
    try {
      // A renewal that was abandoned on its way can still land, after our read.
      await this.#vacate().catch((error: unknown) => (isConflict(error) ? this.#vacate() : Promise.reject(error)));
    } catch (error) {
      this.#logger.warn("The Lease was not released, so a standby must wait for it to expire", { error });
    }
  }

  async #vacate(): Promise<void> {
    this.#observe(await this.#client.get(Lease, this.#ref));
    if (this.#lease?.spec.holderIdentity !== this.#identity) return;
    const now = microTimestamp(this.#client.clock.now());
    await this.#write(
      { ...this.#lease.spec, holderIdentity: "", leaseDurationSeconds: 1, acquireTime: now, renewTime: now },
      {},
    );
  }

  get #expiresMs(): number {
    return this.#observedMs + (this.#lease?.spec.leaseDurationSeconds ?? 0) * 1000;
  }

  /** Leadership counts from before the request, since others may have seen the write at any time after that. */
  async #attempt(take: () => Promise<boolean>, signal: AbortSignal): Promise<boolean> {
    const startedMs = this.#client.clock.elapsedMs();
    try {
      const taken = await take();
      this.failure = undefined;
      if (taken) this.#leadingUntilMs = startedMs + this.#deadlineMs;
      return taken && this.#leading;
    } catch (error) {
      if (signal.aborted || isConflict(error) || isAlreadyExists(error)) return false;
      this.failure = error;
      this.#logger.warn("The Lease cannot be read or written", { error });
      return false;
    }
  }

  async #readAndTake(signal: AbortSignal): Promise<boolean> {
    const lease = await this.#client.get(Lease, this.#ref, { signal });
    if (lease?.metadata.resourceVersion !== this.#lease?.metadata.resourceVersion) this.#hasStayedVacant = false;
    this.#observe(lease);
    const holder = this.#lease?.spec.holderIdentity;
    if (holder && holder !== this.#identity && this.#client.clock.elapsedMs() < this.#expiresMs) return false;
    return this.#write(this.#record(this.#lease?.spec), { signal });
  }

  #record(old: LeaseSpec | undefined): LeaseSpec {
    const now = microTimestamp(this.#client.clock.now());
    const renewal = old?.holderIdentity === this.#identity;
    return {
      holderIdentity: this.#identity,
      leaseDurationSeconds: Math.ceil(this.#leaseMs / 1000),
      acquireTime: renewal ? old.acquireTime : now,
      renewTime: now,
      leaseTransitions: old ? (old.leaseTransitions ?? 0) + (renewal ? 0 : 1) : 0,
    };
  }

  async #write(spec: LeaseSpec, options: { signal?: AbortSignal; timeoutMs?: number }): Promise<true> {
    const lease = this.#lease;
    this.#observe(
      lease
        ? await this.#client.replace(Lease, { ...lease, spec }, options)
        : await this.#client.create(Lease, { metadata: this.#ref, spec }, options),
    );
    return true;
  }

  #observe(lease: Stored<typeof Lease> | undefined): void {
    if (JSON.stringify(lease?.spec) !== JSON.stringify(this.#lease?.spec)) {
      this.#observedMs = this.#client.clock.elapsedMs();
    }
    this.#lease = lease;
  }
}
