// What all runs of one controller share for their outside things.
import type { Clock } from "../../core/clock.js";
import { getOrCreate } from "../../core/collections.js";
import { type MetricLabels, noMetrics } from "../../core/metrics.js";
import type { ExternalDefinition } from "../define/external.js";
import { describeThing, type Thing } from "../records/things.js";
import { CallLimiter } from "./call-limiter.js";
import { Claims } from "./claims.js";
import type { ExternalsHost, ExternalsRun } from "./contract.js";
import { RecentMap } from "./recent-map.js";
import { SavedWants } from "./saved-wants.js";

/** However many things fail to be found, their retries come no closer together than this. */
const RETRY_SPACING_MS = 100;
const MIN_RETRY_MS = 1000;
const MAX_RETRY_MS = 60_000;
/** The share of an outage's length by which its end may be noticed late. */
const LATE_SHARE = 1 / 20;

interface FailingFind {
  readonly resource: string;
  readonly sinceMs: number;
}

export class ControllerExternals {
  readonly host: ExternalsHost;
  readonly claims: Claims | undefined;
  readonly savedWants: SavedWants | undefined;
  /** By the external's name, and then by the thing's key. */
  readonly #failing = new Map<string, RecentMap<FailingFind>>();
  /** The resources that wait for each thing's key. */
  readonly #waiting = new RecentMap<RecentMap<string>>();
  /** The `thingProgress` of each resource that has had a run. */
  readonly #begun = new WeakSet<object>();

  readonly #counters = new Map<string, () => void>();

  constructor(host: ExternalsHost) {
    const { client, recordsNamespace, isDry } = host;
    this.host = host;
    this.claims = client && new Claims(client, recordsNamespace);
    this.savedWants = client && !isDry ? new SavedWants(client, recordsNamespace) : undefined;
  }

  /** Undefined if the controller does not declare it. */
  named(name: string): ExternalDefinition | undefined {
    return this.host.definition.externals.find((it) => it.name === name);
  }

  limiterOf({ name, limit }: ExternalDefinition, clock: Clock): CallLimiter {
    const { limiters, isDry, share } = this.host;
    return getOrCreate(
      limiters,
      limit ?? name,
      () => new CallLimiter((!isDry && limit) || {}, clock, share),
    ) as CallLimiter;
  }

  count(labels: MetricLabels): void {
    const { metrics = noMetrics } = this.host.client ?? {};
    const all = { controller: this.host.definition.name, ...labels };
    const counter = (): (() => void) =>
      metrics.counter("kubewright_external_calls_total", "Calls to outside systems.", all);
    getOrCreate(this.#counters, Object.values(labels).join(), counter)();
  }

  /** A system that is down fails every `find`. The queue's backoff would notice its return far too late. */
  findFailed({ external, key }: Thing, resource: string, nowMs: number): void {
    const failing = getOrCreate(this.#failing, external, () => new RecentMap<FailingFind>());
    const { sinceMs } = failing.update(key, nowMs, (earlier) => ({ resource, sinceMs: earlier?.sinceMs ?? nowMs }));
    const delayMs = Math.min(Math.max((nowMs - sinceMs) * LATE_SHARE, MIN_RETRY_MS), MAX_RETRY_MS);
    this.host.wake(resource, Math.max(delayMs, failing.size * RETRY_SPACING_MS));
  }

  /** If it had failed before, the system is back, and all that failed with it run again. */
  findWorked({ external, key }: Thing): void {
    const failing = this.#failing.get(external);
    if (!failing?.take(key)) return;
    this.#failing.delete(external);
    for (const { resource } of failing.values()) this.host.wake(resource, 0);
  }

  /** False if the process has just met the resource, or had let go of it. */
  hasBegun({ thingProgress }: ExternalsRun): boolean {
    return this.#begun.has(thingProgress);
  }

  began({ thingProgress }: ExternalsRun): void {
    this.#begun.add(thingProgress);
  }

  waitsFor(thing: Thing, resource: string, nowMs: number): void {
    const waiters = this.#waiting.update(describeThing(thing), nowMs, (earlier) => earlier ?? new RecentMap());
    waiters.update(resource, nowMs, () => resource);
  }

  released(thing: Thing): void {
    for (const resource of this.#waiting.take(describeThing(thing))?.values() ?? []) this.host.wake(resource, 0);
  }
}
