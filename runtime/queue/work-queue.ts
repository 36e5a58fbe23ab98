import { type Clock, systemClock } from "../core/clock.js";
import { Fifo } from "../core/collections.js";
import { type Metrics, noMetrics } from "../core/metrics.js";
import { Heap, type HeapItem } from "./heap.js";
import { QueueMetrics } from "./queue-metrics.js";
import { exponentialRateLimiter, type RateLimiter } from "./rate-limiters.js";

/** For the first list and for resyncs, so that live changes go ahead of them. */
export const BACKLOG_PRIORITY = -100;

/** How many keys in a row may go ahead of the one that has been ready for longest. */
const MAX_OVERTAKES = 4;

/** Keys are compared by value, so they are strings or numbers. */
export type QueueKey = string | number;

/** Options of `createWorkQueue`. */
export interface WorkQueueOptions {
  /** Labels its metrics, and is given to the reconciler as `queueName`. */
  readonly name: string;
  /** Default: `exponentialRateLimiter()`. */
  readonly rateLimiter?: RateLimiter | undefined;
  readonly clock?: Clock | undefined;
  readonly metrics?: Metrics | undefined;
}

/** Options of `queue.add`. */
export interface AddOptions {
  /** Higher goes first, but at least every fifth turn is for the key that has waited longest. Default: 0. */
  readonly priority?: number | undefined;
  readonly delayMs?: number | undefined;
}

/** A key that has been handed out. */
export interface Taken<K> {
  readonly key: K;
  readonly priority: number;
}

interface Entry<K> extends HeapItem {
  readonly key: K;
  priority: number;
  /** When it became ready, or will. */
  dueMs: number;
  arrival: number;
  /** Set once it is ready. */
  age: Age<K> | undefined;
}

/** An entry's place among all that are ready. A rise in priority does not change it. */
interface Age<K> extends HeapItem {
  readonly entry: Entry<K>;
  readonly arrival: number;
}

/**
 * Hands out keys by priority and then arrival, each to one worker at a time. No priority starves: a key that became
 * ready behind n others is taken within 5 (n + 1) turns. Get one from `createWorkQueue`.
 */
export class WorkQueue<K extends QueueKey> {
  readonly name: string;
  /** @internal */
  readonly clock: Clock;
  /** @internal */
  readonly metrics: Metrics;
  readonly #rateLimiter: RateLimiter;
  readonly #observed: QueueMetrics;
  // A queued key has one entry: in `#waiting`, in `#ready`, or in neither while it is ready but still running.
  readonly #entries = new Map<K, Entry<K>>();
  readonly #ready = new Heap<Entry<K>>((a, b) => (a.priority - b.priority || b.arrival - a.arrival) > 0);
  /** The same entries as `#ready`, oldest first. */
  readonly #ages = new Heap<Age<K>>((a, b) => a.arrival < b.arrival);
  readonly #waiting = new Heap<Entry<K>>((a, b) => (a.dueMs - b.dueMs || a.arrival - b.arrival) < 0);
  readonly #runningSince = new Map<K, number>();
  /** What `done` must wait for, by key. */
  readonly #overruns = new Map<K, Promise<unknown>>();
  readonly #failures = new Map<K, number>();
  readonly #takers = new Fifo<(taken: Taken<K> | undefined) => void>();
  #timer: { readonly dueMs: number; readonly cancel: () => void } | undefined;
  #arrivals = 0;
  #overtakes = 0;
  #shutDown = false;

  /** @internal */
  constructor(options: WorkQueueOptions) {
    this.name = options.name;
    this.clock = options.clock ?? systemClock;
    this.metrics = options.metrics ?? noMetrics;
    this.#rateLimiter = options.rateLimiter ?? exponentialRateLimiter();
    this.#observed = new QueueMetrics(this.metrics, this.name, () =>
      [...this.#runningSince.values()].map((sinceMs) => (this.clock.elapsedMs() - sinceMs) / 1000),
    );
  }

  /** The number of keys that could be taken now. */
  get length(): number {
    return this.#ready.size;
  }

