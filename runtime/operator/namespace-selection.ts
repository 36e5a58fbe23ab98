// Keeps the caches' namespaces equal to those that a label selector picks.
// Promise: a namespace leaves only if the server has said so. While the Namespaces cannot be read, nothing changes.
import type { CacheSet } from "../cache/cache-set.js";
import type { Client } from "../client/client.js";
import { abortable, deferred } from "../core/async.js";
import { createInformer, type Informer } from "../informer/informer.js";
import { Namespace } from "../resource/kinds.generated.js";
import type { StoredObject } from "../resource/metadata.js";

export class NamespaceSelection {
  readonly #client: Client;
  readonly #caches: CacheSet;
  readonly #informer: Informer<StoredObject>;
  #changed = deferred();

  constructor(client: Client, caches: CacheSet, labelSelector: string) {
    this.#client = client;
    this.#caches = caches;
    this.#informer = createInformer(client, Namespace, { labelSelector, metadataOnly: true });
    const heard = (): void => this.#changed.resolve();
    this.#informer.on({ add: heard, delete: heard });
  }

  get problems(): string[] {
    return this.#informer.failure ? [this.#informer.failure.message] : [];
  }

  /** Resolves once the namespaces that match now have joined. It follows them until `signal` aborts. */
  async start(signal: AbortSignal): Promise<void> {
    await this.#informer.run({ signal }).initialized;
    await this.#update();
    const follow = async (): Promise<void> => {
      for (;;) await abortable(this.#changed.promise, signal).then(() => this.#update());
    };
    follow().catch(
      (error: unknown) => signal.aborted || this.#client.logger.error("Namespaces are no longer followed", { error }),
    );
  }

  /** Changes that come during one update share the next. */
  async #update(): Promise<void> {
    this.#changed = deferred();
    const selected = new Set(this.#informer.store.list().map(({ metadata }) => metadata.name));
    const watched = new Set(this.#caches.namespaces);
    const [joining, leaving] = [
      [...selected].filter((it) => !watched.has(it)),
      [...watched].filter((it) => !selected.has(it)),
    ];
    await Promise.all([this.#caches.join(joining), this.#caches.leave(leaving)]);
    for (const namespace of joining) this.#client.logger.info("A namespace has joined", { namespace });
    for (const namespace of leaving) this.#client.logger.info("A namespace has left", { namespace });
  }
}
