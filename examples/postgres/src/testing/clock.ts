import type { Clock } from "kubewright";

/** Its time passes only in `advance`. */
export function manualClock(): Clock & { advance(byMs: number): void } {
  const startMs = Date.now();
  const timers = new Set<{ dueMs: number; callback: () => void }>();
  let elapsedMs = 0;
  return {
    now: () => startMs + elapsedMs,
    elapsedMs: () => elapsedMs,
    setTimer(delayMs, callback) {
      const timer = { dueMs: elapsedMs + delayMs, callback };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
    advance(byMs) {
      elapsedMs += byMs;
      for (const timer of [...timers]) if (timer.dueMs <= elapsedMs && timers.delete(timer)) timer.callback();
    },
  };
}
