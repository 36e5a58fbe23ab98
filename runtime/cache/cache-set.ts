// The caches that all of an operator's controllers share: one for each kind, selector and form.
import type { Client, Write } from "../client/client.js";
import { getOrCreate } from "../core/collections.js";
import { resourceName } from "../resource/kind.js";
import type { CacheSpec } from "./cluster.js";
import { KindCache } from "./kind-cache.js";
import type { NamespaceCache, WatchView } from "./namespace-cache.js";

export class CacheSet {
  /** Empty if all are watched. */
  readonly namespaces: readonly string[];
  readonly #client: Client;
  readonly #caches = new Map<string, KindCache>();

  constructor(client: Client, namespaces: readonly string[]) {
    this.#client = client;
    this.namespaces = namespaces;
  }

  /** Call it before `start`. */
  acquire(spec: CacheSpec): KindCache {
    const { kind, labelSelector, metadataOnly } = spec;
    const key = JSON.stringify([kind.apiVersion, resourceName(kind), labelSelector, metadataOnly]);
    return getOrCreate(this.#caches, key, () => new KindCache(this.#client, spec, this.namespaces));
  }

  /** Resolves once every cache has had its first list. They watch until `signal` aborts. */
  async start(signal: AbortSignal): Promise<void> {
    await Promise.all(this.#watches().map((watch) => watch.start(signal)));
  }

  /** Which caches are not synced or not watching, and why. */
  problems(): string[] {
    return this.#watches().flatMap((watch) => watch.problem ?? []);
  }

  noteWrite(write: Write): void {
    for (const cache of this.#caches.values()) {
      const { apiVersion, plural } = cache.spec.kind;
      if (apiVersion === write.kind.apiVersion && plural === write.kind.plural) cache.noteWrite(write);
    }
  }

  inspect(): WatchView[] {
    return this.#watches().map((watch) => watch.inspect());
  }

  #watches(): NamespaceCache[] {
    return [...this.#caches.values()].flatMap((cache) => cache.watches);
  }
}
