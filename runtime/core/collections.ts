export function getOrCreate<K, V>(map: Map<K, V>, key: K, create: () => V): V {
  const existing = map.get(key);
  if (existing !== undefined) return existing;
  const created = create();
  map.set(key, created);
  return created;
}

/** Sets of values by key. A key disappears with its last value. */
export class SetMap<K, V> {
  readonly #sets = new Map<K, Set<V>>();

  get size(): number {
    return this.#sets.size;
  }

  keys(): Iterable<K> {
    return this.#sets.keys();
  }

  get(key: K): ReadonlySet<V> | undefined {
    return this.#sets.get(key);
  }

  add(key: K, value: V): void {
    getOrCreate(this.#sets, key, () => new Set()).add(value);
  }

  delete(key: K, value: V): void {
    const set = this.#sets.get(key);
    if (set?.delete(value) && set.size === 0) this.#sets.delete(key);
  }
}

/** First in, first out, in amortised constant time. `Array.shift` is linear on long arrays. */
export class Fifo<T> {
  #front: T[] = [];
  #back: T[] = [];

  get length(): number {
    return this.#front.length + this.#back.length;
  }

  push(item: T): void {
    this.#back.push(item);
  }

  peek(): T | undefined {
    if (this.#front.length === 0 && this.#back.length > 0) {
      this.#front = this.#back.reverse();
      this.#back = [];
    }
    return this.#front.at(-1);
  }

  shift(): T | undefined {
    this.peek();
    return this.#front.pop();
  }
}

/**
 * The things that are in progress. A busy `Set` leaves a trail of outgrown tables that still point at former members,
 * which keeps each of them, and all that it holds, until a full collection. Slots that are reused do not.
 */
export class InProgressSet<T> {
  readonly #slots: (T | undefined)[] = [];
  readonly #free: number[] = [];

  /** Returns the function that removes `member`, which may be called more than once. */
  add(member: T): () => void {
    let slot = this.#free.pop() ?? this.#slots.length;
    this.#slots[slot] = member;
    return () => {
      if (slot < 0) return;
      this.#slots[slot] = undefined;
      this.#free.push(slot);
      slot = -1;
    };
  }

  forEach(visit: (member: T) => void): void {
    for (const member of this.#slots) if (member !== undefined) visit(member);
  }
}

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<K, T>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) getOrCreate(groups, keyOf(item), () => []).push(item);
  return groups;
}
