// Room for bodies that nobody wants at the moment, shared by all of an operator's caches.
// It spares a small cluster the request for each first read, and costs a large one no more than its size.
import type { StoredObject } from "../resource/metadata.js";

const SPARE_BYTES = 4 * 2 ** 20;
const LARGEST_SPARE_BYTES = SPARE_BYTES / 16;
const BYTES_PER_VALUE = 16;

/** Roughly what a JSON value takes on the heap. */
export function sizeOf(value: unknown): number {
  if (typeof value === "string") return BYTES_PER_VALUE + value.length;
  let size = BYTES_PER_VALUE;
  if (typeof value !== "object") return size;
  for (const key in value) size += key.length + sizeOf((value as Record<string, unknown>)[key]);
  return size;
}

export class UnusedObjectBudget {
  /** Oldest first. */
  readonly #spares = new Map<StoredObject, { readonly bytes: number; readonly evict: (body: StoredObject) => void }>();
  #usedBytes = 0;

  get freeBytes(): number {
    return SPARE_BYTES - this.#usedBytes;
  }

  /** `evict` is called once the body must make way, which may be at once. */
  admit(body: StoredObject, evict: (body: StoredObject) => void): void {
    if (this.#spares.has(body)) return;
    const bytes = sizeOf(body);
    if (bytes > LARGEST_SPARE_BYTES) return evict(body);
    this.#spares.set(body, { bytes, evict });
    this.#usedBytes += bytes;
    for (const [oldest, spare] of this.#spares) {
      if (this.#usedBytes <= SPARE_BYTES) return;
      this.release(oldest);
      spare.evict(oldest);
    }
  }

  release(body: StoredObject): void {
    this.#usedBytes -= this.#spares.get(body)?.bytes ?? 0;
    this.#spares.delete(body);
  }
}
