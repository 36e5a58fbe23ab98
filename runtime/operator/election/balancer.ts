// Shares a controller's buckets out among the replicas that lead together.
// Promise: no two replicas work on one bucket. A replica writes the buckets that it wants into its own Lease, and then
// lists the others. It works on those that no other live Lease names, and takes one out only once its runs have ended.
// So one renewal holds all of a replica's buckets, and they are free when that Lease is released or expires.
import { randomUUID } from "node:crypto";
import type { Client } from "../../client/client.js";
import type { BucketWork } from "../../controller/assignment/bucket-work.js";
import { abortable, onAbort, sharedAbortController } from "../../core/async.js";
import { pause } from "../../core/clock.js";
import type { Logger } from "../../core/logger.js";
import { Lease } from "../../resource/kinds.generated.js";
import type { StringMap } from "../../resource/metadata.js";
import { allBuckets, bucketsAnnotation, type Replica, shareOf, statedBuckets } from "./bucket-claims.js";
import { type Claim, hasOneHolder, isPeer } from "./claim.js";
import { ReceivedKeys, SentKeys } from "./forwarded-keys.js";
import { vacate } from "./held-lease.js";
import { SeenLeases } from "./seen-leases.js";

/** A replica whose Lease was deleted makes it again within one period. */
const PERIODS_TO_REAPPEAR = 1.5;
/** How long a forwarded key stays in the Lease. Each replica looks at least once in a period. */
const PERIODS_TO_READ = 15;

export interface BalancerParts {
  readonly client: Client;
  readonly logger: Logger;
  readonly claim: Claim;
  readonly count: number;
  readonly identity: string;
  /** That of the Leases. */
  readonly namespace: string;
  readonly retryPeriodMs: number;
  /** How long a bucket's runs may take to finish. After that the bucket stays, and another is tried. */
  readonly drainMs: number;
  /** Whether the controller has a `setup`, which alone gets `enqueue`. */
  readonly mayForward: boolean;
  /** Resolves once a renewal has stored the annotations as they are now. */
  readonly restate: () => Promise<void>;
}

type Stage = "taking" | "starting" | "working" | "stopping";

export class Balancer {
  readonly #parts: BalancerParts;
  readonly #seen = new SeenLeases();
  readonly #stages = new Map<number, Stage>();
  readonly #sent: SentKeys;
  readonly #received = new ReceivedKeys();
  #firstLookMs: number | undefined;
  #looking: Promise<unknown> = Promise.resolve();
  /** Undefined until this replica is ready to work. */
  #work: BucketWork | undefined;

  constructor(parts: BalancerParts) {
    this.#parts = parts;
    this.#sent = new SentKeys(randomUUID(), parts.mayForward);
  }

  get annotations(): StringMap {
    const [held, taking] = [this.#in("starting", "working", "stopping"), this.#in("taking")];
    return { ...bucketsAnnotation(this.#work && { held, taking }), ...this.#sent.annotation };
  }

  get working(): number[] {
    return this.#in("working");
  }

  /** Has the replica that holds this resource run it. The key goes with the next renewal. */
  forward(key: string): void {
    this.#sent.add(key, this.#parts.client.clock.elapsedMs());
  }

  /** Call it when nothing more can be forwarded, and before the Lease is released. */
  close(): void {
    this.#sent.close();
  }

  /** Call it early, so that the wait for a deleted Lease is over by the time this replica leads. */
  async lookAhead(signal: AbortSignal): Promise<void> {
    await this.#look(signal).catch(() => undefined);
  }

  /** Resolves once `signal` aborts. It rejects if another replica has one of our buckets. */
  async run(work: BucketWork, signal: AbortSignal): Promise<void> {
    const { client, logger, retryPeriodMs } = this.#parts;
    this.#work = work;
    this.#report(signal);
    let moving: Promise<void> | undefined;
    while (!signal.aborted) {
      const isKnown = await this.#look(signal).then(
        () => true,
        (error: unknown) =>
          void (signal.aborted || logger.warn("The other replicas' Leases cannot be read", { error })),
      );
      this.#sent.dropBefore(client.clock.elapsedMs() - PERIODS_TO_READ * retryPeriodMs);
      if (isKnown) this.#assertUndisputed();
      if (isKnown && !moving) {
        moving = this.#move(work, signal)
          .catch((error: unknown) => void (signal.aborted || logger.warn("Buckets could not be moved", { error })))
          .finally(() => {
            moving = undefined;
          });
      }
      await pause(retryPeriodMs * (0.5 + Math.random() / 2), signal, client.clock);
    }
  }

  #in(...stages: readonly Stage[]): number[] {
    return [...this.#stages].flatMap(([bucket, stage]) => (stages.includes(stage) ? bucket : [])).sort((a, b) => a - b);
  }

  #set(buckets: readonly number[], stage: Stage): void {
    for (const bucket of buckets) this.#stages.set(bucket, stage);
  }

  /** The other replicas whose terms may still run, also those whose Leases have been deleted. */
  get #others(): Replica[] {
    const { client, count } = this.#parts;
    const live = this.#seen.all.filter(({ heldUntilMs }) => client.clock.elapsedMs() < heldUntilMs);
    return live.flatMap(({ lease }) => {
      const claim = statedBuckets(lease, count);
      return claim ? { ...claim, identity: lease.spec?.holderIdentity ?? "" } : [];
    });
  }

