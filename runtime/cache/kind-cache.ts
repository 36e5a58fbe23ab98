// One kind across the watched namespaces. It hands each call to the watch that covers the namespace.
import type { Write } from "../client/client.js";
import { TerminalError } from "../core/errors.js";
import type { EventHandler, Subset } from "../informer/options.js";
import { describe, keyOf, type ObjectMeta, type ObjectRef, refOf, type StoredObject } from "../resource/metadata.js";
import type { Cache, CacheSpec, Selection } from "./cluster.js";
import { type Interest, Interests } from "./interests.js";
import { type SharedCacheState, NamespaceCache } from "./namespace-cache.js";
import { isStub } from "./stub.js";

/** A list that ends while bodies are being fetched can leave new stubs. */
const MAX_FILLS = 3;
const MAX_NAMED = 20;

export class KindCache implements Cache {
  readonly spec: CacheSpec;
  /** Whether it has, or may come to have, watches of several namespaces. */
  readonly hasSeveralWatches: boolean;
  readonly #sharedState: SharedCacheState;
  readonly #interests = new Interests();
  readonly #byNamespace = new Map<string | undefined, NamespaceCache>();
  /** For each handler, the functions that take it off each watch. */
  readonly #handlers = new Map<EventHandler<StoredObject>, Map<NamespaceCache, () => void>>();
  /** Those of namespaces that are joining. They may have been listed already, so they are listed again with the others. */
  readonly #unattached = new Set<NamespaceCache>();
  #watches: readonly NamespaceCache[] = [];
  #width: { readonly is: "partial" | "whole" } | { readonly is: "widening"; readonly done: Promise<void> };

