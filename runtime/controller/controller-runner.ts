// One controller's wiring and lifetime: its queue, then setup, the workers, and draining.
import type { Registry } from "prom-client";
import type { NamespaceCache } from "../cache/namespace-cache.js";
import type { Client } from "../client/client.js";
import { cancelScopeOf } from "../client/transport/requester.js";
import type { Send } from "../client/transport/transport.js";
import { abortable, onAbort, sharedAbortController } from "../core/async.js";
import { messageOf } from "../core/errors.js";
import { type Logger, loggerFrom } from "../core/logger.js";
import { EventRecorder } from "../events/recorder.js";
import type { EventHandler } from "../informer/options.js";
import { NoRun, type Result } from "../queue/result.js";
import { BACKLOG_PRIORITY, createWorkQueue, type WorkQueue } from "../queue/work-queue.js";
import { runWorkers } from "../queue/workers.js";
import type { Kind } from "../resource/kind.js";
import { describe, keyOf, type ObjectRef, refOf, type StoredObject } from "../resource/metadata.js";
import { ABILITIES } from "./abilities/all-abilities.js";
import { type Definition, hasInventory, holdsOurFinalizer } from "./define/definition.js";
import type { BucketWork } from "./assignment/bucket-work.js";
import type { Handover, Part } from "./assignment/handover.js";
import { type CacheOptions, ControllerCaches } from "./controller-caches.js";
import { Dispatcher } from "./dispatcher.js";
import { type ExternalsHost, startExternals } from "./externals/contract.js";
import { FinalizeRecords } from "./finalize/finalize-records.js";
import { findLeftSelector, outsideSelectorTest } from "./finalize/outside-selector.js";
import type { Inventories } from "./inventory/contract.js";
import type { ConnectionView, Remotes } from "./inventory/remote-contract.js";
import { Launcher, type LaunchOptions } from "./run-launcher.js";
import { queueRecorded } from "./queue-recorded.js";
import { RecordStore } from "./records/record-store.js";
import { keepsRecords, recordsChildren } from "./records/resource-record.js";
import { reportResources } from "./resource-metrics.js";
import type { RunEnvironment } from "./run/run.js";
import { PendingFinalizations } from "./tracking/pending-finalizations.js";
import { ResourceStates } from "./tracking/resource-state.js";
import { type Tracking, Triggers } from "./tracking/triggers.js";

export interface RunnerOptions extends CacheOptions, LaunchOptions, Pick<ExternalsHost, "limiters" | "tap"> {
  readonly tracedCall?: ExternalsHost["traced"];
  readonly isInOtherShard: (object: StoredObject) => boolean;
  /** For tests that share a cluster: resources that fail it are not touched at all, even to finalize. */
  readonly confine?: ((object: StoredObject) => boolean) | undefined;
  readonly recordsNamespace: string;
  /** Sees each request to a second cluster. */
  readonly wrapRemote: (send: Send) => Send;
  readonly client: Client;
  /** Called only for a controller that has a `setup`, so that no other loads prom-client. */
  readonly registry: () => Promise<Registry>;
}

export interface WorkSignals {
  /** No new run starts, and those in progress are asked to finish. */
  readonly draining: AbortSignal;
  /** Every request ends at once. */
  readonly halted: AbortSignal;
  /** Throws once this process may no longer write. */
  readonly fence: (() => void) | undefined;
  /** Under `scaleOut`, it has another replica run the resource with this key. */
  readonly forward?: ((key: string) => void) | undefined;
}

/** A controller as it is at one moment. For tests. */
export interface ControllerView {
  readonly name: string;
  readonly kind: Kind;
  /** The resources of which something is remembered. */
  readonly keys: readonly string[];
  /** How many subscriptions each declared kind has. */
  readonly subscriptions: readonly number[];
  /** Whether it leads, and has been set up. */
  readonly isWorking: boolean;
  readonly isWritingEvents: boolean;
  /** What postponed runs are waiting for. */
  readonly pending: readonly string[];
  /** To second clusters. */
  readonly connections: readonly ConnectionView[];
  readonly queue: Pick<WorkQueue<string>, "busyKeys" | "failures">;
}

