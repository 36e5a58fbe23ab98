// Starts and ends one controller's work on buckets. Who may have which is decided elsewhere.
import type { KindCache } from "../../cache/kind-cache.js";
import { bucketOf } from "../../resource/buckets.js";
import { type BucketCaches, listAgain } from "./bucket-caches.js";
import type { Handover, Part } from "./handover.js";

export class BucketWork {
  readonly #buckets: BucketCaches;
  readonly #handover: Handover;
  readonly #resources: KindCache;
  readonly #declared: readonly KindCache[];

  constructor(buckets: BucketCaches, handover: Handover, resources: KindCache, declared: readonly KindCache[]) {
    this.#buckets = buckets;
    this.#handover = handover;
    this.#resources = resources;
    this.#declared = declared;
  }

  /** Every cache is listed afresh, since this replica's watches may be behind what the last holder saw and did. */
  start(buckets: readonly number[]): Promise<void> {
    return this.#handover.join(this.#partOf(buckets), () => {
      this.#buckets.change(buckets, "add");
      return listAgain(this.#resources, this.#declared);
    });
  }

  /** For what other replicas have forwarded. */
  enqueue(keys: readonly string[] | "all"): void {
    this.#handover.enqueue(keys);
  }

  isBusy(bucket: number): boolean {
    return this.#handover.isBusy(this.#partOf([bucket]));
  }

  /** False if a run outlasts `patience`. The work on that bucket then goes on. */
  async stop(bucket: number, patience: Promise<void>): Promise<boolean> {
    const part = this.#partOf([bucket]);
    if (!(await this.#handover.drain(part, patience))) {
      this.#handover.resume(part);
      return false;
    }
    this.#handover.forget(part);
    this.#buckets.change([bucket], "remove");
    return true;
  }

  /** Frees the memory of the buckets that have been stopped. */
  shrink(): Promise<void> {
    return listAgain(
      this.#resources,
      this.#declared.filter(({ isPartial }) => isPartial),
    );
  }

  #partOf(buckets: readonly number[]): Part {
    const set = new Set(buckets);
    return ({ uid }) => set.has(bucketOf(uid, this.#buckets.count));
  }
}
