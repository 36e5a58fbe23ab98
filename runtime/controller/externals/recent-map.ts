const KEPT_MS = 3_600_000;

/** A map that drops each entry that has not been set for an hour. So entries for resources that have gone do not pile up. */
export class RecentMap<V> {
  /** The one that was set last comes last. */
  readonly #entries = new Map<string, { readonly value: V; readonly setMs: number }>();

  get size(): number {
    return this.#entries.size;
  }

  values(): V[] {
    return [...this.#entries.values()].map(({ value }) => value);
  }

  /** Sets what `next` makes of the key's recent value, and gives that. */
  update(key: string, nowMs: number, next: (value: V | undefined) => V): V {
    for (const [old, { setMs }] of this.#entries) {
      if (nowMs - setMs < KEPT_MS) break;
      this.#entries.delete(old);
    }
    const value = next(this.take(key));
    this.#entries.set(key, { value, setMs: nowMs });
    return value;
  }

  /** Removes the entry, and gives its value. */
  take(key: string): V | undefined {
    const entry = this.#entries.get(key);
    this.#entries.delete(key);
    return entry?.value;
  }
}
