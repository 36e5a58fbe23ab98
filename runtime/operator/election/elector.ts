// Promise: of the processes whose scopes may overlap, at most one leads.
// A candidate writes a Lease that states its scope, and then lists the others. It leads only if none of those competes.
import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { Client } from "../../client/client.js";
import type { RequestOptions } from "../../client/transport/requester.js";
import { sharedAbortController } from "../../core/async.js";
import { pause } from "../../core/clock.js";
import type { Logger } from "../../core/logger.js";
import { isAlreadyExists, isConflict } from "../../core/predicates.js";
import { keyOf, type StringMap } from "../../resource/metadata.js";
import { type Claim, SHARED_IDENTITY, showsLastLeader, statedScope } from "./claim.js";
import { HeldLease, removeLedLast, vacate } from "./held-lease.js";
import { type LeaderElectionOptions, leaseTiming, type Timing } from "./options.js";
import { CompetingLeases } from "./competing-leases.js";
import { describeScope } from "./scope.js";

/** A leader whose Lease was deleted makes it again within one period. */
const PERIODS_TO_REAPPEAR = 1.5;
/** Candidates that keep meeting spread their tries over more and more periods, up to this many. */
const MAX_SPREAD_PERIODS = 16;

export interface ElectorOptions extends LeaderElectionOptions {
  /** Asked just before a Lease is taken. */
  readonly mayLead?: ((options: RequestOptions) => Promise<boolean>) | undefined;
  /** What else its Lease states, as of each write. */
  readonly annotations?: (() => StringMap | undefined) | undefined;
}

export class LeaderElector {
  readonly identity: string;
  readonly timing: Timing;
  readonly #client: Client;
  readonly #logger: Logger;
  readonly #claim: Claim;
  readonly #annotations: ElectorOptions["annotations"];
  readonly #mayLead: ElectorOptions["mayLead"];
  readonly #leases: CompetingLeases;
  readonly #countSlowPath: () => void;
  /** The Lease that it last tried to take. */
  #own: HeldLease | undefined;
  #shared: readonly HeldLease[] = [];
  #leadingUntilMs = -Infinity;
  readonly #renewalWaiters: (() => void)[] = [];
  /** Ends the wait for the next renewal. */
  #resting: AbortController | undefined;
  #failure: unknown;
  /** How many times in a row it has taken its Lease, and given it up for another candidate's. */
  #collisions = 0;
  /** Since when every look has left open whether a leader's Lease was just deleted. */
  #absentSinceMs: number | undefined;
  /** When a look last found that a Lease had gone. It may have been taken just before. */
  #deletionSeenMs = -Infinity;
  /** Whether it has seen a leader or been about to lead. It has followed the Leases ever since. */
  #hasSeenHolder = false;
  /** Whether it has led, and no other leader can have begun without taking or vacating its Lease. */
  #ledLast = false;
  /** The versions of the Leases at `lookAhead`, for as long as all are vacant and every look finds the same. */
  #vacantVersions: string | undefined;

  constructor(client: Client, claim: Claim, options: ElectorOptions) {
    const name = claim.leaseName;
    this.timing = leaseTiming(options);
    this.#logger = client.logger.child({ lease: name });
    const timeoutMs = Math.max(this.timing.renewDeadlineMs / 2, 1000);
    this.#client = client.derive({}, { timeoutMs, logger: this.#logger });
    this.#claim = claim;
    this.identity = options.identity || `${hostname()}_${randomUUID()}`;
    this.#mayLead = options.mayLead;
    this.#annotations = options.annotations;
    this.#leases = new CompetingLeases(this.#client, claim, options.namespace ?? client.namespace, this.identity);
    client.metrics.gauge("leader_election_master_status", "1 while leading.", { name }, () => Number(this.#leading));
    this.#countSlowPath = client.metrics.counter("leader_election_slowpath_total", "Renewals that had to re-read.", {
      name,
    });
  }

  /** Why the Leases could not be read or written at the last try. */
  get failure(): unknown {
    return this.#failure;
  }

