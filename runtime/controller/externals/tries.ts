// The tries in a row at one want that have not helped. Each doubles the wait for the next.
const FIRST_WAIT_MS = 500;

/** Each `want` is a digest. */
export class Tries {
  #last: { readonly want: string; readonly count: number; readonly atMs: number } | undefined;

  note(want: string, atMs: number): void {
    this.#last = { want, count: this.countFor(want) + 1, atMs };
  }

  countFor(want: string): number {
    return this.#last?.want === want ? this.#last.count : 0;
  }

  nextMs(want: string, maxWaitMs: number): number {
    if (this.#last?.want !== want) return -Infinity;
    return this.#last.atMs + Math.min(FIRST_WAIT_MS * 2 ** (this.#last.count - 1), maxWaitMs);
  }

  reset(): void {
    this.#last = undefined;
  }
}
