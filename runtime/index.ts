/**
 * Controllers, the client, informers, queues and retries.
 *
 * @module kubewright
 */
export type { Client } from "./client/client.js";
export { createClient } from "./client/create-client.js";
export type { ExecResult } from "./client/pods/exec.js";
export type { ClientOptions } from "./client/options.js";
export type { TakesOver } from "./controller/define/options.js";
export type { Context, FinalizeContext } from "./controller/define/context-types.js";
export type { Controller } from "./controller/define/definition.js";
export { defineController } from "./controller/define-controller.js";
export type { External, ExternalCall } from "./controller/define/external.js";
export { defineExternal } from "./controller/externals/define-external.js";
export { FinalizerError } from "./reconcile/finalizer-protocol.js";
export { reconcileWithFinalizer } from "./reconcile/with-finalizer.js";
export { type Plan, plan, type PlanOutcome, runPlan } from "./reconcile/plan.js";
export type { Clock } from "./core/clock.js";
export { ApiError, TerminalError } from "./core/errors.js";
export type { Logger } from "./core/logger.js";
export type { Metrics } from "./core/metrics.js";
export {
  isAlreadyExists,
  isConflict,
  isExpired,
  isForbidden,
  isGone,
  isInvalid,
  isNotFound,
  isTooManyRequests,
} from "./core/predicates.js";
export { createInformer, type Informer } from "./informer/informer.js";
export type { InformerOptions } from "./informer/options.js";
export type { Config } from "./operator/config.js";
export { type Operator, startOperator } from "./operator/operator.js";
export type { OperatorOptions } from "./operator/options.js";
export {
  bucketRateLimiter,
  exponentialRateLimiter,
  maxOfRateLimiters,
  type RateLimiter,
} from "./queue/rate-limiters.js";
export { runEventReconciler, runReconciler } from "./queue/reconcilers.js";
export {
  Done,
  type ErrorPolicy,
  Requeue,
  requeueAfter,
  requeueOnError,
  type Result,
  Unchanged,
} from "./queue/result.js";
export { createWorkQueue, type WorkQueue } from "./queue/work-queue.js";
export { runWorkers } from "./queue/workers.js";
export { findCondition, withCondition } from "./resource/conditions.js";
export { parseDuration } from "./resource/duration.js";
export type { Draft, Init, Kind, Stored } from "./resource/kind.js";
export type { ObjectMeta, ObjectRef, StoredObject } from "./resource/metadata.js";
export { parseQuantity } from "./resource/quantity.js";
export type { LabelSelector, Selector } from "./resource/selector.js";
export { type Backoff, DEFAULT_BACKOFF, DEFAULT_RETRY, DEFAULT_RETRY_AFTER_BACKOFF } from "./retry/backoff.js";
export { onError, onRetryAfterError, retryOnConflict } from "./retry/retry.js";
export { isRetryAfterResponse, retryAfterBackoff, retryAfterMs } from "./retry/retry-after.js";
