import type { Client } from "../client/client.js";
import { collectionRequest, listAllPages, listPage, type Source } from "../client/list-watch.js";
import { NetworkError } from "../client/transport/transport.js";
import { abortable, onAbort, sharedAbortController } from "../core/async.js";
import { pause } from "../core/clock.js";
import type { Logger } from "../core/logger.js";
import { isExpired, isGone, isNotFound, isTooManyRequests } from "../core/predicates.js";
import { type Kind, resourceName } from "../resource/kind.js";
import { compareVersions, type StoredObject } from "../resource/metadata.js";
import { formatSelector, selectorIn } from "../resource/selector.js";
import { type Backoff, BackoffState } from "../retry/backoff.js";
import { retryAfterMs } from "../retry/retry-after.js";
import { listWatchError } from "./list-watch-error.js";
import type { ErrorDecision, InformerOptions, Subset } from "./options.js";
import { readWatch, type WatchEvent } from "./watch.js";
import { assertWellFormed } from "./well-formed.js";

const BACKOFF: Backoff = { steps: 38, durationMs: 800, factor: 2, jitter: 1, capMs: 30_000 };
const BACKOFF_RESET_MS = 120_000;
const ABSENT_KIND_POLL_MS = 5000;
const SHORT_WATCH_MS = 1000;
/** How long a watch lasts, in seconds. Without PING, its end is the only sign of life. */
const WATCH_SECONDS = { withPing: { least: 300, spread: 300 }, withoutPing: { least: 15, spread: 5 } };
/** A watch that outlives its own timeout by this much is dead. */
const WATCH_GRACE_MS = 8000;
/** A watch that was cut counts as failed once it has not been back for this long. */
const RESUME_GRACE_MS = 5000;

/** Where a reflector puts what it learns. */
export interface Sink<T> {
  /** A list is about to be asked for. */
  listing(): void;
  adopt(item: StoredObject): T;
  listed(items: T[]): void;
  event(event: WatchEvent): void;
}

/** `verify` asks whether the server has gone back in time, and then lists or watches. */
type Step = "list" | "watch" | "verify";

/** The other end, or a proxy, closed the connection. One that went silent is no cut, as events may have been late. */
function isCut(error: unknown): error is NetworkError {
  return error instanceof NetworkError && error.fault !== "timeout" && error.fault !== "lost";
}

/** Lists, then watches, and recovers from every failure until it is stopped. */
export class Reflector<T> {
  /** The latest received, never the highest: a restored cluster counts from lower down. */
  resourceVersion = "";
  /** False while an optional kind is absent. */
  isServed = true;
  /** That of the latest list that has begun. */
  subset: Subset | undefined;
  readonly #client: Client;
  readonly #kind: Kind;
  readonly #options: InformerOptions<T>;
  readonly #sink: Sink<T>;
  readonly #logger: Logger;
  readonly #random: () => number;
  /** Those that wait for a list. */
  readonly #relistWaiters: (() => void)[] = [];
  /** Ends the step that is on, and the wait after it. */
  #interrupt: AbortController | undefined;
  #failure: Error | undefined;
  /** The cut that no watch has followed yet. */
  #cut: { readonly error: Error; readonly atMs: number } | undefined;
  /** Since when one watch has followed another with no cut or failure. */
  #watchingSinceMs: number | undefined;
  #failuresInRow = 0;
  #watchesSinceList = 0;
  #backoff: { readonly state: BackoffState; readonly sinceMs: number } | undefined;

  constructor(client: Client, kind: Kind, options: InformerOptions<T>, sink: Sink<T>, logger: Logger) {
    this.#client = client;
    this.#kind = kind;
    this.#options = options;
    this.#sink = sink;
    this.#logger = logger;
    this.#random = options.random ?? Math.random;
  }

