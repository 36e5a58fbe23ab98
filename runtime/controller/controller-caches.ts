// The caches of one controller: that of its resources, and one for each kind that it has declared.
import type { CacheSet } from "../cache/cache-set.js";
import type { Cache, Cluster } from "../cache/cluster.js";
import type { KindCache } from "../cache/kind-cache.js";
import { cacheSpecFor } from "../cache/policy.js";
import type { Client } from "../client/client.js";
import { abortable } from "../core/async.js";
import { getOrCreate } from "../core/collections.js";
import { type Kind, kindId } from "../resource/kind.js";
import type { ObjectRef } from "../resource/metadata.js";
import { formatSelector, type Selector } from "../resource/selector.js";
import { BucketCaches } from "./assignment/bucket-caches.js";
import type { Definition } from "./define/definition.js";
import { ReadableCache } from "./tracking/readable-cache.js";
import { declaredKinds, useOf, WatchedKind } from "./tracking/watched-kind.js";

export interface CacheOptions {
  readonly caches: CacheSet;
  readonly labelSelector: Selector | undefined;
  /** Their number, under `scaleOut`. */
  readonly buckets: number | undefined;
}

export class ControllerCaches {
  readonly resources: KindCache;
  readonly buckets: BucketCaches | undefined;
  readonly #definition: Definition;
  // Both by `kindId`.
  readonly #watched = new Map<string, WatchedKind>();
  readonly #declared = new Map<string, KindCache>();

  /** `presenceChanged` is called when an optional kind comes or goes. */
  constructor(definition: Definition, options: CacheOptions, presenceChanged: (kind: Kind) => void) {
    const { kind } = definition;
    const labelSelector = formatSelector(options.labelSelector);
    this.#definition = definition;
    this.buckets = options.buckets === undefined ? undefined : new BucketCaches(kind, options.buckets);
    this.resources = options.caches.acquire({ kind, labelSelector, metadataOnly: false }, this.buckets?.resources);
    this.resources.addInterest("everything");
    for (const it of declaredKinds(definition)) this.#watch(it, options.caches, () => presenceChanged(it));
  }

  /** By `kindId`. */
  get watched(): ReadonlyMap<string, WatchedKind> {
    return this.#watched;
  }

  get declared(): KindCache[] {
    return [...this.#declared.values()];
  }

  get all(): KindCache[] {
    return [this.resources, ...this.#declared.values()];
  }

  of(kind: Kind): KindCache {
    const cache = this.#declared.get(kindId(kind));
    if (cache) return cache;
    throw new TypeError(`The controller "${this.#definition.name}" has not declared ${kind.kind}.`);
  }

  /** False for a resource that is not cached, as its bucket is then unknown. */
  isInOurBuckets(ref: ObjectRef): boolean {
    const uid = this.resources.covers(ref.namespace) ? this.resources.peek(ref)?.metadata.uid : undefined;
    return uid !== undefined && this.buckets?.covers(uid) === true;
  }

  /** What a run sees. */
  clusterThrough(client: Client): Cluster {
    const readable = new Map<KindCache, Cache>();
    const viewOf = (cache: KindCache): Cache =>
      cache.hasSeveralWatches ? getOrCreate(readable, cache, () => new ReadableCache(cache)) : cache;
    return { client, resources: viewOf(this.resources), cache: (kind) => viewOf(this.of(kind)) };
  }

  /** Resolves once all are no older than this call, or `signal` aborts. */
  async catchUp(signal: AbortSignal): Promise<void> {
    try {
      await abortable(Promise.all([...new Set(this.all)].map((cache) => cache.catchUp())), signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  #watch(kind: Kind, caches: CacheSet, presenceChanged: () => void): void {
    const { reads, writes, workloads } = this.#definition;
    const isOnlyOwned = ![...reads, ...writes, ...workloads].some((entry) => kindId(entry.kind) === kindId(kind));
    const subset = isOnlyOwned ? this.buckets?.children : undefined;
    const cache = caches.acquire(cacheSpecFor(useOf(kind, this.#definition)), subset);
    const watched = new WatchedKind(kind, this.#definition, {
      unsubscribed: (what) => cache.review(what),
      presenceChanged,
    });
    cache.addInterest(watched);
    this.#watched.set(kindId(kind), watched);
    this.#declared.set(kindId(kind), cache);
  }
}
