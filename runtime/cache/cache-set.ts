// The caches that all of an operator's controllers share: one for each kind, selector and form.
// Promise: a cache that is shown to be ahead of the server is listed again.
// Promise: of several namespaces, one that cannot be read is reported, and holds up no other.
// Race: after etcd is restored, a watch can go on as if nothing had happened. Only a live read shows it, by being
// older than what the cache held before that read was sent.
import type { Client, Write } from "../client/client.js";
import { abortable, deferred, onAbort, sharedAbortController } from "../core/async.js";
import { pause } from "../core/clock.js";
import { getOrCreate } from "../core/collections.js";
import type { Subset } from "../informer/options.js";
import { type Kind, resourceName } from "../resource/kind.js";
import { compareVersions, type ObjectRef, type StoredObject } from "../resource/metadata.js";
import type { CacheSpec } from "./cluster.js";
import { KindCache } from "./kind-cache.js";
import type { SharedCacheState, NamespaceCache, WatchView } from "./namespace-cache.js";
import { UnusedObjectBudget } from "./unused-object-budget.js";

/** How long a watch may take to deliver a delete that a live read has already shown. */
const DELETE_GRACE_MS = 10_000;

/** Hears of the namespaces that a selector picks. */
export interface NamespaceListener {
  /** Called just before the caches' handlers hear of what is in them. */
  joined(namespaces: readonly string[]): void;
  /** They stay until it resolves. What it gives is called just before they go. */
  leaving(namespaces: readonly string[]): Promise<() => void>;
}

export class CacheSet {
  readonly #given: readonly string[] | "selected";
  /** Each namespace that has joined, with what ends its watches. */
  readonly #joined = new Map<string, AbortController>();
  readonly #namespaceListeners = new Set<NamespaceListener>();
  readonly #client: Client;
  readonly #sharedState: SharedCacheState;
  readonly #caches = new Map<string, KindCache>();
  readonly #onDemand = new Set<KindCache>();
  readonly #stopped = sharedAbortController();
  /** Asking again would start their lists afresh, perhaps for ever. */
  readonly #catchingUp = new Set<KindCache>();
  readonly #onReadable = new Set<(watch: NamespaceCache) => void>();
  /** The namespaces that the log last called unreadable. */
  readonly #reported = new Set<string>();
  #recovery: Promise<unknown> | undefined;

