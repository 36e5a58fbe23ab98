// The inventory of a simulated run: the real one, over clusters that store nothing.
import type { Client } from "../../runtime/client/client.js";
import { hasInventory } from "../../runtime/controller/define/definition.js";
import type { Definition } from "../../runtime/controller/define/definition.js";
import type { Inventories, InventoryRun, Target } from "../../runtime/controller/inventory/contract.js";
import type { Remotes } from "../../runtime/controller/inventory/remote-contract.js";
import { Inventory } from "../../runtime/controller/inventory/run-inventory.js";
import { owning, preferringDeclared } from "../../runtime/controller/inventory/start.js";
import { remoteUseOf } from "../../runtime/controller/remote/session.js";
import { NO_LISTENER } from "../../runtime/controller/run-once.js";
import { WatchedKind } from "../../runtime/controller/tracking/watched-kind.js";
import { getOrCreate } from "../../runtime/core/collections.js";
import { isSecret, type Kind, kindId } from "../../runtime/resource/kind.js";
import type { ObjectOverlay } from "./object-overlay.js";
import { type BaseObjects, overlayCache } from "./overlay-cache.js";

/** Which kinds a cluster serves. It throws if it cannot tell. */
export interface ServedKinds extends Pick<Target, "findKind" | "findAnyVersion"> {
  /** Hears of what `applyAll` was given, before it asks for any kind. */
  expect?(objects: unknown): void;
}

/** One cluster, as one simulated run sees it. */
export interface SimulatedCluster {
  /** Tells its objects from others of the same names. Undefined for the resource's own cluster. */
  readonly place?: string;
  readonly overlay: ObjectOverlay;
  readonly kinds: ServedKinds;
  /** Resolves once it can answer for this namespace. */
  objectsOf(kind: Kind, namespace: string | undefined): BaseObjects | Promise<BaseObjects>;
}

/** `client` has the cluster's overlay as its backend. */
export function simulatedTarget(cluster: SimulatedCluster, run: InventoryRun, client: Client): Target {
  const { kinds, overlay, place } = cluster;
  const useOf = place === undefined ? owning : remoteUseOf;
  const watchedKinds = new Map<string, WatchedKind>();
  return {
    client,
    findKind: (apiVersion, kind) => kinds.findKind(apiVersion, kind),
    findAnyVersion: (group, kind) => kinds.findAnyVersion(group, kind),
    awaitKind: () => undefined,
    async watch(kind, namespace) {
      const cache = overlayCache(kind, isSecret(kind), await cluster.objectsOf(kind, namespace), overlay);
      cache.assertCovers(namespace);
      const watch = (): WatchedKind => new WatchedKind(kind, useOf(run.definition, kind), NO_LISTENER, place);
      return { cache, watched: getOrCreate(watchedKinds, kindId(kind), watch) };
    },
  };
}

/** Undefined for a controller that has none. */
export function simulatedInventories(
  definition: Definition,
  cluster: SimulatedCluster,
  remotes: Pick<Remotes, "of">,
): Pick<Inventories, "of"> | undefined {
  class SimulatedInventory extends Inventory {
    override applyAll(...args: Parameters<Inventory["applyAll"]>): ReturnType<Inventory["applyAll"]> {
      cluster.kinds.expect?.(args[0]);
      return super.applyAll(...args);
    }
  }
  const of = (run: InventoryRun): Inventory => {
    const target = preferringDeclared(run, simulatedTarget(cluster, run, run.cluster.client));
    // A declared kind's objects in another namespace have yet to be listed too.
    const watch: Target["watch"] = async (kind, namespace) => {
      await cluster.objectsOf(kind, namespace);
      return target.watch(kind, namespace);
    };
    const home = { ...target, watch };
    return new SimulatedInventory({
      run,
      home,
      marker: undefined,
      marked: new WeakSet(),
      remotes: definition.remote && remotes,
    });
  };
  return hasInventory(definition) ? { of } : undefined;
}
