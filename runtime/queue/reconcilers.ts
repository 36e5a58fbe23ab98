import type { MaybePromise } from "../core/async.js";
import { Fifo, getOrCreate } from "../core/collections.js";
import type { Informer } from "../informer/informer.js";
import type { Change } from "../informer/options.js";
import { keyOf, type ObjectRef, refOf, type StoredObject } from "../resource/metadata.js";
import type { RateLimiter } from "./rate-limiters.js";
import { Done, isDone, type Result } from "./result.js";
import { BACKLOG_PRIORITY, createWorkQueue, type WorkQueue } from "./work-queue.js";
import { afterFailure, runWorkers, type WorkerContext, type WorkerOptions } from "./workers.js";

/** Options of `runReconciler` and `runEventReconciler`. */
export interface ReconcilerOptions<T> extends WorkerOptions {
  /** The queue's name. Default: the kind, in lower case. */
  readonly name?: string | undefined;
  readonly rateLimiter?: RateLimiter | undefined;
  /** Runs before queueing. An update passes if its old or new object does. */
  readonly filter?: ((object: T) => boolean) | undefined;
}

/** Gets each object's events in order. An event that fails or is requeued holds back that object's later ones. */
export interface EventReconciler<T> {
  readonly onAdd?: (object: T, context: WorkerContext) => MaybePromise<Result | void>;
  readonly onUpdate?: (old: T, object: T, context: WorkerContext) => MaybePromise<Result | void>;
  /** With `finalStateUnknown`, a relist found the delete, and `object` is the last one cached. */
  readonly onDelete?: (
    object: T,
    context: WorkerContext & { readonly finalStateUnknown: boolean },
  ) => MaybePromise<Result | void>;
}

async function feedWorkers<T extends StoredObject>(
  informer: Informer<T>,
  options: ReconcilerOptions<T>,
  /** Returns whether the key must be queued. */
  accept: (key: string, change: Change<T>) => boolean,
  reconcile: (key: string, context: WorkerContext, queue: WorkQueue<string>) => MaybePromise<Result | void>,
): Promise<void> {
  const { clock, metrics, logger } = informer.client;
  const { name = informer.kind.kind.toLowerCase(), rateLimiter, filter = () => true } = options;
  const queue = createWorkQueue({ name, rateLimiter, clock, metrics });
  const take = (change: Change<T>, backlog: boolean): void => {
    if (!filter(change.object) && !(change.type === "update" && filter(change.old))) return;
    const key = keyOf(change.object.metadata);
    if (accept(key, change)) queue.add(key, { priority: backlog ? BACKLOG_PRIORITY : 0 });
  };
  const unsubscribe = informer.on({
    add: (object, { initial }) => take({ type: "add", object, initial }, initial),
    update: (old, object) => take({ type: "update", old, object }, old === object),
    delete: (object, { finalStateUnknown }) => take({ type: "delete", object, finalStateUnknown }, false),
  });
  const unlink = informer.onEnd(() => queue.shutdown());
  try {
    await runWorkers(queue, (key, context) => reconcile(key, context, queue), { logger, ...options });
  } finally {
    unsubscribe();
    unlink();
  }
}

/** Reconciles by name whenever an object changes or goes, until `signal` aborts or the informer ends. */
export function runReconciler<T extends StoredObject>(
  informer: Informer<T>,
  reconcile: (ref: ObjectRef, context: WorkerContext) => MaybePromise<Result | void>,
  options: ReconcilerOptions<T> = {},
): Promise<void> {
  return feedWorkers(
    informer,
    options,
    () => true,
    (key, context) => reconcile(refOf(key), context),
  );
}

/** Reconciles every event, in order for each object, until `signal` aborts or the informer ends. */
export function runEventReconciler<T extends StoredObject>(
  informer: Informer<T>,
  reconciler: EventReconciler<T>,
  options: ReconcilerOptions<T> = {},
): Promise<void> {
  const backlogs = new Map<string, Fifo<Change<T>>>();
  const accept = (key: string, change: Change<T>): boolean => {
    const backlog = getOrCreate(backlogs, key, () => new Fifo());
    backlog.push(change);
    // A later event must not cut short the wait of the one ahead of it.
    return backlog.length === 1;
  };
  const call = (change: Change<T>, context: WorkerContext): MaybePromise<Result | void> => {
    if (change.type === "add") return reconciler.onAdd?.(change.object, context);
    if (change.type === "update") return reconciler.onUpdate?.(change.old, change.object, context);
    return reconciler.onDelete?.(change.object, { ...context, finalStateUnknown: change.finalStateUnknown });
  };
  /** The policy's choice for a failure, handed from the run to the workers, which ask straight afterwards. */
  const chosen = new WeakMap<object, Result | undefined>();
  const reconcile = async (key: string, context: WorkerContext, queue: WorkQueue<string>): Promise<Result | void> => {
    const backlog = backlogs.get(key);
    const change = backlog?.peek();
    if (!backlog || !change) return Done;
    const advance = (): void => {
      backlog.shift();
      queue.forget(key);
      if (backlog.length === 0) backlogs.delete(key);
      else queue.add(key);
    };
    try {
      const result = await call(change, context);
      if (isDone(result)) advance();
      return result;
    } catch (thrown) {
      const error = thrown instanceof Error ? thrown : new Error(String(thrown), { cause: thrown });
      const next = afterFailure(thrown, options.errorPolicy, options.logger ?? informer.client.logger);
      if (isDone(next)) advance();
      chosen.set(error, next);
      throw error;
    }
  };
  return feedWorkers(informer, { ...options, errorPolicy: (error) => chosen.get(error as object) }, accept, reconcile);
}
