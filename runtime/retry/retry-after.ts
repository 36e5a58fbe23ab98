import { MAX_TIMER_MS } from "../core/clock.js";
import { findApiError } from "../core/errors.js";
import { type Backoff, DEFAULT_RETRY_AFTER_BACKOFF } from "./backoff.js";

/** The wait that an error's `Retry-After` asks for, if that is whole seconds. At most 2³¹ − 1 ms. */
export function retryAfterMs(error: unknown): number | undefined {
  const header = findApiError(error)?.retryAfter?.trim();
  return header !== undefined && /^[0-9]+$/.test(header) ? Math.min(Number(header) * 1000, MAX_TIMER_MS) : undefined;
}

/** Whether the server answered 429 or 5xx with a usable `Retry-After`. */
export function isRetryAfterResponse(error: unknown): boolean {
  const code = findApiError(error)?.code ?? 0;
  return (code === 429 || code >= 500) && retryAfterMs(error) !== undefined;
}

/** The retries that a setting allows: a whole number is itself, `false` is 0, and anything else is 10. */
export function retryCeiling(retries: unknown): number {
  if (retries === false) return 0;
  return Number.isInteger(retries) ? Math.max(0, retries as number) : 10;
}

/** `backoff`, limited to `retries` retries. `false` is none, and `true` is 10. */
export function retryAfterBackoff(retries?: number | boolean, backoff: Backoff = DEFAULT_RETRY_AFTER_BACKOFF): Backoff {
  return retries === undefined ? backoff : { ...backoff, steps: retryCeiling(retries) + 1 };
}