  /**
   * Unless the queue shuts down, a run of `key` starts after this call. Adds that meet share one run, at the higher
   * priority and the earlier time.
   */
  add(key: K, { priority = 0, delayMs = 0 }: AddOptions = {}): void {
    if (this.#shutDown) return;
    const delayed = delayMs > 0;
    if (delayed) this.#observed.delayed();
    const dueMs = this.clock.elapsedMs() + (delayed ? delayMs : 0);
    const known = this.#entries.get(key);
    if (known?.age && priority <= known.priority) return;
    const entry = known ?? { key, priority, dueMs, arrival: 0, age: undefined, heapIndex: -1 };
    if (known) this.#unlink(known);
    else this.#entries.set(key, entry);
    entry.priority = Math.max(entry.priority, priority);
    entry.dueMs = Math.min(entry.dueMs, dueMs);
    if (entry.age || !delayed) this.#makeReady(entry);
    else {
      entry.arrival = this.#arrivals;
      this.#arrivals++;
      this.#waiting.push(entry);
    }
    this.#dispatch();
  }

  /** Counts a failure of `key`, and adds it after the rate limiter's wait. */
  addRateLimited(key: K, { priority }: Pick<AddOptions, "priority"> = {}): void {
    const failures = this.failures(key);
    this.#failures.set(key, failures + 1);
    this.add(key, { priority, delayMs: this.#rateLimiter(failures) });
  }

  /** The failures of `key` since it was last forgotten. */
  failures(key: K): number {
    return this.#failures.get(key) ?? 0;
  }

  /** Zeroes the failures of `key`. */
  forget(key: K): void {
    this.#failures.delete(key);
  }

  /** The next key, or undefined once the queue has shut down. Call `done` with it afterwards. */
  take(): Promise<Taken<K> | undefined> {
    if (this.#shutDown) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      this.#takers.push(resolve);
      this.#dispatch();
    });
  }

  /** Ends a run. If the key was added meanwhile, it can now be taken again. */
  done(key: K): void {
    const sinceMs = this.#runningSince.get(key);
    if (sinceMs === undefined) return;
    const overrun = this.#overruns.get(key);
    if (overrun) {
      this.#overruns.delete(key);
      void overrun.finally(() => this.done(key));
      return;
    }
    this.#runningSince.delete(key);
    this.#observed.worked((this.clock.elapsedMs() - sinceMs) / 1000);
    const entry = this.#entries.get(key);
    if (entry?.age) this.#offer(entry.age);
    this.#dispatch();
  }

  /** @internal Keeps a running key from being taken again until `end`, though its worker moves on. */
  overrun(key: K, end: Promise<unknown>): void {
    this.#overruns.set(key, end);
  }

  /** Hands out nothing more, and ignores later adds. */
  shutdown(): void {
    this.#shutDown = true;
    this.#timer?.cancel();
    while (this.#takers.length > 0) this.#takers.shift()?.(undefined);
  }

  /** @internal The keys that are running, or will be within `horizonMs`, or are waiting to retry. */
  busyKeys(horizonMs: number): K[] {
    const limitMs = this.clock.elapsedMs() + horizonMs;
    const due = [...this.#entries.values()].filter(({ key, dueMs }) => dueMs <= limitMs || this.#failures.has(key));
    return [...new Set([...this.#runningSince.keys(), ...due.map(({ key }) => key)])];
  }

  #unlink(entry: Entry<K>): void {
    (entry.age ? this.#ready : this.#waiting).remove(entry);
    if (!entry.age) return;
    this.#ages.remove(entry.age);
    this.#observed.changeDepth(entry.priority, -1);
  }

  #makeReady(entry: Entry<K>): void {
    if (!entry.age) this.#observed.added();
    entry.age ??= { entry, arrival: this.#arrivals, heapIndex: -1 };
    entry.arrival = this.#arrivals;
    this.#arrivals++;
    this.#observed.changeDepth(entry.priority, 1);
    if (!this.#runningSince.has(entry.key)) this.#offer(entry.age);
  }

  #offer(age: Age<K>): void {
    this.#ready.push(age.entry);
    this.#ages.push(age);
  }

  #dispatch(): void {
    if (this.#shutDown) return;
    while (this.#takers.length > 0) {
      const oldest = this.#ages.peek()?.entry;
      const entry = this.#overtakes < MAX_OVERTAKES ? this.#ready.peek() : oldest;
      if (!entry) break;
      this.#overtakes = entry === oldest ? 0 : this.#overtakes + 1;
      const nowMs = this.clock.elapsedMs();
      this.#unlink(entry);
      this.#entries.delete(entry.key);
      this.#runningSince.set(entry.key, nowMs);
      this.#observed.waited(Math.max(0, nowMs - entry.dueMs) / 1000);
      this.#takers.shift()?.({ key: entry.key, priority: entry.priority });
    }
    const dueMs = this.#waiting.peek()?.dueMs;
    if (dueMs === this.#timer?.dueMs) return;
    this.#timer?.cancel();
    this.#timer =
      dueMs === undefined
        ? undefined
        : { dueMs, cancel: this.clock.setTimer(dueMs - this.clock.elapsedMs(), () => this.#release()) };
  }

  #release(): void {
    this.#timer = undefined;
    const nowMs = this.clock.elapsedMs();
    for (let entry = this.#waiting.peek(); entry && entry.dueMs <= nowMs; entry = this.#waiting.peek()) {
      this.#waiting.remove(entry);
      this.#makeReady(entry);
    }
    this.#dispatch();
  }
}

/** A work queue with deduplication, per-key exclusion, delays, rate limiting and priorities. */
export function createWorkQueue<K extends QueueKey = string>(options: WorkQueueOptions): WorkQueue<K> {
  return new WorkQueue(options);
}