  get #leading(): boolean {
    return this.#client.clock.elapsedMs() < this.#leadingUntilMs;
  }

  /** Goes by the clock and not by a timer, so it holds even for the first instruction after a freeze. */
  readonly assertLeading = (): void => {
    if (!this.#leading) throw new Error(`leader election lost: ${this.#claim.leaseName}`);
  };

  /** Whether another process may have led since `lookAhead`. */
  get followsAnother(): boolean {
    return this.#vacantVersions === undefined;
  }

  /** Call it before the caches are first listed. If nobody leads from now until we do, that list misses no leader's work. */
  async lookAhead(signal: AbortSignal): Promise<void> {
    try {
      await this.#look({ signal, maxRetries: 0 });
      if (this.#leases.competing.every(({ spec }) => !spec?.holderIdentity)) this.#vacantVersions = this.#versions;
    } catch {
      // `acquire` meets the same failure, and reports it.
    }
  }

  /** Waits to become the leader. False if `signal` aborts first. */
  async acquire(signal: AbortSignal): Promise<boolean> {
    const { clock } = this.#client;
    let announced: string | undefined;
    while (!signal.aborted) {
      const collisionsBefore = this.#collisions;
      if (await this.#attempt(() => this.#take({ signal }), signal)) return true;
      if (this.#collisions === collisionsBefore) this.#collisions = 0;
      const [leader] = this.#leases.leaders;
      const holder = leader?.lease.spec?.holderIdentity;
      if (leader && holder !== announced) {
        const scope = statedScope(leader.lease);
        const fields = { leader: holder, holds: keyOf(leader.lease.metadata), scope: scope && describeScope(scope) };
        this.#logger.info("Standing by", fields);
        announced = holder;
      }
      // client-go waits up to 2.2 periods. Within one period, a released Lease is taken sooner.
      // While there is none, it looks more often, so as not to miss one that is made again and deleted again.
      const periods = !leader && clock.elapsedMs() < this.#reappearsByMs ? 0.1 : 0.5 + Math.random() / 2;
      const waitMs = this.timing.retryPeriodMs * periods;
      const spreadPeriods = Math.min(2 ** this.#collisions / 2, MAX_SPREAD_PERIODS);
      if (this.#collisions > 1) await pause(this.timing.retryPeriodMs * spreadPeriods * Math.random(), signal, clock);
      const untilFreeMs = (leader?.heldUntilMs ?? this.#reappearsByMs) - clock.elapsedMs();
      await pause(untilFreeMs > 0 ? Math.min(waitMs, untilFreeMs + 1) : waitMs, signal, clock);
    }
    return false;
  }

  /** Renews until `signal` aborts. Rejects once leadership is lost. */
  async hold(signal: AbortSignal): Promise<void> {
    const { clock } = this.#client;
    const { retryPeriodMs, renewDeadlineMs } = this.timing;
    const leftMs = (): number => Math.max(0, this.#leadingUntilMs - clock.elapsedMs());
    const limit = (): RequestOptions => ({ signal, timeoutMs: Math.min(leftMs(), renewDeadlineMs / 2) });
    let mustLook = false;
    const renew = async (): Promise<boolean> => {
      // If this throws, the Lease may have been made again with no word of it.
      const [wasInDoubt, leases] = [mustLook, this.#own ? [this.#own, ...this.#shared] : []];
      mustLook = true;
      const renewals = await Promise.all(leases.map((it) => it.renew(limit)));
      if (renewals[0] !== "renewed") this.#countSlowPath();
      if (wasInDoubt || renewals[0] === "recreated") this.#ledLast = await this.#isAlone(limit());
      const isLost = renewals.includes("lost") || !this.#ledLast;
      mustLook = false;
      if (isLost) this.#leadingUntilMs = -Infinity;
      return !isLost;
    };
    // Those whose renewal has failed wait for the next period.
    for (let disappointed = 0; ;) {
      this.#resting = sharedAbortController(signal);
      if (this.#renewalWaiters.length <= disappointed) {
        await pause(Math.min(retryPeriodMs, leftMs()), this.#resting.signal, clock);
      }
      this.#resting.abort();
      if (signal.aborted) return;
      this.assertLeading();
      const waiting = this.#renewalWaiters.length;
      const isRenewed = await this.#attempt(renew, signal);
      for (const resolve of this.#renewalWaiters.splice(0, isRenewed ? waiting : 0)) resolve();
      disappointed = isRenewed ? 0 : waiting;
    }
  }

  /** Resolves once a renewal that began after this call has succeeded. */
  renewSoon(): Promise<void> {
    return new Promise((resolve) => {
      this.#renewalWaiters.push(resolve);
      this.#resting?.abort();
    });
  }

  /** Lets a standby take over at once. Call it only after all work has stopped. Shared Leases are left to expire. */
  async release(): Promise<void> {
    this.#leadingUntilMs = -Infinity;
    try {
      await this.#own?.release({ ledLast: this.#ledLast });
    } catch (error) {
      this.#logger.warn("The Lease was not released, so a standby must wait for it to expire", { error });
    }
  }

  get #versions(): string {
    return this.#leases.competing.map(({ metadata }) => metadata.resourceVersion).join();
  }

  get #reappearsByMs(): number {
    return (
      Math.max(this.#absentSinceMs ?? -Infinity, this.#deletionSeenMs) + PERIODS_TO_REAPPEAR * this.timing.retryPeriodMs
    );
  }

  /** Leadership counts from before the request, since others may have seen the write at any time after that. */
  async #attempt(take: () => Promise<boolean>, signal: AbortSignal): Promise<boolean> {
    const startedMs = this.#client.clock.elapsedMs();
    try {
      const taken = await take();
      this.#failure = undefined;
      if (taken) this.#leadingUntilMs = startedMs + this.timing.renewDeadlineMs;
      return taken && this.#leading;
    } catch (error) {
      if (signal.aborted || isConflict(error) || isAlreadyExists(error)) return false;
      this.#failure = error;
      this.#logger.warn("The Lease cannot be read or written", { error });
      return false;
    }
  }

  async #look(options: RequestOptions): Promise<void> {
    const before = this.#leases.competing;
    await this.#leases.look(options);
    const { competing, leaders } = this.#leases;
    const nowMs = this.#client.clock.elapsedMs();
    if (before.some((lease) => this.#leases.hasGone(lease))) this.#deletionSeenMs = nowMs;
    this.#hasSeenHolder ||= leaders.length > 0;
    const isAbsent = !competing.some((lease) => this.#hasSeenHolder || showsLastLeader(this.#claim, lease));
    this.#absentSinceMs = isAbsent ? (this.#absentSinceMs ?? nowMs) : undefined;
  }

  async #isAlone(options: RequestOptions): Promise<boolean> {
    await this.#look(options);
    return this.#leases.leaders.length === 0;
  }

  async #take(options: RequestOptions): Promise<boolean> {
    const isFree = await this.#isAlone(options);
    if (this.#versions !== this.#vacantVersions) this.#vacantVersions = undefined;
    if (!isFree || this.#client.clock.elapsedMs() < this.#reappearsByMs) return false;
    if (this.#mayLead && !(await this.#mayLead(options))) return false;

    const { own, toShare } = this.#leases;
    const holder = {
      identity: this.identity,
      leaseDurationMs: this.timing.leaseDurationMs,
      scope: this.#claim.scope,
      annotations: this.#annotations,
    };
    const together = { ...holder, identity: SHARED_IDENTITY, scope: undefined, annotations: undefined };
    this.#own = new HeldLease(this.#client, own.ref, own.lease, holder);
    this.#shared = toShare.map(({ ref, lease }) => new HeldLease(this.#client, ref, lease, together));
    await this.#own.write(options);
    this.#hasSeenHolder = true;
    this.#ledLast = false;
    try {
      this.#ledLast = await this.#confirm(options);
      if (!this.#ledLast) this.#collisions++;
      return this.#ledLast;
    } finally {
      if (!this.#ledLast) await this.release();
    }
  }

  async #confirm(options: RequestOptions): Promise<boolean> {
    for (const shared of this.#shared) if (!(await shared.share(options))) return false;
    if (!(await this.#isAlone(options))) return false;
    // Otherwise each later candidate would wait out these terms again.
    for (const lease of this.#leases.expired) await vacate(this.#client, lease, options);
    for (const lease of this.#leases.competing) await removeLedLast(this.#client, lease, options);
    return true;
  }
}
