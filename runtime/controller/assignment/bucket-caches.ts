// Narrows one controller's caches to the buckets that this replica holds.
// Promise: the server is asked to filter, and every object is filtered here too, since an older server ignores the request.
import type { KindCache } from "../../cache/kind-cache.js";
import type { Subset } from "../../informer/options.js";
import { BUCKET_LABEL, otherSlotLabels, shardSelectorFor, slotOf, slotsIn } from "../../resource/buckets.js";
import { type Kind, sameKind } from "../../resource/kind.js";
import { controllerOf } from "../../resource/metadata.js";

export class BucketCaches {
  readonly count: number;
  readonly #kind: Kind;
  #buckets: ReadonlySet<number> = new Set();
  #slots: ReadonlySet<number> = new Set();

  constructor(kind: Kind, count: number) {
    this.#kind = kind;
    this.count = count;
  }

  /** The part of all resources that this replica has. */
  readonly share = (): number => Math.max(1, this.#buckets.size) / this.count;

  covers(uid: string): boolean {
    return this.#slots.has(slotOf(uid));
  }

  /** It holds from each cache's next list. */
  change(buckets: readonly number[], how: "add" | "remove"): void {
    const kept = [...this.#buckets].filter((bucket) => !buckets.includes(bucket));
    this.#buckets = new Set(how === "add" ? [...kept, ...buckets] : kept);
    this.#slots = slotsIn(this.#buckets, this.count);
  }

  readonly resources = (): Subset => {
    const slots = this.#slots;
    return { shardSelector: shardSelectorFor(slots), includes: ({ metadata }) => slots.has(slotOf(metadata.uid)) };
  };

  /** All objects of a kind but the children of other buckets' resources. Some children have no label. */
  readonly children = (): Subset => {
    const slots = this.#slots;
    const others = new Set(otherSlotLabels(slots));
    return {
      labelSelector: others.size > 0 ? `${BUCKET_LABEL} notin (${[...others].join(",")})` : "",
      includes: (object) => {
        const owner = controllerOf(object);
        if (others.has(object.metadata.labels?.[BUCKET_LABEL] ?? "")) return false;
        return !owner || !sameKind(owner, this.#kind) || slots.has(slotOf(owner.uid));
      },
    };
  };
}

/** The children come first, so that no resource is in the cache without them. */
export async function listAgain(resources: KindCache, declared: readonly KindCache[]): Promise<void> {
  await Promise.all(declared.map((cache) => cache.refill()));
  await resources.refill();
}
