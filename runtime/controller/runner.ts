import type { Client, Write } from "../client/client.js";
import { abortable, onAbort, sharedAbortController } from "../core/async.js";
import { Roster } from "../core/collections.js";
import { isTerminal, messageOf } from "../core/errors.js";
import { type Logger, loggerFrom } from "../core/logger.js";
import { EventRecorder } from "../events/recorder.js";
import { Done, type Result } from "../queue/result.js";
import { BACKLOG_PRIORITY, createWorkQueue, type WorkQueue } from "../queue/work-queue.js";
import { runWorkers } from "../queue/workers.js";
import { describe, type ObjectRef, refOf, type StoredObject } from "../resource/metadata.js";
import { superviseWorkloads } from "../workloads/supervise.js";
import type { Caches } from "../cache/cache-set.js";
import type { Definition } from "./define/definition.js";
import { HotLoop } from "./tracking/hot-loop.js";
import type { KindCache } from "../cache/kind-cache.js";
import type { Owner, Trigger, Watched } from "./tracking/resource-state.js";
import { perform } from "./run/perform.js";
import { kindId, Run, type RunEnvironment, type Unready } from "./run/run.js";
import { Triggers } from "./tracking/triggers.js";
import { watchDeclared } from "./watch-declared.js";

/** What one run did. */
export interface RunReport {
  readonly controller: string;
  readonly object: StoredObject;
  readonly trigger: string;
  readonly writes: readonly Write[];
  /** Undefined if the run failed. */
  readonly result: Result | undefined;
  readonly error: unknown;
  readonly unready: Unready | undefined;
  readonly durationMs: number;
}

export interface RunnerOptions {
  readonly client: Client;
  readonly caches: Caches;
  readonly labelSelector: string | undefined;
  readonly onRun: ((report: RunReport) => void) | undefined;
}

export interface WorkSignals {
  /** No new run starts, and those in progress are asked to finish. */
  readonly draining: AbortSignal;
  /** Every request ends at once. */
  readonly halted: AbortSignal;
  /** Throws once this process may no longer write. */
  readonly fence: (() => void) | undefined;
}

/** The runs log their own failures, with their object and run id. */
const QUIET = loggerFrom(() => undefined);

/** One controller at work: its caches, its queue and its runs. */
export class ControllerRunner {
  readonly definition: Definition;
  readonly logger: Logger;
  readonly queue: WorkQueue<string>;
  readonly triggers: Triggers;
  readonly watched: ReadonlyMap<string, Watched>;
  events: EventRecorder | undefined;
  readonly #options: RunnerOptions;
  readonly #primary: KindCache;
  readonly #active = new Roster<Run>();

  /** Acquires the caches, so that a standby keeps them warm. */
  constructor(definition: Definition, options: RunnerOptions) {
    const { client, caches } = options;
    this.definition = definition;
    this.#options = options;
    this.logger = client.logger.child({ controller: definition.name });
    this.#primary = caches.acquire(definition.kind, options.labelSelector, false);
    this.watched = watchDeclared(definition, caches);
    this.queue = createWorkQueue({ name: definition.name, clock: client.clock, metrics: client.metrics });
    this.triggers = new Triggers(this.#primary, this.queue);
  }

  /** Resolves once drained. `onStarted` is called after `setup`. */
  async work(signals: WorkSignals, onStarted: () => void): Promise<void> {
    const { definition, logger } = this;
    const { draining, halted } = signals;
    const lifetime = sharedAbortController(halted);
    const client = this.#options.client.derive({
      fieldManager: `kubewright-${definition.name}`,
      scope: { onCancel: this.#cancelOn(lifetime.signal) },
      beforeWrite: signals.fence,
      afterWrite: (write) => this.#options.caches.noteWrite(write),
    });
    const events = (this.events = new EventRecorder(client, definition.name, lifetime.signal));
    const cleanups = [
      onAbort(draining, () => this.#active.forEach((run) => run.abort(draining.reason as Error))),
      onAbort(halted, () =>
        this.#active.forEach((run) => (run.abort(halted.reason as Error), run.end(halted.reason as Error))),
      ),
      ...this.#listen(),
    ];
    try {
      const enqueue = (ref: ObjectRef): void => this.triggers.enqueue(ref);
      const setup = async (): Promise<unknown> =>
        await definition.setup?.({ signal: lifetime.signal, log: logger, client, enqueue });
      const deps = await abortable(setup(), draining);
      const env: RunEnvironment = {
        definition,
        client,
        logger,
        events,
        deps,
        primary: this.#primary,
        watched: this.watched,
      };
      const { concurrency, errorPolicy, workloads } = definition;
      const supervising = superviseWorkloads(client, {
        kinds: workloads.map(({ kind }) => kind),
        strategyOf: (kind) => workloads.find((it) => it.kind === kind)?.strategy,
        namespaces: this.#options.caches.namespaces,
        signal: draining,
      });
      const working = runWorkers(this.queue, (key) => this.#reconcile(env, key), {
        concurrency,
        errorPolicy,
        logger: QUIET,
        signal: draining,
      });
      onStarted();
      await Promise.all([working, supervising]);
      await events.flush(1000);
    } catch (error) {
      if (!draining.aborted)
        throw new Error(`The setup of controller "${definition.name}" failed: ${messageOf(error)}`, { cause: error });
    } finally {
      lifetime.abort(new Error("The controller has stopped."));
      this.queue.shutdown();
      for (const cleanup of cleanups) cleanup();
    }
  }

