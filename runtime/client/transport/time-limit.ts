import type { Clock } from "../../core/clock.js";

/** A timer that can stand still. */
export class TimeLimit {
  readonly #clock: Clock;
  readonly #expire: () => void;
  #dueMs = 0;
  /** Undefined once it has been cancelled. */
  #cancelTimer: (() => void) | undefined;

  constructor(clock: Clock, limitMs: number, expire: () => void) {
    this.#clock = clock;
    this.#expire = expire;
    this.#start(limitMs);
  }

  /** Settles as `work` does. The time until then does not count. */
  async excluding<T>(work: Promise<T>): Promise<T> {
    const leftMs = this.#dueMs - this.#clock.elapsedMs();
    this.#cancelTimer?.();
    try {
      return await work;
    } finally {
      if (this.#cancelTimer) this.#start(Math.max(0, leftMs));
    }
  }

  cancel(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
  }

  #start(leftMs: number): void {
    this.#dueMs = this.#clock.elapsedMs() + leftMs;
    this.#cancelTimer = this.#clock.setTimer(leftMs, this.#expire);
  }
}
