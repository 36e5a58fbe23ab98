import { SetMap } from "../core/collections.js";
import { keyOf, type StoredObject } from "../resource/metadata.js";
import type { KindCache } from "./kind-cache.js";

/** A `ctx.list`. Its namespace is "" for all of them. */
export interface ListRead<Owner> {
  readonly owner: Owner;
  readonly namespace: string;
  matches(object: StoredObject): boolean;
}

/** One controller's use of one cache: which of its resources read what. */
export class Subscriptions<Owner> {
  readonly cache: KindCache;
  readonly #byKey = new SetMap<string, Owner>();
  readonly #lists = new SetMap<string, ListRead<Owner>>();

  constructor(cache: KindCache) {
    this.cache = cache;
  }

  get size(): number {
    return this.#byKey.size + this.#lists.size;
  }

  addKey(key: string, owner: Owner): void {
    this.#byKey.add(key, owner);
  }

  removeKey(key: string, owner: Owner): void {
    this.#byKey.delete(key, owner);
  }

  addList(read: ListRead<Owner>): void {
    this.#lists.add(read.namespace, read);
  }

  removeList(read: ListRead<Owner>): void {
    this.#lists.delete(read.namespace, read);
  }

  /** Those that read this object, or a list that it now belongs to. A list subscribes to its members by key. */
  readersOf(object: StoredObject, exists: boolean): Owner[] {
    const readers = [...(this.#byKey.get(keyOf(object.metadata)) ?? [])];
    if (!exists || this.#lists.size === 0) return readers;
    for (const namespace of new Set(["", object.metadata.namespace ?? ""])) {
      for (const read of this.#lists.get(namespace) ?? []) if (matchesOrThrows(read, object)) readers.push(read.owner);
    }
    return readers;
  }
}

/** A filter that throws wakes its resource, whose run then reports the error. */
function matchesOrThrows(read: ListRead<unknown>, object: StoredObject): boolean {
  try {
    return read.matches(object);
  } catch {
    return true;
  }
}