  /** A roster is far cheaper than a listener on the signal for every request. */
  #cancelOn(signal: AbortSignal): (cancel: (reason: Error) => void) => () => void {
    const cancels = new Roster<(reason: Error) => void>();
    onAbort(signal, () => cancels.forEach((cancel) => cancel(signal.reason as Error)));
    return (cancel) => {
      if (signal.aborted) cancel(signal.reason as Error);
      return cancels.add(cancel);
    };
  }

  #listen(): (() => void)[] {
    const owned = new Set(this.definition.owns.map(kindId));
    return [
      this.#primary.on(this.triggers.forResources()),
      ...[...this.watched].map(([id, watched]) => watched.cache.on(this.triggers.forWatched(watched, owned.has(id)))),
    ];
  }

  /** A resource that has left the filter may still hold our finalizer. */
  #wants(object: StoredObject): boolean {
    const { confine, filter, finalizer, retiredFinalizers } = this.definition;
    if (confine?.(object) === false) return false;
    const { deletionTimestamp, finalizers = [] } = object.metadata;
    if (deletionTimestamp) return finalizers.some((name) => name === finalizer || retiredFinalizers.includes(name));
    try {
      return filter?.(object) ?? true;
    } catch (error) {
      this.logger.error("The filter failed", { object: describe(object, object.metadata), error });
      throw error;
    }
  }

  async #reconcile(env: RunEnvironment, key: string): Promise<Result> {
    const owner = this.triggers.ownerOf(key);
    const object = this.#primary.peek(refOf(key));
    const { trigger } = owner;
    owner.trigger = undefined;
    if (!object || !this.#wants(object)) {
      owner.release();
      this.triggers.owners.delete(key);
      return Done;
    }
    if (owner.uid !== object.metadata.uid) {
      owner.release();
      this.queue.forget(key);
    }
    owner.uid = object.metadata.uid;
    owner.version = object.metadata.resourceVersion;
    owner.deferred = [];
    const run = new Run(env, owner, object);
    const startedMs = env.client.clock.elapsedMs();
    const leave = this.#active.add(run);
    let result: Result | undefined;
    let error: unknown;
    try {
      return (result = await perform(run));
    } catch (thrown) {
      if (!run.aborted || (thrown as Error | undefined)?.name === "TimeoutError")
        run.log.error("The run failed", { error: thrown });
      throw (error = thrown);
    } finally {
      leave();
      this.#finish(run, owner, trigger);
      this.#options.onRun?.({
        controller: this.definition.name,
        object: run.object,
        trigger: trigger?.text ?? (this.queue.failures(key) > 0 ? "retry" : "timer"),
        writes: run.writes,
        result,
        error,
        unready: run.unready,
        durationMs: env.client.clock.elapsedMs() - startedMs,
      });
      const { resyncMs } = this.definition;
      if (resyncMs !== undefined && (result ? !result.requeue : isTerminal(error)))
        this.queue.add(key, { delayMs: resyncMs, priority: BACKLOG_PRIORITY });
    }
  }

  #finish(run: Run, owner: Owner, trigger: Trigger | undefined): void {
    if (trigger?.byChange && run.rewrites.length > 0) {
      const reads = [...(run.reads ?? [])]
        .filter(([, read]) => read !== run.readOfSelf)
        .map(([id, { version }]) => [id, version] as const);
      const inputs = { object: run.object, reads, childIds: run.childIds };
      const loop = (owner.hotLoop ??= new HotLoop()).observe(run.rewrites, inputs, this.queue.clock.elapsedMs());
      if (loop) {
        const fields = { object: describe(loop.object, loop.object.metadata), field: loop.field };
        run.log.warn("An object keeps being rewritten with no change of input, so its runs are being slowed", fields);
      }
    }
    const checks = owner.deferred ?? [];
    owner.deferred = undefined;
    for (const check of checks) check();
  }
}