  /** With no namespaces, it watches all. With `selected`, it has those that are attached. */
  constructor(sharedState: SharedCacheState, spec: CacheSpec, namespaces: readonly string[] | "selected") {
    const subset = (): Subset | undefined => (this.#width.is === "partial" ? sharedState.subset?.() : undefined);
    const scopes = namespaces === "selected" ? [] : [...new Set(namespaces.length > 0 ? namespaces : [""])];
    this.spec = spec;
    this.#sharedState = sharedState.subset ? { ...sharedState, subset } : sharedState;
    this.#width = { is: sharedState.subset ? "partial" : "whole" };
    for (const namespace of spec.kind.scope === "Namespaced" ? scopes : [""]) {
      this.attach(this.newWatch(namespace || undefined, sharedState.stopped));
    }
    this.hasSeveralWatches = this.#watches.length !== 1;
  }

  /** One for each watched namespace, or one for all. */
  get watches(): readonly NamespaceCache[] {
    return this.#watches;
  }

  get isPartial(): boolean {
    return this.#width.is !== "whole";
  }

  get isServed(): boolean {
    // A namespace that cannot be read does not hear of a kind that comes or goes.
    return this.watches.every(({ isServed, whyUnreadable }) => isServed || whyUnreadable !== undefined);
  }

  /** Call it before the cache starts. */
  addInterest(interest: Interest | "everything"): void {
    this.#interests.add(interest);
  }

  /** Someone has lost interest in this object, or in those of this list. */
  review(what: string | Selection): void {
    if (this.#interests.wantsEverything) return;
    if (typeof what === "string") return this.#find(refOf(what).namespace)?.review(what);
    for (const watch of this.#watchesOf(what.namespace)) {
      for (const { metadata } of watch.select(what)) watch.review(keyOf(metadata));
    }
  }

  /** Hears of every change, in all watched namespaces. Returns the function that stops listening. */
  on(handler: EventHandler<StoredObject>): () => void {
    const removals = new Map(this.watches.map((watch) => [watch, watch.on(handler)]));
    this.#handlers.set(handler, removals);
    return () => {
      this.#handlers.delete(handler);
      for (const remove of removals.values()) remove();
    };
  }

  /** Nothing reads it or hears of it until it is attached. */
  newWatch(namespace: string | undefined, stopped: AbortSignal): NamespaceCache {
    const watch = new NamespaceCache({ ...this.#sharedState, stopped }, this.spec, this.#interests, namespace);
    this.#unattached.add(watch);
    return watch;
  }

  attach(watch: NamespaceCache): void {
    this.#unattached.delete(watch);
    this.#byNamespace.set(watch.namespace, watch);
    this.#watches = [...this.#watches, watch];
    for (const [handler, removals] of this.#handlers) removals.set(watch, watch.on(handler));
  }

  /** No handler hears of its objects as deleted. */
  detach(namespace: string): void {
    const watch = this.#byNamespace.get(namespace);
    if (!watch) return;
    this.#byNamespace.delete(namespace);
    this.#watches = this.#watches.filter((it) => it !== watch);
    for (const removals of this.#handlers.values()) {
      removals.get(watch)?.();
      removals.delete(watch);
    }
  }

  /** As `catchUp`, for a subset that has changed. */
  refill(): Promise<void> {
    return this.#listAgain((watch) => watch.refill());
  }

  async widen(): Promise<void> {
    if (this.#width.is === "partial") {
      const done = Promise.resolve().then(async () => {
        await this.catchUp();
        this.#width = { is: "whole" };
      });
      this.#width = { is: "widening", done };
    }
    if (this.#width.is === "widening") await this.#width.done;
  }

  /** Every object, or its stub. */
  all(): StoredObject[] {
    return this.watches.flatMap((watch) =>
      watch.select({ namespace: undefined, requirements: [], selects: () => true }),
    );
  }

  /** Resolves once the cache is no older than this call. */
  catchUp(): Promise<void> {
    return this.#listAgain((watch) => watch.catchUp());
  }

  covers(namespace: string | undefined): boolean {
    return this.#find(namespace) !== undefined;
  }

  assertCovers(namespace: string | undefined): void {
    this.#watchOf(namespace);
  }

  /** Undefined stands for all watched namespaces. */
  whyUnreadable(namespace: string | undefined): string | undefined {
    if (namespace !== undefined) return this.#find(namespace)?.whyUnreadable;
    return this.watches.find((watch) => watch.whyUnreadable !== undefined)?.whyUnreadable;
  }

  peek(ref: ObjectRef): StoredObject | undefined {
    return this.#watchOf(ref.namespace).peek(ref);
  }

  controlledBy(uid: string): StoredObject[] {
    return this.watches.flatMap((watch) => watch.controlledBy(uid));
  }

  async load(ref: ObjectRef): Promise<StoredObject | undefined> {
    const watch = this.#watchOf(ref.namespace);
    for (let fills = 0; ; fills++) {
      const known = watch.peek(ref);
      if (!known || !isStub(known)) return known;
      if (fills === MAX_FILLS) throw unloadable(known);
      await watch.loader.fill([known]);
    }
  }

  /** Its result is of one moment, with no wait between that and its return. */
  async loadAll(selection: Selection): Promise<StoredObject[]> {
    const watches = this.#watchesOf(selection.namespace);
    for (let fills = 0; ; fills++) {
      const found = watches.map((watch) => ({ watch, objects: watch.select(selection) }));
      const all = found.flatMap(({ objects }) => objects);
      const stub = all.find(isStub);
      if (!stub) return all;
      if (fills === MAX_FILLS) throw unloadable(stub);
      await Promise.all(found.map(({ watch, objects }) => watch.loader.fill(objects.filter(isStub), selection)));
    }
  }

  managedFieldsOf(child: StoredObject): ObjectMeta["managedFields"] {
    return this.#watchOf(child.metadata.namespace).managedFieldsOf(child);
  }

  wasRestored(namespace: string | undefined): boolean {
    return this.#watchOf(namespace).wasRestored;
  }

  noteWrite(write: Write): void {
    this.#find(write.ref.namespace)?.noteWrite(write);
  }

  noteLive(object: StoredObject): void {
    this.#watchOf(object.metadata.namespace).noteLive(object);
  }

  /** The list of a namespace that leaves meanwhile is cut short, and is no longer needed. */
  async #listAgain(list: (watch: NamespaceCache) => Promise<void>): Promise<void> {
    const listOne = (watch: NamespaceCache): Promise<void> =>
      list(watch).catch((error: unknown) => {
        if (this.#unattached.has(watch) || this.#watches.includes(watch)) throw error;
      });
    await Promise.all([...this.#watches, ...this.#unattached].map(listOne));
  }

  #find(namespace: string | undefined): NamespaceCache | undefined {
    return this.#byNamespace.get(undefined) ?? this.#byNamespace.get(namespace);
  }

  #watchesOf(namespace: string | undefined): readonly NamespaceCache[] {
    return namespace === undefined ? this.watches : [this.#watchOf(namespace)];
  }

  #watchOf(namespace: string | undefined): NamespaceCache {
    const watch = this.#find(namespace);
    if (watch) return watch;
    const names = [...this.#byNamespace.keys()];
    const watched =
      names.length > 0 && names.length <= MAX_NAMED ? names.join(", ") : `${names.length} other namespaces`;
    throw new TerminalError(
      `Cannot use a ${this.spec.kind.kind} in namespace ${namespace}: this operator watches only ${watched}.`,
    );
  }
}

function unloadable(stub: StoredObject): Error {
  return new Error(`The server's ${describe(stub, stub.metadata)} is not the one that the watch has reported`);
}
