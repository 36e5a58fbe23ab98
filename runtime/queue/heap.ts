/** An item that knows its place in the one heap that holds it, or -1. */
export interface HeapItem {
  heapIndex: number;
}

/** A binary heap that can remove any item in O(log n). */
export class Heap<T extends HeapItem> {
  readonly #items: T[] = [];
  readonly #before: (a: T, b: T) => boolean;

  constructor(before: (a: T, b: T) => boolean) {
    this.#before = before;
  }

  get size(): number {
    return this.#items.length;
  }

  peek(): T | undefined {
    return this.#items[0];
  }

  push(item: T): void {
    this.#settle(item, this.#items.length);
  }

  /** Returns whether the item was in this heap. */
  remove(item: T): boolean {
    if (this.#items[item.heapIndex] !== item) return false;
    const last = this.#items.pop() as T;
    if (last !== item) this.#settle(last, item.heapIndex);
    item.heapIndex = -1;
    return true;
  }

  #settle(item: T, index: number): void {
    const items = this.#items;
    const moveHere = (other: T): void => {
      const vacated = other.heapIndex;
      items[index] = other;
      other.heapIndex = index;
      index = vacated;
    };
    while (index > 0 && this.#before(item, items[(index - 1) >> 1] as T)) moveHere(items[(index - 1) >> 1] as T);
    for (;;) {
      const left = items[2 * index + 1];
      const right = items[2 * index + 2];
      const child = left && right && this.#before(right, left) ? right : left;
      if (!child || !this.#before(child, item)) break;
      moveHere(child);
    }
    items[index] = item;
    item.heapIndex = index;
  }
}
