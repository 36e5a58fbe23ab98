// One watch that is open for as long as some resource uses it.
// Promise: it is read only once it has been listed, and never while it is set aside. Its users run again when that changes.
import type { CacheSet } from "../../cache/cache-set.js";
import type { KindCache } from "../../cache/kind-cache.js";
import type { NamespaceCache } from "../../cache/namespace-cache.js";
import { cacheSpecFor } from "../../cache/policy.js";
import { abortable, onAbort, sharedAbortController } from "../../core/async.js";
import { type Clock, settlesWithin } from "../../core/clock.js";
import { type Kind, kindId, resourceName } from "../../resource/kind.js";
import type { Definition } from "../define/definition.js";
import { Postponed, Waiting } from "../define/early-exits.js";
import type { Triggers } from "../tracking/triggers.js";
import { Users } from "../tracking/users.js";
import { useOf, WatchedKind } from "../tracking/watched-kind.js";
import type { Watch } from "./contract.js";

/** The end of the list starts the run sooner. */
const RETRY_LISTING_MS = 60_000;

/** What all on-demand watches of one cluster share. */
export interface WatchHost {
  readonly caches: CacheSet;
  readonly triggers: Pick<Triggers, "forWatched" | "usedChanged">;
  readonly clock: Clock;
  /** Tells this cluster's objects from others of the same names. */
  readonly place: string;
  /** How long runs may wait for a first list, and hold their workers. */
  readonly patienceMs: number;
  /** The controller, with the lists that say how the kind is used. */
  readonly definitionFor: (kind: Kind) => Definition;
  /** Words a failed list or watch. */
  readonly explain: (failure: Error, kind: Kind) => string;
}

export class OnDemandWatch implements Watch {
  readonly cache: KindCache;
  readonly watched: WatchedKind;
  readonly users = new Users(() => this.#closing.abort());
  readonly #host: WatchHost;
  readonly #closing: AbortController;
  readonly #watch: NamespaceCache;
  /** Resolves after the first list, or once runs are no longer to wait for it. */
  readonly #patience: Promise<unknown>;
  /** The keys of the resources whose runs ended because it could not be read. */
  readonly #turnedAway = new Set<string>();
  /** Those that have been started because of its present failure. */
  readonly #told = new Set<string>();

  constructor(host: WatchHost, kind: Kind, namespace: string | undefined, stopped: AbortSignal) {
    const definition = { ...host.definitionFor(kind), optional: new Set([kindId(kind)]) };
    this.#host = host;
    this.#closing = sharedAbortController(stopped);
    const { signal } = this.#closing;
    this.cache = host.caches.open(cacheSpecFor(useOf(kind, definition)), namespace, signal, () =>
      this.#accessChanged(),
    );
    this.#watch = this.cache.watches[0] as NamespaceCache;
    const listener = {
      unsubscribed: (what: Parameters<KindCache["review"]>[0]) => this.cache.review(what),
      presenceChanged: () =>
        this.#wake(this.users.resourceKeys(), `is ${this.cache.isServed ? "now" : "no longer"} served`),
    };
    this.watched = new WatchedKind(kind, definition, listener, host.place);
    this.cache.addInterest(this.watched);
    onAbort(signal, this.cache.on(host.triggers.forWatched(this.watched, this.cache)));
    this.#patience = settlesWithin(this.#watch.start(), host.patienceMs, host.clock);
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  /** Whether it shows that the server serves its kind. */
  get provesKind(): boolean {
    return this.#watch.whyUnreadable === undefined && this.cache.isServed;
  }

  get isAwaited(): boolean {
    return this.#turnedAway.size > 0 && !this.#watch.failure;
  }

  /** Resolves if it can be read. Otherwise it ends the run of the resource with this key. */
  async enter(resourceKey: string, signal: AbortSignal): Promise<void> {
    if (this.provesKind) return;
    const { kind } = this.watched;
    await abortable(this.#patience, signal);
    if (this.#watch.whyUnreadable === undefined && !this.cache.isServed) {
      await abortable(settlesWithin(this.cache.catchUp(), this.#host.patienceMs, this.#host.clock), signal);
    }
    if (this.provesKind) return;
    const { failure, whyUnreadable } = this.#watch;
    if (whyUnreadable === undefined) {
      throw new Waiting("KindMissing", `the server does not serve ${kindId(kind)}. Install its CRD`);
    }
    this.#turnedAway.add(resourceKey);
    if (failure) throw new Waiting("KindUnreadable", this.#host.explain(failure, kind));
    throw new Postponed(`${resourceName(kind)} is still being listed`, RETRY_LISTING_MS);
  }

  #accessChanged(): void {
    const { failure, whyUnreadable } = this.#watch;
    if (failure) {
      // Each retry fails again, and tells nothing new to those who know.
      const unaware = [...this.users.resourceKeys()].filter((key) => !this.#told.has(key));
      for (const key of unaware) this.#told.add(key);
      this.#wake(unaware, "cannot be read");
    } else if (whyUnreadable === undefined) {
      this.#wake([...this.#turnedAway], "can now be read");
      this.#turnedAway.clear();
      this.#told.clear();
    }
  }

  #wake(keys: Iterable<string>, what: string): void {
    for (const key of keys) this.#host.triggers.usedChanged(key, `${this.watched.kind.kind} ${what}`);
  }
}
