import { SetMap } from "../../core/collections.js";
import { keyOf, type StoredObject } from "../../resource/metadata.js";
import { selectorMatcher } from "../../resource/selector.js";
import type { KindCache } from "../../cache/kind-cache.js";

/** A `ctx.list`. Its namespace is "" for all of them. */
export interface ListRead<Owner> {
  readonly owner: Owner;
  readonly namespace: string;
  /** The keys that it returned. */
  readonly members: Set<string>;
  matches(object: StoredObject): boolean;
}

/** One controller's use of one cache: which of its resources read what. */
export class Subscriptions<Owner> {
  readonly cache: KindCache;
  readonly selectors: readonly string[];
  readonly #matchers: ReturnType<typeof selectorMatcher>[];
  readonly #byKey = new SetMap<string, Owner>();
  readonly #lists = new SetMap<string, ListRead<Owner>>();

  constructor(cache: KindCache, selectors: readonly string[]) {
    this.cache = cache;
    this.selectors = selectors;
    this.#matchers = selectors.map(selectorMatcher);
  }

  /** Whether the controller's declaration lets it read this object. */
  shows({ metadata }: StoredObject): boolean {
    return this.#matchers.length === 0 || this.#matchers.some((matches) => matches(metadata.labels));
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
      for (const read of this.#lists.get(namespace) ?? []) if (isMissedBy(read, object)) readers.push(read.owner);
    }
    return readers;
  }
}

/** Whether the object belongs in a list that lacked it. A filter that throws says yes, so that a run reports the error. */
export function isMissedBy(read: ListRead<unknown>, object: StoredObject): boolean {
  const { metadata } = object;
  if ((read.namespace !== "" && read.namespace !== metadata.namespace) || read.members.has(keyOf(metadata)))
    return false;
  try {
    return read.matches(object);
  } catch {
    return true;
  }
}
