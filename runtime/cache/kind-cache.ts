// One kind across the watched namespaces. It hands each call to the watch that covers the namespace.
import type { Write } from "../client/client.js";
import { TerminalError } from "../core/errors.js";
import type { EventHandler } from "../informer/options.js";
import { describe, keyOf, type ObjectMeta, type ObjectRef, refOf, type StoredObject } from "../resource/metadata.js";
import type { Cache, CacheSpec, Selection } from "./cluster.js";
import { type Interest, Interests } from "./interests.js";
import { type SharedCacheState, NamespaceCache } from "./namespace-cache.js";
import { isStub } from "./stub.js";

/** A list that ends while bodies are being fetched can leave new stubs. */
const MAX_FILLS = 3;

export class KindCache implements Cache {
  readonly spec: CacheSpec;
  /** One for each watched namespace, or one for all. */
  readonly watches: readonly NamespaceCache[];
  readonly #interests = new Interests();
  readonly #byNamespace: ReadonlyMap<string | undefined, NamespaceCache>;

  /** With no namespaces, it watches all. */
  constructor(sharedState: SharedCacheState, spec: CacheSpec, namespaces: readonly string[]) {
    const scopes = spec.kind.scope === "Namespaced" && namespaces.length > 0 ? [...new Set(namespaces)] : [undefined];
    this.spec = spec;
    this.watches = scopes.map(
      (namespace) => new NamespaceCache(sharedState, spec, this.#interests, namespace || undefined),
    );
    this.#byNamespace = new Map(this.watches.map((watch) => [watch.namespace, watch]));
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
    const removals = this.watches.map((watch) => watch.on(handler));
    return () => {
      for (const remove of removals) remove();
    };
  }

  /** Resolves once the cache is no older than this call. */
  async catchUp(): Promise<void> {
    await Promise.all(this.watches.map((watch) => watch.catchUp()));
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

  #find(namespace: string | undefined): NamespaceCache | undefined {
    return this.#byNamespace.get(undefined) ?? this.#byNamespace.get(namespace);
  }

  #watchesOf(namespace: string | undefined): readonly NamespaceCache[] {
    return namespace === undefined ? this.watches : [this.#watchOf(namespace)];
  }

  #watchOf(namespace: string | undefined): NamespaceCache {
    const watch = this.#find(namespace);
    if (watch) return watch;
    const watched = [...this.#byNamespace.keys()].join(", ");
    throw new TerminalError(
      `Cannot use a ${this.spec.kind.kind} in namespace ${namespace}: this operator watches only ${watched}.`,
    );
  }
}

function unloadable(stub: StoredObject): Error {
  return new Error(`The server's ${describe(stub, stub.metadata)} is not the one that the watch has reported`);
}
