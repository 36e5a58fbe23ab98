import type { Client, Write } from "../client/client.js";
import { getOrCreate } from "../core/collections.js";
import type { Informer } from "../informer/informer.js";
import { type Kind, resourceName } from "../resource/kind.js";
import type { StoredObject } from "../resource/metadata.js";
import { formatSelector, type Selector } from "../resource/selector.js";
import { KindCache } from "./kind-cache.js";

/** The caches that all of an operator's controllers share. */
export class Caches {
  readonly #client: Client;
  readonly #namespaces: readonly string[];
  readonly #caches = new Map<string, KindCache>();

  constructor(client: Client, namespaces: readonly string[]) {
    this.#client = client;
    this.#namespaces = namespaces;
  }

  get namespaces(): readonly string[] {
    return this.#namespaces;
  }

  get informers(): Informer<StoredObject>[] {
    return [...this.#caches.values()].flatMap((cache) => [...cache.informers.values()]);
  }

  get all(): KindCache[] {
    return [...this.#caches.values()];
  }

  /** Call it before the informers start. */
  acquire(kind: Kind, selector: Selector | undefined, metadataOnly: boolean): KindCache {
    const spec = { kind, labelSelector: formatSelector(selector), metadataOnly };
    const key = JSON.stringify([kind.apiVersion, resourceName(kind), spec.labelSelector, metadataOnly]);
    return getOrCreate(this.#caches, key, () => new KindCache(this.#client, spec, this.#namespaces));
  }

  noteWrite(write: Write): void {
    for (const cache of this.#caches.values()) {
      const { apiVersion, plural } = cache.spec.kind;
      if (apiVersion === write.kind.apiVersion && plural === write.kind.plural) cache.noteWrite(write);
    }
  }
}