  /** Why the last attempt failed, until a watch is accepted again. */
  get failure(): Error | undefined {
    const isOverdue = this.#cut && this.#client.clock.elapsedMs() - this.#cut.atMs >= RESUME_GRACE_MS;
    return this.#failure ?? (isOverdue ? this.#cut?.error : undefined);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { metrics } = this.#client;
    const labels = { baseURL: collectionRequest(this.#kind, { namespace: this.#options.namespace }, {}).path };
    const countFailure = metrics.counter("kubernetes_listwatch_resync_errors", "Failed lists and watches.", labels);
    const lowerGauge = metrics.gauge("kubernetes_listwatch_open", "Running list-watches.", labels, () => 1);
    let next: Step = "list";
    try {
      while (!signal.aborted) {
        this.#interrupt = sharedAbortController(signal);
        next = await this.#take(this.#relistWaiters.length > 0 ? "list" : next, this.#interrupt.signal, countFailure);
        this.#interrupt.abort();
      }
    } finally {
      lowerGauge();
    }
  }

  /** Ends any watch or backoff. Resolves once a list that began after this call has been stored. */
  relist(): Promise<void> {
    return new Promise((resolve) => {
      this.#relistWaiters.push(resolve);
      this.#backoff = undefined;
      this.#interrupt?.abort();
    });
  }

  get #source(): InformerOptions<T> & Source {
    if (!this.subset) return this.#options;
    const labelSelector = [formatSelector(selectorIn(this.#options)), this.subset.labelSelector]
      .filter(Boolean)
      .join(",");
    return { ...this.#options, labelSelector, shardSelector: this.subset.shardSelector };
  }

  /** Returns the next step. After a failure, it first waits out the backoff. */
  async #take(step: Step, signal: AbortSignal, countFailure: () => void): Promise<Step> {
    try {
      if (step === "verify") return (await this.#serverWentBack(signal)) ? "list" : "watch";
      if (step === "list") {
        await this.#list(signal);
        return "watch";
      }
      if ((await this.#watch(signal)) !== "ended") return "verify";
      return this.#watchesSinceList >= (this.#options.resyncAfterIterations || Infinity) ? "list" : "watch";
    } catch (error) {
      this.#watchingSinceMs = undefined;
      if (signal.aborted) return "list";
      if (isNotFound(error) && this.#options.isOptional?.()) return this.#missKind(step, signal);
      const routine = isExpired(error) || isGone(error);
      if (!routine) countFailure();
      const { resync, backoffMs } = routine ? { resync: true, backoffMs: this.#nextBackoffMs() } : this.#decide(error);
      await pause(backoffMs, signal, this.#client.clock);
      return resync || step === "list" ? "list" : "verify";
    }
  }

  /** Only a list is believed, since it alone can take the store's place. */
  async #missKind(step: Step, signal: AbortSignal): Promise<Step> {
    if (step === "list") await pause(ABSENT_KIND_POLL_MS, signal, this.#client.clock);
    return "list";
  }

  async #list(signal: AbortSignal): Promise<void> {
    const metadataOnly = this.#options.metadataOnly || this.#options.form?.listsMetadataOnly();
    const subset = this.#options.subset?.();
    this.subset = subset;
    const options = { ...this.#source, metadataOnly, signal };
    const waiting = this.#relistWaiters.length;
    this.#sink.listing();
    const store = (items: T[], resourceVersion: string, isServed: boolean): void => {
      this.resourceVersion = resourceVersion;
      this.isServed = isServed;
      this.#watchesSinceList = 0;
      this.#sink.listed(items);
      for (const resolve of this.#relistWaiters.splice(0, waiting)) resolve();
    };
    try {
      const { items: all, resourceVersion } = await listAllPages(this.#client, this.#kind, options, (item) => {
        assertWellFormed(item);
        return (subset?.includes(item) ?? true) ? this.#sink.adopt(item) : undefined;
      });
      const items = subset ? all.filter((item) => item !== undefined) : (all as T[]);
      await abortable(Promise.resolve(this.#options.onResync?.(items)), signal);
      store(items, resourceVersion, true);
    } catch (error) {
      if (isNotFound(error) && this.#options.isOptional?.()) {
        this.#recovered();
        store([], "", false);
      }
      throw error;
    }
  }

  /** A cluster restored from a backup accepts a watch from its own future, and then says nothing. */
  async #serverWentBack(signal: AbortSignal): Promise<boolean> {
    // Our rights may cover only the name in the field selector. With a label selector, the server would read every object.
    const { namespace, fieldSelector } = this.#options;
    const source = { namespace, fieldSelector, metadataOnly: true, signal };
    const page = await listPage(this.#client, this.#kind, source, { limit: 1 }, () => undefined);
    return compareVersions(page.metadata.resourceVersion, this.resourceVersion) < 0;
  }

  async #watch(signal: AbortSignal): Promise<"ended" | "moved" | "cut"> {
    const { clock, parts } = this.#client;
    const { least, spread } = parts.connections.hasPing ? WATCH_SECONDS.withPing : WATCH_SECONDS.withoutPing;
    const timeoutSeconds = least + Math.floor(this.#random() * spread);
    const limitMs = timeoutSeconds * 1000 + WATCH_GRACE_MS;
    const query = { watch: true, allowWatchBookmarks: true, resourceVersion: this.resourceVersion, timeoutSeconds };
    const timeoutMs = Math.min(limitMs, parts.requester.settings.timeoutMs);
    const body = await this.#client.openStream(collectionRequest(this.#kind, this.#source, query), {
      signal,
      timeoutMs,
    });

    const startedMs = clock.elapsedMs();
    this.#watchingSinceMs ??= startedMs;
    let events = 0;
    const reading = readWatch(body, parts.requester.settings.host, (event) => {
      events++;
      this.resourceVersion = event.object.metadata.resourceVersion;
      this.#sink.event(event);
    });
    const unlink = onAbort(signal, () => body.destroy());
    const cancelLimit = clock.setTimer(limitMs, () =>
      body.destroy(new NetworkError("timeout", "the watch went silent")),
    );
    if (this.#failure) this.#logger.info("Watching again", { resource: resourceName(this.#kind) });
    this.#recovered();
    this.#failuresInRow = 0;
    this.#watchesSinceList++;
    this.#callHook("onEstablished", () => this.#options.onEstablished?.());
    try {
      await reading;
    } catch (error) {
      if (error instanceof NetworkError && error.fault === "moved") {
        // A server that retires every connection at once must not be asked in a tight loop.
        const earlyMs = startedMs + SHORT_WATCH_MS - clock.elapsedMs();
        if (earlyMs > 0) await pause(earlyMs, signal, clock);
        return "moved";
      }
      // Proxies cut idle watches, which is no failure. Watches that never last are one, and get a backoff.
      const hasLasted = clock.elapsedMs() - this.#watchingSinceMs >= SHORT_WATCH_MS;
      if (signal.aborted || !isCut(error) || !hasLasted) throw error;
      this.#wasCut(error);
      return "cut";
    } finally {
      cancelLimit();
      unlink();
    }
    if (events === 0 && clock.elapsedMs() - startedMs < SHORT_WATCH_MS) throw new Error("the watch closed at once");
    return "ended";
  }

  #wasCut(cause: NetworkError): void {
    const error = listWatchError(this.#kind, this.#options.namespace, cause);
    this.#cut = { error, atMs: this.#client.clock.elapsedMs() };
    this.#watchingSinceMs = undefined;
    this.#logger.debug("A watch was cut, and resumes", { resource: resourceName(this.#kind), error: cause.message });
  }

  #recovered(): void {
    this.#failure = undefined;
    this.#cut = undefined;
  }

  #decide(error: unknown): ErrorDecision {
    const { errorStrategy, onError, abortAfterErrorCount, namespace } = this.#options;
    this.#failuresInRow++;
    const count = this.#failuresInRow;
    const failure = listWatchError(this.#kind, namespace, error);
    this.#failure = failure;
    const decision = this.#callHook("errorStrategy", () => errorStrategy?.(error, count)) ?? {
      resync: !(error instanceof NetworkError || isTooManyRequests(error)),
      backoffMs: Math.max(this.#nextBackoffMs(), Math.min(retryAfterMs(error) ?? 0, BACKOFF_RESET_MS)),
    };
    this.#logger.warn("A list or watch failed", { error: failure.message, retryInMs: Math.round(decision.backoffMs) });
    this.#callHook("onError", () => onError?.(failure));
    if (abortAfterErrorCount && count > abortAfterErrorCount) {
      const message = `more than ${abortAfterErrorCount} consecutive errors when watching ${resourceName(this.#kind)}`;
      throw new Error(`${message}. ${failure.message}`, { cause: error });
    }
    return decision;
  }

  #nextBackoffMs(): number {
    const nowMs = this.#client.clock.elapsedMs();
    if (!this.#backoff || nowMs - this.#backoff.sinceMs > BACKOFF_RESET_MS) {
      this.#backoff = { state: new BackoffState(BACKOFF, this.#random), sinceMs: nowMs };
    }
    return this.#backoff.state.step();
  }

  /** A faulty hook must not end the loop. */
  #callHook<R>(hook: string, call: () => R): R | undefined {
    const report = (error: unknown): undefined => void this.#logger.error("An informer's hook failed", { hook, error });
    try {
      const result = call();
      if (result instanceof Promise) result.catch(report);
      return result;
    } catch (error) {
      return report(error);
    }
  }
}
