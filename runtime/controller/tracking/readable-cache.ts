// A cache as runs see it.
// Promise: a namespace that cannot be read never reads as empty, or as it once was. The run waits for it instead.
import type { Cache, CacheSpec, Selection } from "../../cache/cluster.js";
import type { KindCache } from "../../cache/kind-cache.js";
import type { ObjectMeta, ObjectRef, StoredObject } from "../../resource/metadata.js";
import { Waiting } from "../define/early-exits.js";

export class ReadableCache implements Cache {
  readonly spec: CacheSpec;
  readonly #cache: KindCache;

  constructor(cache: KindCache) {
    this.spec = cache.spec;
    this.#cache = cache;
  }

  get isServed(): boolean {
    return this.#cache.isServed;
  }

  get isPartial(): boolean {
    return this.#cache.isPartial;
  }

  widen(): Promise<void> {
    return this.#cache.widen();
  }

  catchUp(): Promise<void> {
    return this.#cache.catchUp();
  }

  covers(namespace: string | undefined): boolean {
    return this.#cache.covers(namespace);
  }

  assertCovers(namespace: string | undefined): void {
    this.#cache.assertCovers(namespace);
  }

  assertReadable(namespace: string | undefined): void {
    const why = this.#cache.whyUnreadable(namespace);
    if (why !== undefined) throw new Waiting("NamespaceUnreadable", why);
  }

  peek(ref: ObjectRef): StoredObject | undefined {
    const known = this.#cache.peek(ref);
    this.assertReadable(ref.namespace);
    return known;
  }

  controlledBy(uid: string): StoredObject[] {
    return this.#cache.controlledBy(uid).filter(({ metadata }) => !this.#cache.whyUnreadable(metadata.namespace));
  }

  async load(ref: ObjectRef): Promise<StoredObject | undefined> {
    this.peek(ref);
    return this.#cache.load(ref);
  }

  async loadAll(selection: Selection): Promise<StoredObject[]> {
    this.assertReadable(selection.namespace);
    return this.#cache.loadAll(selection);
  }

  managedFieldsOf(child: StoredObject): ObjectMeta["managedFields"] {
    return this.#cache.managedFieldsOf(child);
  }

  wasRestored(namespace: string | undefined): boolean {
    return this.#cache.wasRestored(namespace);
  }

  noteLive(object: StoredObject): void {
    this.#cache.noteLive(object);
  }
}
