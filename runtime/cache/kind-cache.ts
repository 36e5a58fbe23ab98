import type { Client, Write } from "../client/client.js";
import { TerminalError } from "../core/errors.js";
import { cachedForm } from "../informer/cached-form.js";
import { Informer } from "../informer/informer.js";
import type { EventHandler } from "../informer/options.js";
import type { Kind } from "../resource/kind.js";
import { compareVersions, controllerOf, keyOf, type ObjectRef, type StoredObject } from "../resource/metadata.js";
import { selectorMatcher } from "../resource/selector.js";

export interface CacheSpec {
  readonly kind: Kind;
  readonly labelSelector: string;
  readonly metadataOnly: boolean;
}

/** What this process knows of an object that its watch has not yet delivered. */
interface Ahead {
  readonly ref: ObjectRef;
  /** Undefined if the object is gone or has left the selector. */
  readonly object: StoredObject | undefined;
  readonly version: string;
  /** A delete brings no version of its own, so it is tracked by uid. */
  readonly goneUid?: string | undefined;
}

const MAX_UNSEEN_DELETES = 256;

const INDEXES = {
  namespace: ({ metadata }: StoredObject) => [metadata.namespace ?? ""],
  controller: (object: StoredObject) => {
    const owner = controllerOf(object);
    return owner ? [owner.uid] : [];
  },
};

/** One kind across the watched namespaces. No read is older than this process's own last write. */
export class KindCache {
  readonly spec: CacheSpec;
  /** By namespace, or under "" for all of them. */
  readonly informers = new Map<string, Informer<StoredObject>>();
  readonly #selects: ReturnType<typeof selectorMatcher>;
  readonly #handlers = new Set<EventHandler<StoredObject>>();
  readonly #ahead = new Map<string, Ahead>();
  /** Objects that we deleted while they were not cached. A lagging watch may still add them. */
  readonly #unseenDeletes = new Set<string>();

