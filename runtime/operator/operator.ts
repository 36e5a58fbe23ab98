import { CacheSet } from "../cache/cache-set.js";
import type { WatchView } from "../cache/namespace-cache.js";
import type { Client } from "../client/client.js";
import { createClient } from "../client/create-client.js";
import type { RequestOptions } from "../client/transport/requester.js";
import type { Send } from "../client/transport/transport.js";
import { ControllerRunner, type ControllerView } from "../controller/controller-runner.js";
import { StatusWriteChains } from "../controller/tracking/status-write-chains.js";
import { abortable, deferred, onAbort, sharedAbortController } from "../core/async.js";
import { settlesWithin } from "../core/clock.js";
import { messageOf } from "../core/errors.js";
import { selectorIn } from "../resource/selector.js";
import { claimOf } from "./election/claim.js";
import { LeaderGuard } from "./election/find-leader.js";
import { isTerminating } from "./election/terminating.js";
import { Leadership } from "./leadership.js";
import type { NamespaceSelection } from "./namespace-selection.js";
import {
  assertDistinctNames,
  bucketsOf,
  namespaceSelectorOf,
  type OperatorOptions,
  otherShardTest,
} from "./options.js";
import type { ProbeServer } from "./probe-server.js";
import type { PrometheusMetrics } from "./prometheus.js";
import type { ServedWebhooks } from "./webhooks.js";

/** After a halt, runs need only a moment to unwind. */
const UNWIND_MS = 1000;
const GRACE_PERIOD_MS = 25_000;

/** An operator as it is at one moment. For tests. */
export interface OperatorView {
  /** Each with the buckets on which it works, under `scaleOut`. */
  readonly controllers: readonly (ControllerView & { readonly buckets: readonly number[] | undefined })[];
  readonly watches: readonly WatchView[];
}

/** A running operator. Get one from `startOperator`. */
export class Operator {
  readonly #caches: CacheSet;
  readonly #runners: readonly ControllerRunner[];
  readonly #client: Client;
  readonly #options: OperatorOptions;
  readonly #leaderships: Map<ControllerRunner, Leadership>;
  readonly #draining = sharedAbortController();
  readonly #halted = sharedAbortController();
  readonly #done = deferred();
  #selection: NamespaceSelection | undefined;
  #server: ProbeServer | undefined;
  #secureServer: ProbeServer | undefined;
  #webhooks: ServedWebhooks | undefined;
  #work: Promise<unknown> = Promise.resolve();
  #stopping: Promise<void> | undefined;
  #failure: Error | undefined;

  /** @internal */
  constructor(client: Client, options: OperatorOptions, metrics: PrometheusMetrics | undefined) {
    const buckets = bucketsOf(options);
    const { leaderElection = buckets !== undefined, onRun, confine } = options;
    this.#client = client;
    this.#options = options;
    const caches = new CacheSet(client, namespaceSelectorOf(options) ? "selected" : (options.namespaces ?? []));
    this.#caches = caches;
    const election = leaderElection === true ? {} : leaderElection;
    const shared = {
      client,
      caches,
      labelSelector: selectorIn(options),
      buckets,
      onRun,
      confine,
      traced: options.tracing?.traced,
      tracedCall: options.tracing?.tracedCall,
      tap: options.outsideTap,
      wrapRemote(send: Send): Send {
        const tapped = options.remoteTap?.(send) ?? send;
        return options.tracing?.sending(tapped) ?? tapped;
      },
      limiters: new Map(),
      registry: async () => (metrics ?? (await loadMetrics())).registry,
      recordsNamespace: options.recordsNamespace ?? (election || undefined)?.namespace ?? client.namespace,
      statusWriteChains: new StatusWriteChains(),
      isInOtherShard: otherShardTest(options),
    };
    this.#runners = options.controllers.map(({ definition }) => new ControllerRunner(definition, shared));
    const mayLead = (limits: RequestOptions): Promise<boolean> => this.#mayLead(limits);
    const { gracePeriodMs = GRACE_PERIOD_MS } = options;
    const leadershipOf = (runner: ControllerRunner): Leadership =>
      new Leadership(client, runner, claimOf(runner.definition, { ...options, buckets }), {
        ...election,
        mayLead,
        gracePeriodMs,
      });
    this.#leaderships = new Map(election ? this.#runners.map((runner) => [runner, leadershipOf(runner)]) : []);
  }

