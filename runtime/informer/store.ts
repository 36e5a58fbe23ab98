import { getOrCreate, SetMap } from "../core/collections.js";
import { own } from "../core/json.js";
import { keyOf, type ObjectRef, type StoredObject } from "../resource/metadata.js";
import type { Change } from "./options.js";

/** An informer's cache. Its objects are shared and deep-frozen. */
export interface Store<T> {
  readonly size: number;
  get(ref: ObjectRef): T | undefined;
  list(): T[];
  /** The objects for which the index called `name` gives `value`. */
  byIndex(name: string, value: string): T[];
}

type Indexer<T> = (object: T) => readonly string[];

export interface Index<T> {
  readonly name: string;
  readonly valuesOf: Indexer<T>;
}

const NONE: ReadonlySet<never> = new Set();

export class ObjectStore<T extends StoredObject> implements Store<T> {
  #objects = new Map<string, T>();
  readonly #indexers: Readonly<Record<string, Indexer<T>>>;
  /** An index costs nothing until its first use. */
  readonly #indexes = new Map<string, { readonly index: Index<T>; readonly sets: SetMap<string, T> }>();
  readonly #onIndexError: (error: unknown) => void;

  constructor(indexers: Readonly<Record<string, Indexer<T>>>, onIndexError: (error: unknown) => void) {
    this.#indexers = indexers;
    this.#onIndexError = onIndexError;
  }

  get size(): number {
    return this.#objects.size;
  }

  get(ref: ObjectRef): T | undefined {
    return this.#objects.get(keyOf(ref));
  }

  list(): T[] {
    return [...this.#objects.values()];
  }

  byIndex(name: string, value: string): T[] {
    const valuesOf = own(this.#indexers, name);
    if (!valuesOf) throw new Error(`No index "${name}". Give it in the informer's indexes option.`);
    return [...this.lookUp({ name, valuesOf }, value)];
  }

  /** Indexes of one name must be the same. The set changes with the store. */
  lookUp(index: Index<T>, value: string): ReadonlySet<T> {
    const { sets } = getOrCreate(this.#indexes, index.name, () => ({ index, sets: this.#build(index) }));
    return sets.get(value) ?? NONE;
  }

  put(object: T): Change<T>[] {
    const key = keyOf(object.metadata);
    const old = this.#objects.get(key);
    this.#objects.set(key, object);
    this.#reindex(old, object);
    return changesFrom(old, object, false);
  }

  remove(object: T): Change<T>[] {
    const key = keyOf(object.metadata);
    const old = this.#objects.get(key);
    if (!old) return [];
    this.#objects.delete(key);
    this.#reindex(old, undefined);
    const same = old.metadata.uid === object.metadata.uid;
    return [{ type: "delete", object: same ? object : old, finalStateUnknown: !same }];
  }

  /** Swaps in a whole list, so that no reader sees part of it. */
  replace(items: readonly T[], initial: boolean): Change<T>[] {
    const before = this.#objects;
    this.#objects = new Map(items.map((object) => [keyOf(object.metadata), object]));
    this.#indexes.clear();
    const changes: Change<T>[] = [];
    for (const [key, object] of before) {
      if (!this.#objects.has(key)) changes.push({ type: "delete", object, finalStateUnknown: true });
    }
    for (const [key, object] of this.#objects) changes.push(...changesFrom(before.get(key), object, initial));
    return changes;
  }

  #build(index: Index<T>): SetMap<string, T> {
    const sets = new SetMap<string, T>();
    for (const object of this.#objects.values()) {
      for (const value of this.#values(index, object)) sets.add(value, object);
    }
    return sets;
  }

  #reindex(old: T | undefined, object: T | undefined): void {
    for (const { index, sets } of this.#indexes.values()) {
      if (old) for (const value of this.#values(index, old)) sets.delete(value, old);
      if (object) for (const value of this.#values(index, object)) sets.add(value, object);
    }
  }

  #values({ valuesOf }: Index<T>, object: T): readonly string[] {
    try {
      return [...(valuesOf(object) ?? [])];
    } catch (error) {
      this.#onIndexError(error);
      return [];
    }
  }
}

function changesFrom<T extends StoredObject>(old: T | undefined, object: T, initial: boolean): Change<T>[] {
  if (!old) return [{ type: "add", object, initial }];
  if (old.metadata.uid === object.metadata.uid) return [{ type: "update", old, object }];
  return [
    { type: "delete", object: old, finalStateUnknown: true },
    { type: "add", object, initial },
  ];
}