  constructor(client: Client, spec: CacheSpec, namespaces: readonly string[]) {
    this.spec = spec;
    this.#selects = selectorMatcher(spec.labelSelector);
    for (const namespace of spec.kind.scope === "Namespaced" && namespaces.length > 0 ? namespaces : [""]) {
      const informer = new Informer(client, spec.kind, {
        ...spec,
        namespace: namespace || undefined,
        indexes: INDEXES,
      });
      const dropIfCaughtUp = ({ metadata }: StoredObject): void => void (this.#ahead.size > 0 && this.peek(metadata));
      informer.on({ add: dropIfCaughtUp, update: (_, object) => dropIfCaughtUp(object), delete: dropIfCaughtUp });
      let lastVersion = "";
      informer.onProgress = () => {
        const restored = compareVersions(informer.resourceVersion, lastVersion) < 0;
        lastVersion = informer.resourceVersion;
        for (const ahead of this.#ahead.values()) {
          if (restored && this.#informerFor(ahead.ref.namespace) === informer)
            this.#drop(ahead, informer.store.get(ahead.ref));
          else this.peek(ahead.ref);
        }
      };
      this.informers.set(namespace, informer);
    }
  }

  /** Hears of every change, in all watched namespaces. Returns the function that stops listening. */
  on(handler: EventHandler<StoredObject>): () => void {
    const removals = [...this.informers.values()].map((informer) => informer.on(handler));
    this.#handlers.add(handler);
    return () => {
      this.#handlers.delete(handler);
      for (const remove of removals) remove();
    };
  }

  covers(namespace: string | undefined): boolean {
    return this.informers.has("") || this.informers.has(namespace ?? "");
  }

  assertCovers(namespace: string | undefined): void {
    this.#informerFor(namespace);
  }

  peek(ref: ObjectRef): StoredObject | undefined {
    const informer = this.#informerFor(ref.namespace);
    const stored = informer.store.get(ref);
    const ahead = this.#ahead.size > 0 ? this.#ahead.get(keyOf(ref)) : undefined;
    if (ahead) {
      const stillCached = ahead.goneUid !== undefined && stored?.metadata.uid === ahead.goneUid;
      if (stillCached || compareVersions(informer.resourceVersion, ahead.version) < 0) return ahead.object;
      this.#drop(ahead, stored);
    }
    return stored && this.#unseenDeletes.has(stored.metadata.uid) ? undefined : stored;
  }

  /** With no namespace, all that are watched. */
  list(namespace: string | undefined): StoredObject[] {
    if (namespace === undefined)
      return this.#current([...this.informers.values()].flatMap(({ store }) => store.list()));
    const stored = this.#informerFor(namespace).store.byIndex("namespace", namespace);
    return this.#current(stored).filter(({ metadata }) => metadata.namespace === namespace);
  }

  controlledBy(uid: string): StoredObject[] {
    const stored = [...this.informers.values()].flatMap(({ store }) => store.byIndex("controller", uid));
    return this.#current(stored).filter((object) => controllerOf(object)?.uid === uid);
  }

  noteWrite({ ref, object, uid, gone }: Write): void {
    if (!this.covers(ref.namespace)) return;
    if (!gone) return object && this.noteLive(object);
    const cached = this.peek(ref);
    const version = (cached?.metadata.uid === uid ? cached : object)?.metadata.resourceVersion;
    if (
      version !== undefined &&
      (!cached || cached.metadata.uid === uid || compareVersions(cached.metadata.resourceVersion, version) < 0)
    ) {
      this.#ahead.set(keyOf(ref), { ref, object: undefined, version, goneUid: uid });
      this.peek(ref);
    }
    if (cached?.metadata.uid === uid || uid === undefined) return;
    this.#unseenDeletes.add(uid);
    if (this.#unseenDeletes.size > MAX_UNSEEN_DELETES)
      this.#unseenDeletes.delete(this.#unseenDeletes.values().next().value as string);
  }

  /** Takes an object straight from the server. Versions that have no order, as in some aggregated APIs, are left to the watch. */
  noteLive(object: StoredObject): void {
    const { name, namespace, resourceVersion: version, labels } = object.metadata;
    const ref = { name, namespace };
    const known = this.#ahead.get(keyOf(ref))?.version;
    const isNews = (than: string | undefined): boolean => than === undefined || compareVersions(version, than) > 0;
    if (!isNews(known) || !isNews(this.#informerFor(namespace).resourceVersion)) return;
    const cached = this.#selects(labels)
      ? cachedForm(this.spec.kind, object, this.spec.metadataOnly, this.#informerFor(namespace).store.get(ref))
      : undefined;
    this.#ahead.set(keyOf(ref), { ref, object: cached, version });
  }

  /** An object that came and went within a gap in the watch is in no list, so the informer cannot report its delete. */
  #drop({ ref, object }: Ahead, stored: StoredObject | undefined): void {
    this.#ahead.delete(keyOf(ref));
    if (!object || stored?.metadata.resourceVersion === object.metadata.resourceVersion) return;
    if (stored && compareVersions(stored.metadata.resourceVersion, object.metadata.resourceVersion) > 0) return;
    queueMicrotask(() => this.#handlers.forEach((handler) => handler.delete?.(object, { finalStateUnknown: true })));
  }

  #current(stored: StoredObject[]): StoredObject[] {
    if (this.#ahead.size + this.#unseenDeletes.size === 0) return stored;
    const refs = new Map<string, ObjectRef>(stored.map(({ metadata }) => [keyOf(metadata), metadata]));
    for (const [key, { ref }] of this.#ahead) refs.set(key, ref);
    return [...refs.values()].flatMap((ref) => this.peek(ref) ?? []);
  }

  #informerFor(namespace: string | undefined): Informer<StoredObject> {
    const informer = this.informers.get("") ?? this.informers.get(namespace ?? "");
    if (informer) return informer;
    const watched = [...this.informers.keys()].join(", ");
    throw new TerminalError(
      `Cannot use a ${this.spec.kind.kind} in namespace ${namespace}: this operator watches only ${watched}.`,
    );
  }
}
