// Promise: runs that wait for slow clusters hold at most half of a controller's workers, and take that turn in order.
import type { Clock } from "../../core/clock.js";

/** A turn that its resource has not taken by then goes to the next. */
const RESERVED_MS = 5000;

export class SlowRuns {
  readonly #limit: number;
  readonly #clock: Clock;
  readonly #wake: (key: string) => void;
  // All three by the resource's key.
  readonly #running = new Set<string>();
  /** Each with the function that cancels its timer. */
  readonly #reserved = new Map<string, () => void>();
  /** Oldest first. */
  readonly #waiting = new Set<string>();

  constructor(concurrency: number, clock: Clock, wake: (key: string) => void) {
    this.#limit = Math.max(1, Math.floor(concurrency / 2));
    this.#clock = clock;
    this.#wake = wake;
  }

  /** A run takes the turn that is reserved for it, whether or not its cluster is slow at that moment. */
  began(key: string): void {
    if (this.#unreserve(key)) this.#running.add(key);
  }

  /** Whether the run may go on waiting. If not, it has its place in the line. */
  admit(key: string): boolean {
    const isAdmitted = this.#running.has(key) || this.#unreserve(key) || this.#hasRoom;
    (isAdmitted ? this.#running : this.#waiting).add(key);
    if (isAdmitted) this.#waiting.delete(key);
    return isAdmitted;
  }

  ended(key: string, { wasTurnedAway }: { readonly wasTurnedAway: boolean }): void {
    if (!wasTurnedAway) this.#waiting.delete(key);
    if (this.#running.delete(key)) this.#reserveNext();
  }

  close(): void {
    this.#waiting.clear();
    for (const key of this.#reserved.keys()) this.#unreserve(key);
  }

  get #hasRoom(): boolean {
    return this.#running.size + this.#reserved.size < this.#limit;
  }

  #unreserve(key: string): boolean {
    this.#reserved.get(key)?.();
    return this.#reserved.delete(key);
  }

  #reserveNext(): void {
    const [next] = this.#waiting;
    if (next === undefined) return;
    this.#waiting.delete(next);
    const expire = (): void => {
      this.#reserved.delete(next);
      this.#reserveNext();
    };
    this.#reserved.set(next, this.#clock.setTimer(RESERVED_MS, expire));
    this.#wake(next);
  }
}
