import { sleep } from "../core/clock.js";
import { isConflict } from "../core/predicates.js";
import { assertValidBackoff, type Backoff, BackoffState, DEFAULT_RETRY } from "./backoff.js";
import { retryAfterMs } from "./retry-after.js";

/** How a retry loop waits. */
export interface RetryOptions {
  /** Checked before each attempt, and ends a wait. The loop then rejects with its reason. */
  readonly signal?: AbortSignal | undefined;
  /** Replaces the real wait. */
  readonly sleep?: ((delayMs: number, signal?: AbortSignal) => Promise<void>) | undefined;
  /** Replaces `Math.random` as the source of jitter. */
  readonly random?: (() => number) | undefined;
}

async function retry<T>(
  backoff: Backoff,
  retriable: (error: unknown) => boolean,
  operation: () => T | Promise<T>,
  options: RetryOptions,
  leastWaitMs: (error: unknown) => number | undefined,
): Promise<T> {
  assertValidBackoff(backoff);
  const state = new BackoffState(backoff, options.random);
  for (;;) {
    options.signal?.throwIfAborted();
    try {
      return await operation();
    } catch (error) {
      if (!retriable(error) || state.stepsLeft === 1) throw error;
      await (options.sleep ?? sleep)(Math.max(state.step(), leastWaitMs(error) ?? 0), options.signal);
      // As in client-go, crossing the cap ends the loop only after that last wait.
      if (state.stepsLeft === 0) throw error;
    }
  }
}

/** Runs `operation` until it succeeds, fails with an error that is not `retriable`, or uses up `backoff`. */
export function onError<T>(
  backoff: Backoff,
  retriable: (error: unknown) => boolean,
  operation: () => T | Promise<T>,
  options: RetryOptions = {},
): Promise<T> {
  return retry(backoff, retriable, operation, options, () => 0);
}

/** `onError`, waiting for the longer of the backoff and the error's `Retry-After`. */
export function onRetryAfterError<T>(
  backoff: Backoff,
  retriable: (error: unknown) => boolean,
  operation: () => T | Promise<T>,
  options: RetryOptions = {},
): Promise<T> {
  return retry(backoff, retriable, operation, options, retryAfterMs);
}

/** Retries `operation` on a conflict, by default under `DEFAULT_RETRY`. It must re-read on every attempt. */
export function retryOnConflict<T>(
  operation: () => T | Promise<T>,
  options: RetryOptions & { readonly backoff?: Backoff | undefined } = {},
): Promise<T> {
  return onError(options.backoff ?? DEFAULT_RETRY, isConflict, operation, options);
}
