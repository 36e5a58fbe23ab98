// One spell of contact with a second cluster: its client, its caches, and the runs that are using it.
// Promise: once it has ended nothing is read from it, so a cluster that is down never reads as empty, or as it once was.
import { randomUUID } from "node:crypto";
import type { CacheSet } from "../../cache/cache-set.js";
import type { Selection } from "../../cache/cluster.js";
import type { KindCache } from "../../cache/kind-cache.js";
import type { Client } from "../../client/client.js";
import { cancelScopeOf } from "../../client/transport/requester.js";
import type { Send } from "../../client/transport/transport.js";
import { abortable, sharedAbortController } from "../../core/async.js";
import { type Kind, kindId, resourceName } from "../../resource/kind.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import type { Definition } from "../define/definition.js";
import { Postponed } from "../define/early-exits.js";
import type { InventoryRun, Target } from "../inventory/contract.js";
import { type InventoryHost, owning } from "../inventory/start.js";
import { WatchRegistry } from "../inventory/watch-registry.js";
import { ReadableCache } from "../tracking/readable-cache.js";
import { declaredKinds } from "../tracking/watched-kind.js";
import type { Kubeconfig } from "./kubeconfig.js";
import { remoteClient, whyFailed } from "./remote-client.js";
import type { SlowRuns } from "./slow-runs.js";

/** A cluster is slow while a request has waited for longer. */
const SLOW_MS = 1000;
const RETRY_SLOW_MS = 2000;
const LIST_PATIENCE_MS = 250;

export interface SessionHost extends InventoryHost {
  readonly slowRuns: SlowRuns;
  /** Sees each request, for traces and tests. */
  readonly wrapRemote: (send: Send) => Send;
}

/** The controller, with the lists that say how a kind is used in a second cluster. */
export function remoteUseOf(definition: Definition, kind: Kind): Definition {
  const { remote } = definition;
  if (!remote || !declaredKinds(remote).some((it) => kindId(it) === kindId(kind))) return owning(definition, kind);
  // `applyAll` may be given an object that the selector of a read does not select.
  return { ...owning(definition, kind), owns: remote.dynamicKinds ? [kind] : remote.owns, reads: remote.reads };
}

/** Its fetches are shared by all runs, and one run's wait for them ends with its signal. */
class RunCache extends ReadableCache {
  readonly #signal: AbortSignal;

  constructor(cache: KindCache, signal: AbortSignal) {
    super(cache);
    this.#signal = signal;
  }

  override assertReadable(): void {
    this.#signal.throwIfAborted();
  }

  override load(ref: ObjectRef): Promise<StoredObject | undefined> {
    return abortable(super.load(ref), this.#signal);
  }

  override loadAll(selection: Selection): Promise<StoredObject[]> {
    return abortable(super.loadAll(selection), this.#signal);
  }
}

export class Session {
  readonly client: Client;
  readonly #host: SessionHost;
  readonly #caches: CacheSet;
  readonly #registry: WatchRegistry;
  readonly #ending = sharedAbortController();
  /** For each run, the function that ends its use of this cluster unless it may wait. */
  readonly #runs = new Set<() => void>();
  #slowRequests = 0;

  /** `onDoubt` hears of every sign that the cluster may be down. */
  constructor(host: SessionHost, kubeconfig: Kubeconfig, onDoubt: () => void) {
    const { definition, triggers } = host;
    const { clock, metrics } = host.client;
    const stopped = this.#ending.signal;
    this.#host = host;
    this.client = remoteClient(kubeconfig, { clock, metrics }, (send) =>
      this.#observed(host.wrapRemote(send), onDoubt),
    );
    this.#caches = host.caches.forCluster(this.client, stopped);
    this.#registry = new WatchRegistry({
      client: this.client,
      caches: this.#caches,
      triggers,
      clock,
      stopped,
      place: randomUUID(),
      patienceMs: LIST_PATIENCE_MS,
      namespaces: "each",
      definitionFor: (kind) => remoteUseOf(definition, kind),
      explain: (failure, kind) =>
        `Cannot list and watch ${resourceName(kind)} in the remote cluster: ${whyFailed(failure)}`,
    });
  }

  pending(): string[] {
    return this.#registry.pending();
  }

  inspect(): ReturnType<CacheSet["inspect"]> {
    return this.#caches.inspect();
  }

  /** The runs that are using it get `reason`. */
  end(reason: Error): void {
    this.#ending.abort(reason);
    void this.client.close();
  }

  /** `name` is what the run's line calls the cluster. */
  targetFor(run: InventoryRun, name: string): Target {
    const { signal } = this.#enter(run);
    const { fieldManager, beforeWrite } = this.#host.client.parts;
    const client = this.client.derive({
      fieldManager,
      beforeWrite,
      namespace: run.object.metadata.namespace ?? this.client.namespace,
      scope: cancelScopeOf(signal),
      beforeRead: (kind, ref) => this.#caches.expectRead(kind, ref),
      afterWrite: (write) => {
        this.#caches.noteWrite(write);
        run.wroteTo(name, write);
      },
    });
    const target = this.#registry.targetFor(run, client, signal);
    return {
      ...target,
      async watch(kind, namespace) {
        signal.throwIfAborted();
        const { cache, watched } = await target.watch(kind, namespace);
        return { cache: new RunCache(cache as KindCache, signal), watched };
      },
    };
  }

  #enter(run: InventoryRun): AbortController {
    const { slowRuns } = this.#host;
    const key = run.dependencies.resourceKey;
    const using = sharedAbortController(this.#ending.signal);
    const slow = new Postponed("the remote cluster is slow", RETRY_SLOW_MS);
    const check = (): void => void (using.signal.aborted || slowRuns.admit(key) || using.abort(slow));
    slowRuns.began(key);
    this.#runs.add(check);
    run.scope.onCancel((reason) => {
      this.#runs.delete(check);
      slowRuns.ended(key, { wasTurnedAway: using.signal.reason === slow });
      using.abort(reason);
    });
    if (this.#slowRequests > 0) check();
    return using;
  }

  #observed(send: Send, onDoubt: () => void): Send {
    return async (request, cancellation) => {
      let isSlow = false;
      const cancelTimer = this.#host.client.clock.setTimer(SLOW_MS, () => {
        isSlow = true;
        this.#slowRequests++;
        for (const check of this.#runs) check();
        onDoubt();
      });
      try {
        const reply = await send(request, cancellation);
        if (reply.code === 401 || reply.code > 500) onDoubt();
        reply.stream?.once("error", onDoubt);
        return reply;
      } catch (error) {
        if (!cancellation.reason) onDoubt();
        throw error;
      } finally {
        cancelTimer();
        if (isSlow) this.#slowRequests--;
      }
    };
  }
}