  /** With `selected`, namespaces join and leave. */
  constructor(client: Client, namespaces: readonly string[] | "selected", unusedObjects = new UnusedObjectBudget()) {
    this.#client = client;
    this.#given = namespaces;
    const onRestore = (): void => void this.#recoverFromRestore();
    const onAccessChange =
      namespaces === "selected" || new Set(namespaces).size > 1
        ? (watch: NamespaceCache): void => this.#accessChanged(watch)
        : undefined;
    this.#sharedState = {
      client,
      unusedObjects,
      stopped: this.#stopped.signal,
      onRestore,
      onAccessChange,
    };
  }

  get watchesAll(): boolean {
    return this.#given !== "selected" && this.#given.length === 0;
  }

  get isSelecting(): boolean {
    return this.#given === "selected";
  }

  /** Those that are watched now. Empty if all are. */
  get namespaces(): readonly string[] {
    return this.#given === "selected" ? [...this.#joined.keys()] : this.#given;
  }

  /** Pending while the caches are listed again after a restore. Until then, some are from before it. */
  get recovery(): Promise<unknown> | undefined {
    return this.#recovery;
  }

  /** Call it before `start`. A cache with a `subset` is shared with nobody. */
  acquire(spec: CacheSpec, subset?: () => Subset): KindCache {
    const { kind, labelSelector, metadataOnly } = spec;
    const key = JSON.stringify([
      kind.apiVersion,
      resourceName(kind),
      labelSelector,
      metadataOnly,
      subset && this.#caches.size,
    ]);
    return getOrCreate(this.#caches, key, () => new KindCache({ ...this.#sharedState, subset }, spec, this.#given));
  }

  /** The caches of a second cluster, until `signal` aborts. They share this one's room for unused objects. */
  forCluster(client: Client, signal: AbortSignal): CacheSet {
    const caches = new CacheSet(client, [], this.#sharedState.unusedObjects);
    onAbort(signal, () => caches.#stopped.abort());
    return caches;
  }

  /** A cache of one user's own, until `signal` aborts. Its caller starts it. It never makes the operator unready. */
  open(spec: CacheSpec, namespace: string | undefined, signal: AbortSignal, onAccessChange: () => void): KindCache {
    const shared = { ...this.#sharedState, stopped: signal, onAccessChange, isOnDemand: true };
    const cache = new KindCache(shared, spec, namespace === undefined ? [] : [namespace]);
    this.#onDemand.add(cache);
    onAbort(signal, () => this.#onDemand.delete(cache));
    return cache;
  }

  /** Resolves once every cache has had its first list, but for namespaces that cannot be read while another can. */
  async start(signal: AbortSignal): Promise<void> {
    onAbort(signal, () => this.#stopped.abort());
    await Promise.all(this.#watches().map((watch) => watch.start()));
    if (!this.#sharedState.onAccessChange || this.isSelecting) return;
    for (const namespace of new Set(this.namespaces)) this.#reportAccess(namespace, this.#stopped.signal);
    const served = deferred();
    const check = (): void => void (this.#servesAny() && served.resolve());
    const stopChecking = this.onReadable(check);
    check();
    await abortable(served.promise, signal).finally(stopChecking);
  }

  /** Each joins once its watches have had their first lists, or are set aside. Until then it is not watched. */
  async join(namespaces: readonly string[]): Promise<void> {
    if (namespaces.length === 0) return;
    const caches = [...this.#caches.values()].filter(({ spec }) => spec.kind.scope === "Namespaced");
    const joining = namespaces.map((namespace) => {
      const ending = sharedAbortController(this.#stopped.signal);
      return {
        namespace,
        ending,
        watches: new Map(caches.map((cache) => [cache, cache.newWatch(namespace, ending.signal)])),
      };
    });
    await Promise.all(joining.flatMap(({ watches }) => [...watches.values()].map((watch) => watch.start())));
    for (const listener of this.#namespaceListeners) listener.joined(namespaces);
    for (const { namespace, ending, watches } of joining) {
      this.#joined.set(namespace, ending);
      for (const [cache, watch] of watches) cache.attach(watch);
      if (this.#whyUnreadable(namespace) !== undefined) this.#reported.add(namespace);
      this.#reportAccess(namespace, ending.signal);
    }
  }

  async leave(namespaces: readonly string[]): Promise<void> {
    if (namespaces.length === 0) return;
    const told = new Map<NamespaceListener, () => void>();
    // A controller may begin to work while another finishes its runs.
    for (const listener of this.#namespaceListeners) told.set(listener, await listener.leaving(namespaces));
    for (const finish of told.values()) finish();
    for (const namespace of namespaces) {
      for (const cache of this.#caches.values()) cache.detach(namespace);
      this.#joined.get(namespace)?.abort();
      this.#joined.delete(namespace);
      this.#reported.delete(namespace);
    }
  }

  /** Returns the function that stops listening. */
  onNamespaces(listener: NamespaceListener): () => void {
    this.#namespaceListeners.add(listener);
    return () => void this.#namespaceListeners.delete(listener);
  }

  /** Hears of each watch that can be read again. Returns the function that stops listening. */
  onReadable(listener: (watch: NamespaceCache) => void): () => void {
    this.#onReadable.add(listener);
    return () => void this.#onReadable.delete(listener);
  }

  /** Which caches are not synced or not watching, and why. An unreadable namespace counts only if all are. */
  problems(): string[] {
    const excused = this.isSelecting || this.#servesAny() ? this.#reported : undefined;
    return this.#watches().flatMap(({ namespace = "", problem }) => (excused?.has(namespace) ? [] : (problem ?? [])));
  }

  noteWrite(write: Write): void {
    for (const cache of this.#cachesOf(write.kind)) cache.noteWrite(write);
  }

  /** Call it as a live read is sent. Returns the function that takes the answer. */
  expectRead(kind: Kind, ref: ObjectRef): (live: StoredObject | undefined) => void {
    const expectations = this.#cachesOf(kind).flatMap((cache) => {
      const version = cache.covers(ref.namespace) ? cache.peek(ref)?.metadata.resourceVersion : undefined;
      return version === undefined ? [] : [{ cache, version }];
    });
    return (live) => {
      for (const { cache, version } of expectations) {
        if (!live) void this.#expectDelete(cache, ref, version);
        else if (compareVersions(live.metadata.resourceVersion, version) < 0) void this.#recoverFromRestore();
      }
    };
  }

  inspect(): WatchView[] {
    const open = [...this.#onDemand].flatMap(({ watches }) => watches.filter(({ failure }) => !failure));
    return [...this.#watches(), ...open].map((watch) => watch.inspect());
  }

  #whyUnreadable(namespace: string): string | undefined {
    return [...this.#caches.values()].map((cache) => cache.whyUnreadable(namespace)).find(Boolean);
  }

  #servesAny(): boolean {
    return this.namespaces.some((namespace) => this.#whyUnreadable(namespace) === undefined);
  }

  #accessChanged(watch: NamespaceCache): void {
    const { namespace = "", whyUnreadable: error } = watch;
    const { logger } = this.#client;
    if (error !== undefined) {
      if (this.#reported.has(namespace)) return;
      this.#reported.add(namespace);
      const fix = "If it has been deleted, take it out of the watched namespaces. Otherwise apply the RBAC again.";
      return logger.warn("A watched namespace cannot be read, so its resources wait", { namespace, error, fix });
    }
    if (this.#whyUnreadable(namespace) === undefined && this.#reported.delete(namespace)) {
      logger.info("A watched namespace is served again", { namespace });
    }
    for (const listener of this.#onReadable) listener(watch);
  }

  #reportAccess(namespace: string, until: AbortSignal): void {
    const help = "1 while a watched namespace cannot be read.";
    const read = (): number => Number(this.#reported.has(namespace));
    onAbort(until, this.#client.metrics.gauge("kubewright_namespace_unreadable", help, { watched: namespace }, read));
  }

  /** A lagging watch is the usual reason why a cached object is missing. A restore is the other. */
  async #expectDelete(cache: KindCache, ref: ObjectRef, version: string): Promise<void> {
    await pause(DELETE_GRACE_MS, this.#stopped.signal, this.#client.clock);
    if (cache.peek(ref)?.metadata.resourceVersion !== version || this.#catchingUp.has(cache)) return;
    this.#catchingUp.add(cache);
    await cache.catchUp().catch(() => undefined);
    this.#catchingUp.delete(cache);
  }

  /** A restore is of all kinds at once. */
  async #recoverFromRestore(): Promise<void> {
    if (this.#recovery) return;
    this.#client.logger.warn(
      "The API server has gone back in time, as after a restore, so every cache is listed again",
    );
    for (const { watches } of this.#onDemand) void Promise.allSettled(watches.map((it) => it.catchUpWithRestore()));
    this.#recovery = Promise.allSettled(this.#watches().map((watch) => watch.catchUpWithRestore()));
    await this.#recovery;
    this.#recovery = undefined;
  }

  #cachesOf({ apiVersion, plural }: Kind): KindCache[] {
    return [...this.#caches.values(), ...this.#onDemand].filter(
      ({ spec }) => spec.kind.apiVersion === apiVersion && spec.kind.plural === plural,
    );
  }

  #watches(): NamespaceCache[] {
    return [...this.#caches.values()].flatMap((cache) => cache.watches);
  }
}
