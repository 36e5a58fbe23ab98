/** client-go's `wait.Backoff`, in milliseconds. */
export interface Backoff {
  /** The most attempts, the first included. */
  readonly steps: number;
  /** The first wait. */
  readonly durationMs: number;
  /** Multiplies the wait after each step. 0 or absent keeps it constant. */
  readonly factor?: number | undefined;
  /** Adds up to this fraction of the wait, at random. */
  readonly jitter?: number | undefined;
  /** A retry loop ends once the next wait would be longer than this. 0 or absent is no cap. */
  readonly capMs?: number | undefined;
}

/** For conflicts with other writers: 5 attempts, 10 ms apart. */
export const DEFAULT_RETRY: Backoff = Object.freeze({ steps: 5, durationMs: 10, factor: 1, jitter: 0.1, capMs: 0 });

/** For conflicts with a busy controller: 4 attempts, with waits of 10, 50 and 250 ms. */
export const DEFAULT_BACKOFF: Backoff = Object.freeze({ steps: 4, durationMs: 10, factor: 5, jitter: 0.1, capMs: 0 });

/** 11 attempts with no wait of their own, so that `Retry-After` decides. */
export const DEFAULT_RETRY_AFTER_BACKOFF: Backoff = Object.freeze({
  steps: 11,
  durationMs: 0,
  factor: 1,
  jitter: 0,
  capMs: 0,
});

export function assertValidBackoff(backoff: Backoff): void {
  if (backoff === DEFAULT_BACKOFF) return;
  if (!Number.isInteger(backoff.steps) || backoff.steps < 1) {
    throw new RangeError(`backoff.steps is ${backoff.steps}. It counts attempts: use a whole number from 1.`);
  }
  const { durationMs, factor = 0, jitter = 0, capMs = 0 } = backoff;
  for (const [name, value] of Object.entries({ durationMs, factor, jitter, capMs })) {
    if (!Number.isFinite(value) || value < 0) throw new RangeError(`backoff.${name} is ${value}. Use 0 or more.`);
  }
}

/** One loop's progress through a `Backoff`. */
export class BackoffState {
  stepsLeft: number;
  #durationMs: number;
  readonly #backoff: Backoff;
  readonly #random: () => number;

  constructor(backoff: Backoff, random: () => number = Math.random) {
    this.stepsLeft = backoff.steps;
    this.#durationMs = backoff.durationMs;
    this.#backoff = backoff;
    this.#random = random;
  }

  /** The next delay. Once the steps are used up, the same base delay repeats. */
  step(): number {
    const { factor = 0, jitter = 0, capMs = 0 } = this.#backoff;
    const baseMs = this.#durationMs;
    if (this.stepsLeft >= 1) {
      this.stepsLeft--;
      if (factor !== 0) {
        this.#durationMs *= factor;
        if (capMs > 0 && this.#durationMs > capMs) [this.#durationMs, this.stepsLeft] = [capMs, 0];
      }
    }
    return jitter > 0 ? baseMs + this.#random() * jitter * baseMs : baseMs;
  }
}
