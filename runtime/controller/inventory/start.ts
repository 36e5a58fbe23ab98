// Starts the inventories of a controller that leads.
import type { CacheSet } from "../../cache/cache-set.js";
import type { Client } from "../../client/client.js";
import { TerminalError } from "../../core/errors.js";
import { type Kind, kindId } from "../../resource/kind.js";
import type { Definition } from "../define/definition.js";
import { HOME } from "../records/inventory.js";
import type { Triggers } from "../tracking/triggers.js";
import type { Inventories, InventoryRun, Target } from "./contract.js";
import { isMissing, OrphanMarker } from "./orphan-marker.js";
import type { Remotes } from "./remote-contract.js";
import { Inventory } from "./run-inventory.js";
import { WatchRegistry } from "./watch-registry.js";

const PATIENCE_MS = 2000;

export interface InventoryHost {
  readonly definition: Definition;
  /** It carries the controller's field manager and fence. */
  readonly client: Client;
  readonly caches: CacheSet;
  readonly triggers: Triggers;
  readonly recordsNamespace: string;
  readonly stopped: AbortSignal;
}

/** The controller as if it had declared only this kind, in `owns`. */
export function owning(definition: Definition, kind: Kind): Definition {
  return { ...definition, owns: [kind], reads: [], writes: [], workloads: [] };
}

/** A kind in `owns` needs neither discovery nor a second watch. */
export function preferringDeclared(run: InventoryRun, target: Target): Target {
  return {
    ...target,
    findKind: async (apiVersion, kind) => {
      const declared = run.definition.owns.find((it) => kindId(it) === kindId({ apiVersion, kind }));
      return declared && run.ownedWatch(declared)?.cache.isServed ? declared : target.findKind(apiVersion, kind);
    },
    watch: async (kind, namespace) => {
      const declared = run.ownedWatch(kind);
      declared?.cache.assertCovers(namespace);
      return declared ?? target.watch(kind, namespace);
    },
  };
}

export function startInventories(host: InventoryHost, remotes: Remotes | undefined): Inventories {
  const { definition, client, caches, recordsNamespace } = host;
  const registry = new WatchRegistry({
    ...host,
    clock: client.clock,
    place: HOME,
    patienceMs: PATIENCE_MS,
    namespaces: caches.watchesAll ? "all" : "each",
    assertWatched(kind, namespace, run) {
      run.noteNamespace(namespace);
      if (caches.namespaces.includes(namespace ?? "")) return;
      throw new TerminalError(`Cannot use a ${kind.kind} in namespace ${namespace}: this operator does not watch it.`);
    },
    definitionFor: (kind) => owning(definition, kind),
    explain: ({ message }) => message,
  });
  const marked = new WeakSet<object>();
  return {
    of(run) {
      const home = preferringDeclared(run, registry.targetFor(run, run.cluster.client, run.scope.signal));
      const marker = new OrphanMarker(client, definition.name, run.object, recordsNamespace);
      return new Inventory({ run, home, marker, marked, remotes });
    },
    async resourceGone(metadata) {
      const { apiVersion, kind } = definition.kind;
      const marker = new OrphanMarker(client, definition.name, { apiVersion, kind, metadata }, recordsNamespace);
      if (!isMissing(await marker.read())) await marker.delete();
    },
    pending: () => [...registry.pending(), ...(remotes?.pending() ?? [])],
  };
}
