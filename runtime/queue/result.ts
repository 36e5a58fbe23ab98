/** What should follow a run that did not fail. `afterMs` goes before `requeue`. */
export interface Result {
  readonly requeue: boolean;
  readonly afterMs: number;
}

/** Finished: run again only on a new event. The same as returning nothing. */
export const Done: Result = Object.freeze({ requeue: false, afterMs: 0 });

/** @internal Like `Done`, for a key that was not this process's to work on. No metric counts it as a run. */
export const NoRun: Result = Object.freeze({ requeue: false, afterMs: 0 });

/** A symbol that is the same in every copy of this package. */
const LEAVES_READY = Symbol.for("kubewright.unchanged");

/** Like `Done`, but it leaves the ready condition and `observedGeneration` as they are, as for a paused resource. */
export const Unchanged: Result = Object.freeze({ requeue: false, afterMs: 0, [LEAVES_READY]: true });

export function isUnchanged(result: Result): boolean {
  return (result as { [LEAVES_READY]?: boolean })[LEAVES_READY] === true;
}

/** Not finished: run again after the backoff, which grows as it does for errors. */
export const Requeue: Result = Object.freeze({ requeue: true, afterMs: 0 });

/** Run again after `delayMs`, or sooner on a new event. A time that has passed means at once. */
export function requeueAfter(delayMs: number): Result {
  if (Number.isNaN(delayMs)) throw new RangeError("requeueAfter got NaN. Give it milliseconds.");
  return { requeue: false, afterMs: Math.max(1, delayMs) };
}

/** Decides what follows a failed run. Return nothing to keep the default: the backoff, or no retry if terminal. */
export type ErrorPolicy = (error: unknown) => Result | undefined;

/** Retries after exactly `delayMs`, whatever the error, with no growth or limit. */
export function requeueOnError(delayMs: number): ErrorPolicy {
  return () => requeueAfter(delayMs);
}

export function isDone(result: Result | void): boolean {
  return !result || !(result.requeue || result.afterMs > 0);
}
