// The kinds of one cluster that are found at run time, and their watches.
// Promise: nothing is watched, polled or remembered for a kind that no resource uses.
import type { Client } from "../../client/client.js";
import { type DiscoveredKind, discoverKinds, discoverVersions } from "../../client/discovery.js";
import { abortable, onAbort, sharedAbortController } from "../../core/async.js";
import { pause } from "../../core/clock.js";
import { getOrCreate, SetMap } from "../../core/collections.js";
import { type Kind, kindId, resourceName } from "../../resource/kind.js";
import { Users } from "../tracking/users.js";
import type { InventoryRun, Target } from "./contract.js";
import { OnDemandWatch, type WatchHost } from "./on-demand-watch.js";

const FIRST_POLL_MS = 50;
const LONGEST_POLL_MS = 5000;
/** Discovery lags a moment behind a CRD that has just been established. */
const DISCOVERY_LAG_MS = 1000;

export interface RegistryHost extends WatchHost {
  readonly client: Client;
  /** With `all`, one watch of a kind serves every namespace. Otherwise each that is used has its own. */
  readonly namespaces: "all" | "each";
  /** Throws for a namespace that may not be used. */
  readonly assertWatched?: (kind: Kind, namespace: string | undefined, run: InventoryRun) => void;
  readonly stopped: AbortSignal;
}

/** The kind in the first version of its group that serves it. */
export async function findAnyVersion(client: Client, group: string, kind: string): Promise<Kind | undefined> {
  for (const apiVersion of await discoverVersions(client, group)) {
    const found = (await discoverKinds(client, apiVersion)).find((it) => it.kind === kind);
    if (found) return found;
  }
  return undefined;
}

export class WatchRegistry {
  readonly #host: RegistryHost;
  readonly #watches = new Map<string, OnDemandWatch>();
  readonly #watchesByKind = new SetMap<string, OnDemandWatch>();
  /** By `apiVersion`, while the answer is on its way. */
  readonly #discoveries = new Map<string, Promise<DiscoveredKind[]>>();
  /** By `kindId`. */
  readonly #awaitedKinds = new Map<string, { readonly users: Users; readonly sinceMs: number }>();

  constructor(host: RegistryHost) {
    this.#host = host;
  }

  pending(): string[] {
    const nowMs = this.#host.clock.elapsedMs();
    const lists = [...this.#watches.values()].filter(({ isAwaited }) => isAwaited);
    const kinds = [...this.#awaitedKinds].filter(([, { sinceMs }]) => nowMs - sinceMs < DISCOVERY_LAG_MS);
    return [
      ...lists.map(({ watched }) => `${resourceName(watched.kind)} is being listed`),
      ...kinds.map(([id]) => `${id} is being looked for`),
    ];
  }

  /** `signal` ends the run's waits. */
  targetFor(run: InventoryRun, client: Client, signal: AbortSignal): Target {
    return {
      client,
      findKind: (apiVersion, kind) => abortable(this.#findKind(apiVersion, kind), signal),
      findAnyVersion: (group, kind) => findAnyVersion(client, group, kind),
      awaitKind: (apiVersion, kind) =>
        run.dependencies.use(`${this.#host.place} ${apiVersion} ${kind}`, this.#await(apiVersion, kind)),
      watch: async (kind, namespace) => {
        const { dependencies } = run;
        const scope = kind.scope === "Cluster" || this.#host.namespaces === "all" ? undefined : namespace;
        if (scope !== undefined) this.#host.assertWatched?.(kind, scope, run);
        const id = [this.#host.place, kindId(kind), kind.plural, kind.scope, scope].join(" ");
        const watch = getOrCreate(this.#watches, id, () => this.#open(id, kind, scope));
        dependencies.use(id, watch.users);
        await watch.enter(dependencies.resourceKey, signal);
        return watch;
      },
    };
  }

  #open(id: string, kind: Kind, namespace: string | undefined): OnDemandWatch {
    this.#host.stopped.throwIfAborted();
    const watch = new OnDemandWatch(this.#host, kind, namespace, this.#host.stopped);
    this.#watchesByKind.add(kindId(kind), watch);
    onAbort(watch.closed, () => {
      this.#watches.delete(id);
      this.#watchesByKind.delete(kindId(kind), watch);
    });
    return watch;
  }

  /** An open watch is the only cache of discovery, so no answer outlives its kind. */
  async #findKind(apiVersion: string, kind: string): Promise<Kind | undefined> {
    for (const watch of this.#watchesByKind.get(kindId({ apiVersion, kind })) ?? []) {
      if (watch.provesKind) return watch.watched.kind;
    }
    const discover = (): Promise<DiscoveredKind[]> =>
      discoverKinds(this.#host.client, apiVersion).finally(() => this.#discoveries.delete(apiVersion));
    return (await getOrCreate(this.#discoveries, apiVersion, discover)).find((it) => it.kind === kind);
  }

  #await(apiVersion: string, kind: string): Users {
    const { clock, stopped, triggers } = this.#host;
    const id = kindId({ apiVersion, kind });
    const begin = (): { users: Users; sinceMs: number } => {
      const ending = sharedAbortController(stopped);
      const { signal } = ending;
      const users = new Users(() => ending.abort());
      onAbort(signal, () => this.#awaitedKinds.delete(id));
      const poll = async (): Promise<void> => {
        for (let delayMs = FIRST_POLL_MS; !signal.aborted; delayMs = Math.min(2 * delayMs, LONGEST_POLL_MS)) {
          await pause(delayMs, signal, clock);
          if (signal.aborted || !(await this.#findKind(apiVersion, kind).catch(() => undefined))) continue;
          for (const key of users.resourceKeys()) triggers.usedChanged(key, `${kind} is now served`);
          ending.abort();
        }
      };
      void poll();
      return { users, sinceMs: clock.elapsedMs() };
    };
    return getOrCreate(this.#awaitedKinds, id, begin).users;
  }
}