  get #claimedByOthers(): Set<number> {
    return new Set(this.#others.flatMap(({ held, taking }) => [...held, ...taking]));
  }

  /** One at a time, so that an earlier list never replaces a later one. */
  #look(signal: AbortSignal): Promise<void> {
    const { client, claim, identity, namespace, retryPeriodMs } = this.#parts;
    const look = this.#looking.then(async () => {
      const limits = { signal, timeoutMs: Math.max(2 * retryPeriodMs, 1000) };
      const { items } = await client.list(Lease, { ...limits, namespace });
      const peers = items.filter((lease) => isPeer(claim, lease) && lease.spec?.holderIdentity !== identity);
      this.#seen.observe(peers, client.clock.elapsedMs());
      this.#firstLookMs ??= client.clock.elapsedMs();
      const forwarded = this.#received.take(this.#seen.all, client.clock.elapsedMs());
      this.#work?.enqueue(forwarded);
    });
    this.#looking = look.catch(() => undefined);
    return look;
  }

  /** Only a Lease that was deleted at the wrong moment can lead to this. */
  #assertUndisputed(): void {
    const ours = this.#in("starting", "working", "stopping");
    const live = this.#seen.all.filter(({ isDeleted }) => !isDeleted).map(({ lease }) => lease.spec?.holderIdentity);
    const rival = this.#others.find(
      ({ identity, held }) => live.includes(identity) && held.some((it) => ours.includes(it)),
    );
    if (rival) throw new Error(`leader election lost: ${rival.identity} holds one of this replica's buckets`);
  }

  async #move(work: BucketWork, signal: AbortSignal): Promise<void> {
    const { client, identity, count, retryPeriodMs } = this.#parts;
    const nowMs = client.clock.elapsedMs();
    // That fails if its holder has renewed it after all, and the next look then shows that.
    const expired = this.#seen.all.filter((it) => !it.isDeleted && hasOneHolder(it.lease) && it.heldUntilMs <= nowMs);
    for (const { lease } of expired) await vacate(client, lease, { signal });
    const own = { identity, held: this.working, taking: [] };
    const { surplus, toTake } = shareOf(identity, [own, ...this.#others], count);
    const mayHaveMissedOne = nowMs < (this.#firstLookMs ?? nowMs) + PERIODS_TO_REAPPEAR * retryPeriodMs;
    if (surplus > 0) await this.#give(surplus, work, signal);
    else if (toTake.length > 0 && !mayHaveMissedOne) await this.#take(toTake, work, signal);
  }

  async #take(buckets: readonly number[], work: BucketWork, signal: AbortSignal): Promise<void> {
    const { restate, logger } = this.#parts;
    let won: number[] = [];
    this.#set(buckets, "taking");
    try {
      await abortable(restate(), signal);
      await this.#look(signal);
      const claimed = this.#claimedByOthers;
      won = buckets.filter((bucket) => !claimed.has(bucket));
    } finally {
      for (const bucket of buckets) this.#stages.delete(bucket);
      this.#set(won, "starting");
    }
    if (won.length === 0) return;
    await abortable(work.start(won), signal);
    this.#set(won, "working");
    logger.info("Took buckets", { buckets: won.join(), holds: this.working.length });
  }

  async #give(surplus: number, work: BucketWork, signal: AbortSignal): Promise<void> {
    const { client, restate, drainMs, logger } = this.#parts;
    const byBusy = this.working.toReversed().map((bucket) => ({ bucket, busy: Number(work.isBusy(bucket)) }));
    const buckets = byBusy
      .sort((a, b) => a.busy - b.busy)
      .slice(0, surplus)
      .map(({ bucket }) => bucket);
    const draining = sharedAbortController(signal);
    const patience = pause(drainMs, draining.signal, client.clock);
    this.#set(buckets, "stopping");
    const stop = async (bucket: number): Promise<void> => {
      if (!(await work.stop(bucket, patience))) return this.#set([bucket], "working");
      this.#stages.delete(bucket);
      await abortable(restate(), signal);
    };
    await Promise.all(buckets.map(stop)).finally(() => draining.abort());
    const given = buckets.filter((bucket) => !this.#stages.has(bucket));
    if (given.length < buckets.length) logger.warn("A run has not finished in time, so its bucket stays for now");
    if (given.length === 0) return;
    logger.info("Gave up buckets", { buckets: given.toReversed().join(), holds: this.working.length });
    await abortable(work.shrink(), signal);
  }

  #report(signal: AbortSignal): void {
    const { client, claim, count } = this.#parts;
    const labels = { controller: claim.controller, ...(claim.shard && { shard: claim.shard }) };
    const unheld = (): number => {
      const held = new Set([...this.working, ...this.#others.flatMap((it) => it.held)]);
      return allBuckets(count).filter((bucket) => !held.has(bucket)).length;
    };
    const { metrics } = client;
    onAbort(
      signal,
      metrics.gauge(
        "kubewright_buckets_held",
        "Buckets on which this replica works.",
        labels,
        () => this.working.length,
      ),
    );
    onAbort(
      signal,
      metrics.gauge(
        "kubewright_buckets_unheld",
        "Buckets that no replica holds, as far as this one knows.",
        labels,
        unheld,
      ),
    );
  }
}
