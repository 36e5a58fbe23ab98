import type { Client } from "../client/client.js";
import { collectionRequest } from "../client/list-watch.js";
import { abortable, deferred, onAbort, sharedAbortController } from "../core/async.js";
import type { Logger } from "../core/logger.js";
import { type Kind, resourceName, type Stored } from "../resource/kind.js";
import type { StoredObject } from "../resource/metadata.js";
import { cachedForm } from "./cached-form.js";
import { Listener } from "./listener.js";
import type { Change, EventHandler, InformerOptions, Subset } from "./options.js";
import { Reflector, type Sink } from "./reflector.js";
import { type Index, ObjectStore, type Store } from "./store.js";
import type { WatchEvent } from "./watch.js";

/** A running informer. Neither promise has to be observed. */
export interface InformerRun {
  /** Resolves once the handlers have had the first list. Rejects if the informer ends before that. */
  readonly initialized: Promise<void>;
  /** Resolves once stopped. Rejects only past `abortAfterErrorCount`. */
  readonly done: Promise<void>;
  /** Ends any request or wait at once. No handler is called afterwards. */
  readonly stop: () => Promise<void>;
}

/** Keeps a cache equal to the server, and tells handlers of each change. Get one from `createInformer`. */
export class Informer<T extends StoredObject> {
  /** @internal */
  readonly client: Client;
  /** @internal */
  readonly kind: Kind;
  readonly #options: InformerOptions<T>;
  readonly #logger: Logger;
  readonly #store: ObjectStore<T>;
  readonly #reflector: Reflector<T>;
  readonly #listeners = new Set<Listener<T>>();
  readonly #initialized = deferred();
  readonly #ended = sharedAbortController();
  #listed = false;
  #started = false;

  /** @internal */
  constructor(client: Client, kind: Kind, options: InformerOptions<T>) {
    // A bad selector or namespace fails here, and not for ever in the loop.
    collectionRequest(kind, options, {});
    this.client = client;
    this.kind = kind;
    this.#options = options;
    this.#logger = options.logger ?? client.logger;
    this.#store = new ObjectStore(options.indexes ?? {}, (error) => this.#logger.error("An index failed", { error }));
    const sink: Sink<T> = {
      listing: () => options.progress?.listing(),
      adopt: (item) => this.#adopt(item),
      listed: (items) => this.#takeList(items),
      event: (event) => this.#takeEvent(event),
    };
    this.#reflector = new Reflector(client, kind, options, sink, this.#logger);
  }

  /** The cache. It is empty until the first list. */
  get store(): Store<T> {
    return this.#store;
  }

  /** Why the informer is not watching at the moment. It names a missing permission or CRD. */
  get failure(): Error | undefined {
    return this.#reflector.failure;
  }

  /** @internal */
  lookUp(index: Index<T>, value: string): ReadonlySet<T> {
    return this.#store.lookUp(index, value);
  }

  /** @internal False while an optional kind is absent. */
  get isServed(): boolean {
    return this.#reflector.isServed;
  }

  /** @internal */
  get subset(): Subset | undefined {
    return this.#reflector.subset;
  }

  /** @internal How far the store has come. */
  get resourceVersion(): string {
    return this.#reflector.resourceVersion;
  }

  /**
   * Adds a handler, which first gets an add for every stored object. A handler that throws gets that event again
   * later, unless it throws a `TerminalError`. Returns the function that removes it.
   */
  on(handler: EventHandler<T>): () => void {
    const listener = new Listener(handler, this.client.clock, this.#logger);
    this.#listeners.add(listener);
    listener.push(this.#store.list().map((object) => ({ type: "add", object, initial: true })));
    return () => {
      listener.stop();
      this.#listeners.delete(listener);
    };
  }

  /** @internal Returns the function that stops listening. */
  onEnd(listener: () => void): () => void {
    return onAbort(this.#ended.signal, listener);
  }

  /** @internal Resolves once the store is no older than this call. */
  relist(): Promise<void> {
    return abortable(this.#reflector.relist(), this.#ended.signal);
  }

  /** Starts listing and watching. An informer runs once. */
  run(options: { readonly signal?: AbortSignal | undefined } = {}): InformerRun {
    if (this.#started) throw new Error("This informer has already run. Create another.");
    this.#started = true;
    const controller = sharedAbortController(options.signal);
    const done = deferred();
    const end = (error: unknown): void => {
      controller.abort();
      this.#ended.abort();
      for (const listener of this.#listeners) listener.stop();
      this.#initialized.reject(error);
    };
    const early = (): Error => this.failure ?? new Error(`The informer of ${resourceName(this.kind)} was stopped.`);
    this.#reflector.run(controller.signal).then(
      () => done.resolve(end(early())),
      (error) => {
        end(error);
        done.reject(error);
      },
    );
    const stop = (): Promise<void> => {
      end(early());
      return done.promise.catch(() => undefined);
    };
    return { initialized: this.#initialized.promise, done: done.promise, stop };
  }

  /** An unchanged object keeps its identity, so a relist does not double the memory. */
  #adopt(item: StoredObject): T {
    const known = this.#store.get(item.metadata);
    const { uid, resourceVersion } = item.metadata;
    if (known?.metadata.resourceVersion === resourceVersion && known.metadata.uid === uid) return known;
    return this.#formOf(item, known, "list");
  }

  #formOf(item: StoredObject, previous: T | undefined, from: "list" | "watch"): T {
    const { form, metadataOnly } = this.#options;
    return form ? form.of(item, previous, from) : (cachedForm(this.kind, item, metadataOnly, previous) as T);
  }

  #takeList(items: readonly T[]): void {
    const initial = !this.#listed;
    this.#listed = true;
    const changes = this.#store.replace(items, initial);
    this.#options.progress?.listed();
    const isNews = (change: Change<T>): boolean =>
      change.type === "update" ? change.old !== change.object : change.type === "delete";
    this.#publish(this.#options.skipAddEventsOnResync ? changes.filter(isNews) : changes);
    if (initial) {
      void Promise.all([...this.#listeners].map((it) => it.caughtUp())).then(() => this.#initialized.resolve());
    }
  }

  #takeEvent({ type, object }: WatchEvent): void {
    if (type === "BOOKMARK") return this.#options.progress?.bookmarked();
    if (object.kind !== this.kind.kind && object.kind !== "PartialObjectMetadata") {
      return this.#logger.warn("A watch sent an object of another kind", {
        expected: this.kind.kind,
        got: object.kind,
      });
    }
    const known = this.#store.get(object.metadata);
    if (this.subset?.includes(object) === false) return known && this.#publish(this.#store.remove(known));
    const cached = this.#formOf(object, known, "watch");
    this.#publish(type === "DELETED" ? this.#store.remove(cached) : this.#store.put(cached));
  }

  #publish(changes: readonly Change<T>[]): void {
    // A handler added by a handler has already had these from the store.
    for (const listener of [...this.#listeners]) listener.push(changes);
  }
}

/** An informer that caches only metadata. */
export function createInformer(
  client: Client,
  kind: Kind,
  options: InformerOptions<StoredObject> & { readonly metadataOnly: true },
): Informer<StoredObject>;
/** An informer of a kind. Add handlers with `on`, then call `run`. */
export function createInformer<K extends Kind>(
  client: Client,
  kind: K,
  options?: InformerOptions<Stored<K>> & { readonly metadataOnly?: false | undefined },
): Informer<Stored<K>>;
export function createInformer(
  client: Client,
  kind: Kind,
  options: InformerOptions<StoredObject> = {},
): Informer<StoredObject> {
  return new Informer(client, kind, options);
}
