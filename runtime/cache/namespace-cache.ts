// One watch of one kind, with our own writes laid over what it has delivered.
// Promise: whatever a read has shown and is no longer so, handlers hear of.
// Race: an object that we made can go within a gap in the watch. No list then has it, so its delete is made up here.
import type { Client, Write } from "../client/client.js";
import { cachedForm } from "../informer/cached-form.js";
import { Informer } from "../informer/informer.js";
import type { EventHandler } from "../informer/options.js";
import { resourceName } from "../resource/kind.js";
import { compareVersions, controllerOf, type ObjectRef, type StoredObject } from "../resource/metadata.js";
import { selectorMatcher } from "../resource/selector.js";
import type { CacheSpec } from "./cluster.js";
import { OwnWrites } from "./own-writes.js";

const INDEXES = {
  namespace: ({ metadata }: StoredObject) => [metadata.namespace ?? ""],
  controller: (object: StoredObject) => {
    const owner = controllerOf(object);
    return owner ? [owner.uid] : [];
  },
};

/** What one watch has delivered, without our own writes. For tests. */
export interface WatchView {
  readonly spec: CacheSpec;
  readonly namespace: string | undefined;
  readonly objects: readonly StoredObject[];
}

export class NamespaceCache {
  /** Undefined if the watch spans all namespaces, or the kind has none. */
  readonly namespace: string | undefined;
  readonly #spec: CacheSpec;
  readonly #selects: ReturnType<typeof selectorMatcher>;
  readonly #informer: Informer<StoredObject>;
  readonly #ownWrites: OwnWrites;
  readonly #handlers = new Set<EventHandler<StoredObject>>();
  #versionBeforeList = "";
  /** `known`: a live read has shown a restore, and no list has followed. `listed`: the latest list was the first since one. */
  #restore: "none" | "known" | "listed" = "none";
  #synced = false;

  constructor(client: Client, spec: CacheSpec, namespace: string | undefined) {
    this.namespace = namespace;
    this.#spec = spec;
    this.#selects = selectorMatcher(spec.labelSelector);
    const progress = {
      listing: () => this.#listing(),
      listed: () => this.#listed(),
      bookmarked: () => this.#announceDeletes(this.#ownWrites.catchUp()),
    };
    const options = { ...spec, namespace, indexes: INDEXES, progress };
    this.#informer = new Informer(client, spec.kind, options);
    this.#ownWrites = new OwnWrites(this.#informer);
    const heard = ({ metadata }: StoredObject): void => this.#ownWrites.heardOf(metadata);
    this.#informer.on({ add: heard, update: (_, object) => heard(object), delete: heard });
  }

  /** Why it cannot be relied on at the moment. */
  get problem(): string | undefined {
    if (this.#informer.failure) return this.#informer.failure.message;
    return this.#synced ? undefined : `${resourceName(this.#spec.kind)} is still being listed`;
  }

  /** Whether the latest list showed a server that had been restored from a backup. */
  get wasRestored(): boolean {
    return this.#restore === "listed";
  }

  /** Resolves after the first list, and watches until `signal` aborts. */
  async start(signal: AbortSignal): Promise<void> {
    await this.#informer.run({ signal }).initialized;
    this.#synced = true;
  }

  /** Resolves once the cache is no older than this call. */
  catchUp(): Promise<void> {
    return this.#informer.relist();
  }

  catchUpWithRestore(): Promise<void> {
    this.#restore = "known";
    return this.catchUp();
  }

  on(handler: EventHandler<StoredObject>): () => void {
    const remove = this.#informer.on(handler);
    this.#handlers.add(handler);
    return () => {
      this.#handlers.delete(handler);
      remove();
    };
  }

  peek(ref: ObjectRef): StoredObject | undefined {
    return this.#ownWrites.view(ref);
  }

  list(): StoredObject[] {
    return this.#ownWrites.viewAll(this.#informer.store.list());
  }

  byIndex(name: keyof typeof INDEXES, value: string): StoredObject[] {
    const candidates = this.#ownWrites.viewAll(this.#informer.store.byIndex(name, value));
    return candidates.filter((object) => INDEXES[name](object).includes(value));
  }

  noteWrite({ ref, object, uid, gone }: Write): void {
    if (gone) this.#ownWrites.noteDeleted(ref, uid, object?.metadata.resourceVersion);
    else if (object) this.noteLive(object);
  }

  noteLive(object: StoredObject): void {
    const { metadata } = object;
    if (!this.#ownWrites.isNews(metadata, metadata.resourceVersion)) return;
    if (this.#selects(metadata.labels)) {
      const { kind, metadataOnly } = this.#spec;
      this.#ownWrites.noteStored(cachedForm(kind, object, metadataOnly, this.#informer.store.get(metadata)));
    } else {
      this.#ownWrites.noteMovedOutOfSelector(metadata, metadata.resourceVersion);
    }
  }

  inspect(): WatchView {
    return { spec: this.#spec, namespace: this.namespace, objects: this.#informer.store.list() };
  }

  #listing(): void {
    this.#versionBeforeList = this.#informer.resourceVersion;
    this.#ownWrites.listBegan();
  }

  #listed(): void {
    const wentBack = compareVersions(this.#informer.resourceVersion, this.#versionBeforeList) < 0;
    this.#restore = wentBack || this.#restore === "known" ? "listed" : "none";
    this.#announceDeletes(this.#ownWrites.listStored());
  }

  /** They follow the list's own events. */
  #announceDeletes(vanished: readonly StoredObject[]): void {
    for (const object of vanished) {
      queueMicrotask(() => {
        for (const handler of this.#handlers) handler.delete?.(object, { finalStateUnknown: true });
      });
    }
  }
}
