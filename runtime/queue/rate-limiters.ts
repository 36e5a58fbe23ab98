import { type Clock, systemClock } from "../core/clock.js";

/** How long a key waits before its next try. `failures` is the number of its earlier failures in a row. */
export type RateLimiter = (failures: number) => number;

/** Doubles the wait with each failure. The defaults, 5 ms to 1,000 s, are every queue's default. */
export function exponentialRateLimiter({ baseMs = 5, maxMs = 1_000_000 } = {}): RateLimiter {
  return (failures) => Math.min(baseMs * 2 ** Math.min(failures, 1000), maxMs);
}

/** A token bucket that all keys share. */
export function bucketRateLimiter({
  perSecond = 10,
  burst = 100,
  clock = systemClock,
}: { readonly perSecond?: number; readonly burst?: number; readonly clock?: Clock } = {}): RateLimiter {
  let tokens = burst;
  let filledMs = clock.elapsedMs();
  return () => {
    const nowMs = clock.elapsedMs();
    tokens = Math.min(burst, tokens + ((nowMs - filledMs) * perSecond) / 1000) - 1;
    filledMs = nowMs;
    return Math.max(0, (-tokens * 1000) / perSecond);
  };
}

/** The longest wait of several limiters. */
export function maxOfRateLimiters(...limiters: readonly RateLimiter[]): RateLimiter {
  return (failures) => Math.max(0, ...limiters.map((limiter) => limiter(failures)));
}
