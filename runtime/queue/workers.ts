import { fallbackLogger } from "../client/create-client.js";
import { type MaybePromise, onAbort, sharedAbortController } from "../core/async.js";
import { findCause, isError, isTerminal } from "../core/errors.js";
import type { Logger } from "../core/logger.js";
import { Done, type ErrorPolicy, NoRun, Requeue, type Result } from "./result.js";
import type { QueueKey, Taken, WorkQueue } from "./work-queue.js";
import { type ResultLabel, WorkerMetrics } from "./worker-metrics.js";

/** What a reconciler gets beside its key or object. */
export interface WorkerContext {
  /** So that one reconciler can serve several queues. */
  readonly queueName: string;
  /** Aborted when the workers are told to stop. */
  readonly signal: AbortSignal;
}

/** Options of `runWorkers`. */
export interface WorkerOptions {
  /** Default: 1. */
  readonly concurrency?: number | undefined;
  /** Shuts the queue down. Runs in progress are awaited. */
  readonly signal?: AbortSignal | undefined;
  readonly errorPolicy?: ErrorPolicy | undefined;
  /** Gets each failure. Default: standard error. */
  readonly logger?: Logger | undefined;
}

const BREATHE_EVERY_MS = 10;

/** JavaScript's nearest to a Go panic. */
export function isBug(error: unknown): boolean {
  return isError(error) && [TypeError, RangeError, ReferenceError].some((type) => error instanceof type);
}

/** What follows a failure. Undefined leaves the count of failures as it is, and waits for a new event. */
export function afterFailure(error: unknown, policy: ErrorPolicy | undefined, logger: Logger): Result | undefined {
  try {
    const chosen = policy?.(error);
    if (chosen) return chosen;
  } catch (policyError) {
    logger.error("The error policy failed", { error: policyError });
  }
  return isTerminal(error) ? undefined : Requeue;
}

function schedule<K extends QueueKey>(queue: WorkQueue<K>, { key, priority }: Taken<K>, result: Result): ResultLabel {
  if (result.afterMs > 0) {
    queue.forget(key);
    queue.add(key, { priority, delayMs: result.afterMs });
    return "requeue_after";
  }
  if (result.requeue) queue.addRateLimited(key, { priority });
  else queue.forget(key);
  return result.requeue ? "requeue" : "success";
}

/** Reconciles the queue's keys until it shuts down. A throw fails that key alone, which is retried with backoff. */
export async function runWorkers<K extends QueueKey>(
  queue: WorkQueue<K>,
  reconcile: (key: K, context: WorkerContext) => MaybePromise<Result | void>,
  options: WorkerOptions = {},
): Promise<void> {
  const { concurrency = 1, errorPolicy, logger = fallbackLogger } = options;
  if (!Number.isInteger(concurrency) || concurrency < 1) {
    throw new RangeError(`concurrency is ${concurrency}. Use a whole number from 1.`);
  }
  const observed = new WorkerMetrics(queue.metrics, queue.name, concurrency);
  const stopping = sharedAbortController(options.signal);
  const context = { queueName: queue.name, signal: stopping.signal };
  onAbort(stopping.signal, () => queue.shutdown());

  const fail = (taken: Taken<K>, error: unknown): void => {
    logger.error("A run failed", { queue: queue.name, key: taken.key, error });
    observed.results.error();
    observed.errors.any();
    if (isTerminal(error)) observed.errors.terminal();
    if (isBug(error)) observed.errors.panic();
    if (findCause(error, "TimeoutError")) observed.errors.timeout();
    const result = afterFailure(error, errorPolicy, logger);
    if (result) schedule(queue, taken, result);
  };
  const work = async (): Promise<void> => {
    for (let taken = await queue.take(); taken; taken = await queue.take()) {
      const startedMs = queue.clock.elapsedMs();
      observed.active++;
      let result: Result | undefined;
      try {
        result = (await reconcile(taken.key, context)) ?? Done;
        const label = schedule(queue, taken, result);
        if (result !== NoRun) observed.results[label]();
      } catch (error) {
        fail(taken, error);
      }
      observed.active--;
      const nowMs = queue.clock.elapsedMs();
      if (result !== NoRun) observed.took((nowMs - startedMs) / 1000);
      queue.done(taken.key);
      // Runs that do no I/O would otherwise keep watches, probes and Lease renewals waiting for the whole backlog.
      if (nowMs - breathedMs > BREATHE_EVERY_MS) {
        await new Promise(setImmediate);
        breathedMs = queue.clock.elapsedMs();
      }
    }
  };
  let breathedMs = queue.clock.elapsedMs();
  await Promise.all(Array.from({ length: concurrency }, work));
  stopping.abort();
}