  /** Resolves once stopped. Rejects if leadership was lost or a `setup` failed: the process should then exit. */
  get done(): Promise<void> {
    return this.#done.promise;
  }

  /** The port of the probe and metrics server, if there is one. */
  get port(): number | undefined {
    return this.#server?.port;
  }

  /** @internal */
  get webhookPort(): number | undefined {
    return this.#webhooks?.port;
  }

  /** Starts no new run, waits for those in progress up to the grace period, and releases the Leases. */
  stop(): Promise<void> {
    this.#stopping ??= this.#shutDown();
    return this.#stopping;
  }

  /** @internal Ends every run and request at once. */
  halt(reason: Error): void {
    this.#halted.abort(reason);
    this.#draining.abort(reason);
  }

  /** @internal What keeps the operator from being ready. A standby is ready. */
  problems(): string[] {
    if (this.#draining.signal.aborted) return ["shutting down"];
    // The caches may need these webhooks' conversion, which the Service sends only to a ready pod.
    if (this.#options.webhooks?.length) return this.#webhooks?.problems() ?? ["The webhooks are not served yet."];
    const leases = [...this.#leaderships.values()].flatMap(({ failure }) =>
      failure ? `Cannot use the Lease: ${messageOf(failure)}` : [],
    );
    return [...this.#caches.problems(), ...(this.#selection?.problems ?? []), ...leases];
  }

  /** @internal */
  inspect(): OperatorView {
    const viewOf = (runner: ControllerRunner): OperatorView["controllers"][number] => ({
      ...runner.inspect(),
      buckets: this.#leaderships.get(runner)?.buckets,
    });
    return { controllers: this.#runners.map(viewOf), watches: this.#caches.inspect() };
  }

  /** @internal Runs every resource again, as a resync would. */
  rerunAll(): void {
    for (const runner of this.#runners) runner.rerunAll();
  }

  /** @internal */
  async serveProbesAndMetrics(metrics: PrometheusMetrics): Promise<void> {
    const { port, secureMetricsPort, host } = this.#options;
    if (port !== undefined) {
      const { serveProbes } = await import("./probe-server.js");
      const open = secureMetricsPort === undefined ? metrics : undefined;
      this.#server = await serveProbes({ port, host }, open, () => this.problems());
    }
    if (secureMetricsPort !== undefined) {
      const { serveSecureMetrics } = await import("./secure-metrics.js");
      this.#secureServer = await serveSecureMetrics({ port: secureMetricsPort, host }, metrics, this.#client);
    }
  }

  /** @internal */
  async start(): Promise<void> {
    const { signal, cacheSyncTimeoutMs = 120_000 } = this.#options;
    const unlink = onAbort(signal, () => void this.stop());
    onAbort(this.#halted.signal, unlink);
    try {
      await this.#serveWebhooks();
      await this.#yieldToLeader();
      const syncing = this.#syncCaches();
      if (!(await settlesWithin(syncing, cacheSyncTimeoutMs, this.#client.clock))) {
        throw new Error(`The caches did not sync within ${cacheSyncTimeoutMs / 1000} s. ${this.problems().join(" ")}`);
      }
      this.#draining.signal.throwIfAborted();
      const starts = this.#runners.map(() => deferred());
      this.#work = Promise.all(
        this.#runners.map((runner, index) =>
          this.#lead(runner, () => starts[index]?.resolve()).catch((error) => this.#fail(error)),
        ),
      );
      await abortable(Promise.all(starts.map(({ promise }) => promise)), this.#draining.signal);
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  async #serveWebhooks(): Promise<void> {
    const { webhooks = [], webhookServer, host, gracePeriodMs = GRACE_PERIOD_MS } = this.#options;
    if (!webhooks[0]) return;
    if (!webhookServer) throw new Error('startOperator needs webhookServer beside webhooks: { name: "my-project" }.');
    const served = await webhooks[0].serve(webhooks, this.#client, {
      ...webhookServer,
      host,
      gracePeriodMs,
      traced: this.#options.tracing?.traced,
    });
    if (this.#draining.signal.aborted) await served.stop();
    else this.#webhooks = served;
  }

  async #yieldToLeader(): Promise<void> {
    const { yieldsToLeaderIn, controllers, leaderElection } = this.#options;
    if (yieldsToLeaderIn === undefined || controllers.length === 0) return;
    const claims = controllers.map(({ definition }) => claimOf(definition, this.#options));
    const contendsIn = leaderElection ? this.#client.namespace : undefined;
    const guard = new LeaderGuard(this.#client, claims, { expectedIn: yieldsToLeaderIn, contendsIn });
    await guard.assertNoLeader(this.#draining.signal);
    guard.watch(this.#halted.signal).catch((error) => this.#fail(error));
  }

  async #mayLead(limits: RequestOptions): Promise<boolean> {
    const { podName } = this.#options;
    if (podName === undefined || !(await isTerminating(this.#client, podName, limits))) return true;
    this.#client.logger.info("Shutting down, as this pod is terminating");
    void this.stop();
    return false;
  }

  async #syncCaches(): Promise<void> {
    const { signal } = this.#halted;
    await Promise.all([...this.#leaderships.values()].map((leadership) => leadership.lookAhead(signal)));
    await this.#caches.start(signal);
    const selector = namespaceSelectorOf(this.#options);
    // A process that only serves webhooks has no cache, and no right to list Namespaces.
    if (selector === undefined || this.#runners.length === 0) return;
    const { NamespaceSelection } = await import("./namespace-selection.js");
    this.#selection = new NamespaceSelection(this.#client, this.#caches, selector);
    await this.#selection.start(signal);
  }

  #lead(runner: ControllerRunner, onStarted: () => void): Promise<void> {
    const leadership = this.#leaderships.get(runner);
    const signals = { draining: this.#draining.signal, halted: this.#halted.signal };
    if (!leadership) return runner.work({ ...signals, fence: undefined }, onStarted);
    onStarted();
    return leadership.lead(signals, (error) => this.#fail(error));
  }

  #fail(error: unknown): void {
    this.#failure ??= error as Error;
    this.halt(this.#failure);
    void this.stop();
  }

  async #shutDown(): Promise<void> {
    const { clock, logger } = this.#client;
    const reason = new Error("The operator is shutting down.");
    this.#draining.abort(reason);
    const webhooksStopped = this.#webhooks?.stop();
    const drained = await settlesWithin(this.#work, this.#options.gracePeriodMs ?? GRACE_PERIOD_MS, clock);
    if (!drained) logger.warn("Some runs outlasted the grace period, and were abandoned");
    this.halt(reason);
    await settlesWithin(this.#work, UNWIND_MS, clock);
    await webhooksStopped;
    this.#server?.close();
    this.#secureServer?.close();
    if (!this.#options.client) await this.#client.close();
    if (this.#failure) this.#done.reject(this.#failure);
    else this.#done.resolve();
  }
}

async function loadMetrics(): Promise<PrometheusMetrics> {
  return new (await import("./prometheus.js")).PrometheusMetrics();
}

/** Resolves once the caches have synced and each controller is working or standing by. It handles no signals. */
export async function startOperator(options: OperatorOptions): Promise<Operator> {
  assertDistinctNames(options);
  // Both throw for a mistake, before anything is opened.
  bucketsOf(options);
  namespaceSelectorOf(options);
  const { tracing } = options;
  const plain = options.logger ?? (await import("./logs.js")).createLogger();
  const logger = tracing?.logging(plain) ?? plain;
  const metrics = (options.port ?? options.secureMetricsPort) === undefined ? undefined : await loadMetrics();
  const base = options.client ?? (await createClient({ kubeconfig: options.kubeconfig, context: options.context }));
  const operator = new Operator(
    base.derive(
      {},
      {
        logger,
        ...(metrics && { metrics }),
        ...(tracing && { send: tracing.sending(base.parts.requester.settings.send) }),
      },
    ),
    options,
    metrics,
  );
  try {
    if (metrics) await operator.serveProbesAndMetrics(metrics);
  } catch (error) {
    await operator.stop();
    throw error;
  }
  await operator.start();
  operator.done.catch((error: unknown) => logger.error("The operator has stopped", { error }));
  return operator;
}
