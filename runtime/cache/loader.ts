// Fetches the bodies that one watch lacks. Every request is a list, as `reads` gives no right to `get`.
// Promise: no request selects more than the watch does.
import type { Client } from "../client/client.js";
import { listAllPages, listPage, type Source } from "../client/list-watch.js";
import { getOrCreate } from "../core/collections.js";
import { listWatchError } from "../informer/list-watch-error.js";
import { keyOf, type StoredObject } from "../resource/metadata.js";
import { formatSelector } from "../resource/selector.js";
import type { CacheSpec, Selection } from "./cluster.js";
import type { Interests } from "./interests.js";
import { sizeOf, type UnusedObjectBudget } from "./unused-object-budget.js";
import { isStub } from "./stub.js";

/** Up to this many are fetched by name, and at once. */
const FEW = 8;
const TOO_LARGE = new Error("The objects would not fit in the spare room.");

/** The cache that a loader fills. */
export interface Fillable {
  readonly spec: CacheSpec;
  readonly namespace: string | undefined;
  /** Leaves out objects that the watch would drop. */
  readonly subsetSelector: string | undefined;
  peek(ref: StoredObject["metadata"]): StoredObject | undefined;
  noteLive(object: StoredObject): void;
  /** The server's list at `listVersion` has no object of this stub's name, or an older one. */
  noteContradiction(stub: StoredObject, live: StoredObject | undefined, listVersion: string): void;
}

export class Loader {
  readonly #client: Client;
  readonly #cache: Fillable;
  readonly #signal: AbortSignal;
  /** Runs that miss the same thing share one request. */
  readonly #onTheirWay = new Map<string, Promise<void>>();

  constructor(client: Client, cache: Fillable, signal: AbortSignal) {
    this.#client = client;
    this.#cache = cache;
    this.#signal = signal;
  }

  /** `selection` holds all of the stubs. */
  async fill(stubs: readonly StoredObject[], selection?: Selection): Promise<void> {
    if (selection && stubs.length > FEW) {
      const { namespace = this.#cache.namespace } = selection;
      const labelSelector = formatSelector({ matchExpressions: selection.requirements });
      await this.#shared(`${namespace} ${labelSelector}`, () => this.#fetch({ namespace, labelSelector }));
    }
    // What that list lacked has gone or changed its labels, and only its name tells which.
    const left = stubs.filter(({ metadata }) => isStub(this.#cache.peek(metadata)));
    for (let start = 0; start < left.length; start += FEW) {
      const some = left.slice(start, start + FEW);
      await Promise.all(some.map((stub) => this.#shared(keyOf(stub.metadata), () => this.#fetchByName(stub))));
    }
  }

  /** At the start: all bodies if there is room for them, and otherwise the children's. A miss makes up for a failure. */
  async warmUp(stubs: readonly StoredObject[], interests: Interests, unusedObjects: UnusedObjectBudget): Promise<void> {
    const { namespace } = this.#cache;
    const unwanted = stubs.filter((stub) => !interests.wants(stub)).length;
    if (stubs.length > 0) await this.#fetchIfRoom(unwanted, interests, unusedObjects).catch(() => undefined);
    for (const labelSelector of interests.childSelectors) {
      const lacksChild = stubs.some((stub) => interests.isChild(stub) && isStub(this.#cache.peek(stub.metadata)));
      if (lacksChild) await this.#fetch({ namespace, labelSelector }).catch(() => undefined);
    }
  }

  /** Metadata does not tell an object's size. So a sample goes first, and the list ends once the estimate is too high. */
  async #fetchIfRoom(unwanted: number, interests: Interests, { freeBytes }: UnusedObjectBudget): Promise<void> {
    const sizes = { count: 0, bytes: 0 };
    const weigh = (item: StoredObject): void => {
      if (interests.wants(item)) return;
      sizes.count++;
      sizes.bytes += sizeOf(item) - sizeOf(item.metadata.managedFields);
      if ((sizes.bytes / sizes.count) * unwanted > freeBytes) throw TOO_LARGE;
    };
    const { namespace, spec } = this.#cache;
    if (unwanted > FEW) await listPage(this.#client, spec.kind, this.#source({ namespace }), { limit: FEW }, weigh);
    await this.#fetch({ namespace }, weigh);
  }

  async #fetchByName(stub: StoredObject): Promise<void> {
    const { name, namespace } = stub.metadata;
    const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`;
    const source = { ...this.#source({ namespace }), fieldSelector };
    const { items, resourceVersion } = await listAllPages(this.#client, this.#cache.spec.kind, source, (item) => item);
    const live = items.find(({ metadata }) => metadata.name === name);
    if (live) this.#cache.noteLive(live);
    if (this.#cache.peek(stub.metadata) === stub) this.#cache.noteContradiction(stub, live, resourceVersion);
  }

  async #fetch(where: Narrowing, inspect?: (item: StoredObject) => void): Promise<void> {
    const labelSelector = [where.labelSelector, this.#cache.subsetSelector].filter(Boolean).join(",");
    await listAllPages(this.#client, this.#cache.spec.kind, this.#source({ ...where, labelSelector }), (item) => {
      inspect?.(item);
      this.#cache.noteLive(item);
    });
  }

  #source({ namespace, labelSelector }: Narrowing): Source & { signal: AbortSignal } {
    const { spec } = this.#cache;
    const both = [spec.labelSelector, labelSelector].filter(Boolean).join(",");
    return { namespace, labelSelector: both, metadataOnly: spec.metadataOnly, signal: this.#signal };
  }

  #shared(id: string, fetch: () => Promise<void>): Promise<void> {
    const { spec, namespace } = this.#cache;
    return getOrCreate(this.#onTheirWay, id, () =>
      fetch()
        .catch((error: unknown) => Promise.reject(listWatchError(spec.kind, namespace, error)))
        .finally(() => this.#onTheirWay.delete(id)),
    );
  }
}

interface Narrowing {
  readonly namespace: string | undefined;
  readonly labelSelector?: string;
}
