/** Time that passes only when a test says so. */
export class ManualClock {
  timeMs = 0;
  #timers = new Set();

  now = () => Date.UTC(2030, 0, 1) + this.timeMs;
  elapsedMs = () => this.timeMs;

  setTimer = (delayMs, callback) => {
    const timer = { dueMs: this.timeMs + Math.max(0, delayMs), callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  };

  /** How long each timer has left, soonest first. */
  get pending() {
    return [...this.#timers].map(({ dueMs }) => dueMs - this.timeMs).sort((a, b) => a - b);
  }

  advance(byMs) {
    const endMs = this.timeMs + byMs;
    for (;;) {
      const [next] = [...this.#timers].sort((a, b) => a.dueMs - b.dueMs);
      if (!next || next.dueMs > endMs) break;
      this.#timers.delete(next);
      this.timeMs = next.dueMs;
      next.callback();
    }
    this.timeMs = endMs;
  }
}

/** Lets every promise that can settle do so. */
export const flush = () => new Promise(setImmediate);