type OnStarted = (buckets: BucketWork | undefined) => void;

/** The runs log their own failures, with their object and run id. */
const QUIET = loggerFrom(() => undefined);
const EVENT_FLUSH_MS = 1000;

export class ControllerRunner {
  readonly definition: Definition;
  readonly logger: Logger;
  readonly #options: RunnerOptions;
  readonly #caches: ControllerCaches;
  readonly #tracking: Tracking;
  readonly #triggers: Triggers;
  /** The keys that were due while their namespace could not be read. */
  readonly #held = new Set<string>();
  #events: EventRecorder | undefined;
  #launcher: Launcher | undefined;
  #inventories: Inventories | undefined;
  #remotes: Remotes | undefined;
  #isWorking = false;

  /** Acquires the caches, so that a standby keeps them warm. */
  constructor(definition: Definition, options: RunnerOptions) {
    const { client } = options;
    const { name } = definition;
    this.definition = definition;
    this.logger = client.logger.child({ controller: name });
    this.#options = options;
    this.#caches = new ControllerCaches(definition, options, (kind) => this.#triggers.kindChanged(kind));
    this.#tracking = {
      states: new ResourceStates(),
      pendingFinalizations: new PendingFinalizations(definition),
      queue: createWorkQueue({ name, clock: client.clock, metrics: client.metrics }),
    };
    this.#triggers = new Triggers(
      { resources: this.#caches.resources, cache: (its) => this.#caches.of(its) },
      this.#tracking,
    );
  }

  /** Whether code that went past its timeout may still be acting. */
  get hasAbandonedRuns(): boolean {
    return this.#launcher?.hasAbandonedRuns ?? false;
  }

  /** Resolves once the controller's caches are no older than this call, or `signal` aborts. */
  catchUp(signal: AbortSignal): Promise<void> {
    return this.#caches.catchUp(signal);
  }

  /** Resolves once drained. `onStarted` is called after `setup`. Under `scaleOut`, nothing runs until it starts buckets. */
  async work(signals: WorkSignals, onStarted: OnStarted): Promise<void> {
    const { definition, logger } = this;
    const lifetime = sharedAbortController(signals.halted);
    const client = this.#options.client.derive({
      fieldManager: `kubewright-${definition.name}`,
      scope: cancelScopeOf(lifetime.signal),
      beforeWrite: signals.fence,
      beforeRead: (kind, ref) => this.#options.caches.expectRead(kind, ref),
      afterWrite: (write) => this.#options.caches.noteWrite(write),
    });
    const events = new EventRecorder(client, definition.name, lifetime.signal);
    this.#events = events;
    const records = new RecordStore(definition, client, this.#options.recordsNamespace);
    const stopReporting = reportResources(definition, this.#caches.resources, this.#tracking.states, client);
    // It ends before the teardown, which may wait for what `setup` started, and may still use the client.
    const working = sharedAbortController(lifetime.signal);
    const settingUp = this.#setUp(client, working.signal, signals.forward);
    try {
      const deps = await abortable(settingUp, signals.draining);
      const cluster = this.#caches.clusterThrough(client);
      const externals = this.#startExternals(client);
      const inventories = hasInventory(definition) ? await this.#startInventories(client, working.signal) : undefined;
      const env = {
        definition,
        cluster,
        watched: this.#caches.watched,
        records,
        recordsNamespace: this.#options.recordsNamespace,
        externals,
        inventories,
        logger,
        events,
        deps,
        isScaledOut: this.#caches.buckets !== undefined,
      };
      await this.#runUntilDrained(env, records, signals, onStarted);
      await events.flush(EVENT_FLUSH_MS);
    } catch (error) {
      if (signals.draining.aborted) return;
      throw new Error(`The setup of controller "${definition.name}" failed: ${messageOf(error)}`, { cause: error });
    } finally {
      this.#tracking.queue.shutdown();
      stopReporting();
      const stopped = new Error("The controller has stopped.");
      working.abort(stopped);
      if (definition.teardown) {
        await settingUp.then(
          (deps) => this.#tearDown(deps),
          () => undefined,
        );
      }
      lifetime.abort(stopped);
    }
  }

  /** Runs every resource again, as a resync would. */
  rerunAll(): void {
    for (const key of this.#tracking.states.keys()) this.#triggers.enqueue(refOf(key));
  }

  inspect(): ControllerView {
    return {
      name: this.definition.name,
      kind: this.definition.kind,
      keys: this.#tracking.states.keys(),
      subscriptions: [...this.#caches.watched.values()].map(({ subscriptions }) => subscriptions),
      isWorking: this.#isWorking,
      isWritingEvents: this.#events?.busy ?? false,
      pending: this.#inventories?.pending() ?? [],
      connections: this.#remotes?.inspect() ?? [],
      queue: this.#tracking.queue,
    };
  }

  #startExternals(client: Client): RunEnvironment["externals"] {
    const { recordsNamespace, limiters, tap, tracedCall: traced } = this.#options;
    const wake = (key: string, delayMs: number): void =>
      this.#tracking.queue.add(key, { delayMs, priority: BACKLOG_PRIORITY });
    return startExternals({
      definition: this.definition,
      client,
      recordsNamespace,
      isDry: false,
      limiters,
      share: this.#caches.buckets?.share,
      tap,
      traced,
      wake,
    });
  }

  async #startInventories(client: Client, stopped: AbortSignal): Promise<Inventories> {
    const { definition } = this;
    const host = { ...this.#options, definition, client, triggers: this.#triggers, stopped };
    this.#remotes = definition.remote && (await import("./remote/start.js")).startRemotes(host);
    this.#inventories = (await import("./inventory/start.js")).startInventories(host, this.#remotes);
    return this.#inventories;
  }

  /** Nothing is decided for a resource, not even that it has gone, until all of its namespace can be read. */
  #holdIfUnreadable(key: string): boolean {
    if (!this.#caches.resources.hasSeveralWatches) return false;
    const { namespace } = refOf(key);
    if (this.#caches.all.every((cache) => cache.whyUnreadable(namespace) === undefined)) return false;
    this.#held.add(key);
    return true;
  }

  #becameReadable(watch: NamespaceCache): void {
    if (!this.#caches.all.some(({ watches }) => watches.includes(watch))) return;
    this.#triggers.becameReadable(watch.spec.kind, watch.namespace);
    for (const key of this.#held) this.#tracking.queue.add(key, { priority: BACKLOG_PRIORITY });
    this.#held.clear();
  }

  /** Hands the caches' events to the triggers. Returns the function that stops that. */
  #listen(records: RecordStore, handover: Handover | undefined): () => void {
    // A resource, or its name, can come from another shard or replica, which has written its record since we listed them.
    const { definition } = this;
    const isScaledOut = this.#caches.buckets !== undefined;
    const mayBringRecord = (this.#caches.resources.spec.labelSelector || isScaledOut) && keepsRecords(definition);
    const forResources = this.#triggers.forResources(definition);
    const arrived: EventHandler<StoredObject> = {
      add(object, { initial }) {
        const mayHaveRecord = isScaledOut || recordsChildren(definition) || holdsOurFinalizer(definition, object);
        const isJoining = handover?.works(object.metadata) === false;
        if (!initial && !isJoining && mayHaveRecord) records.markOutdated(keyOf(object.metadata));
      },
    };
    const removals = [
      this.#options.caches.onReadable((watch) => this.#becameReadable(watch)),
      ...(mayBringRecord ? [this.#caches.resources.on(arrived)] : []),
      this.#caches.resources.on(handover?.filtering(forResources) ?? forResources),
      ...[...this.#caches.watched.values()].map((watched) =>
        this.#caches.of(watched.kind).on(this.#triggers.forWatched(watched)),
      ),
    ];
    return () => {
      for (const remove of removals) remove();
    };
  }

  async #setUp(client: Client, signal: AbortSignal, forward: WorkSignals["forward"]): Promise<unknown> {
    const enqueue = (given: ObjectRef): void => {
      const ref = this.#triggers.resolve(given);
      if (!forward || this.#caches.isInOurBuckets(ref)) this.#triggers.enqueue(ref);
      else forward(keyOf(ref));
    };
    return await this.definition.setup?.({
      signal,
      log: this.logger,
      client,
      enqueue,
      dryRun: false,
      registry: await this.#options.registry(),
    });
  }

  async #tearDown(deps: unknown): Promise<void> {
    try {
      await this.definition.teardown?.(deps);
    } catch (error) {
      this.logger.error("The teardown failed", { error });
    }
  }

  async #runUntilDrained(
    env: RunEnvironment,
    store: RecordStore,
    { draining, halted, fence }: WorkSignals,
    onStarted: OnStarted,
  ): Promise<void> {
    const { concurrency, errorPolicy } = this.definition;
    const launcher = new Launcher(env, this.#tracking, this.#options);
    const { confine: isConfined = () => true, isInOtherShard, caches } = this.#options;
    const finalizeRecords = new FinalizeRecords(env, store);
    const isOutsideSelector = outsideSelectorTest(env, isInOtherShard);
    const tracking = this.#tracking;
    const { buckets, resources, declared } = this.#caches;
    const loadPart = (part: Part): Promise<void> =>
      queueRecorded({ env, resources, store, finalizeRecords, queue: tracking.queue, signal: draining }, part);
    const triggers = this.#triggers;
    const assignment =
      buckets || caches.isSelecting
        ? (await import("./assignment/start.js")).startAssignment({
            ...{ env, caches, buckets, resources, declared, tracking, triggers, store },
            runs: launcher,
            loadRecords: loadPart,
            signal: draining,
          })
        : undefined;
    const handover = assignment?.handover;
    const stopListening = this.#listen(store, handover);
    const dispatcher = new Dispatcher({
      env,
      tracking,
      launcher,
      store,
      finalizeRecords,
      isOutsideSelector,
      isConfined,
      works: handover?.works ?? (() => true),
    });
    this.#launcher = launcher;
    const dispatchNow = (key: string): Promise<Result> => {
      // A process that has been frozen past its term may get here before it notices.
      fence?.();
      if (this.#holdIfUnreadable(key)) return Promise.resolve(NoRun);
      return handover ? handover.around(key, () => dispatcher.dispatch(key)) : dispatcher.dispatch(key);
    };
    const dispatch = (key: string): Promise<Result> => {
      const { recovery } = this.#options.caches;
      return recovery ? abortable(recovery, draining).then(() => dispatchNow(key)) : dispatchNow(key);
    };
    const stopAborting = onAbort(draining, () => launcher.abortWhere(() => true, draining.reason as Error));
    const stopHalting = onAbort(halted, () => launcher.haltAll(halted.reason as Error));
    try {
      if (!buckets) await loadPart(() => true);
      this.#isWorking = true;
      onStarted(assignment?.buckets);
      await Promise.all([
        finalizeRecords.supervise(draining),
        (caches.watchesAll || caches.namespaces.length > 0) &&
          findLeftSelector(env, isOutsideSelector, { namespaces: caches.namespaces, signal: draining }),
        ...ABILITIES.map(async (ability) =>
          ability.start?.({
            definition: this.definition,
            client: env.cluster.client,
            namespaces: caches.isSelecting ? [] : caches.namespaces,
            eventsOf: (kind) => this.#caches.of(kind),
            signal: draining,
          }),
        ),
        runWorkers(this.#tracking.queue, dispatch, {
          concurrency,
          errorPolicy,
          logger: QUIET,
          signal: draining,
        }),
      ]);
    } finally {
      stopListening();
      stopAborting();
      stopHalting();
      launcher.close();
      this.#reportUnfinalized(store);
    }
  }

  /** The next leader cannot know of those that have no record. */
  #reportUnfinalized(store: RecordStore): void {
    for (const key of this.#tracking.pendingFinalizations.keys()) {
      if (store.peek(key)?.entries.finalize) continue;
      const object = describe(this.definition.kind, refOf(key));
      this.logger.error(
        "Stopping before a resource that went with our finalizer was finalized. Clean up after it by hand",
        { object },
      );
    }
  }
}
