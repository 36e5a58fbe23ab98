// The second clusters of a simulated run: the real `ctx.cluster`, over clusters that store nothing.
import type { Client } from "../../runtime/client/client.js";
import { cancelScopeOf } from "../../runtime/client/transport/requester.js";
import { Waiting } from "../../runtime/controller/define/early-exits.js";
import type { InventoryAccess, Remotes } from "../../runtime/controller/inventory/remote-contract.js";
import type { ClusterIdentity } from "../../runtime/controller/records/inventory.js";
import { CLUSTER_UNREACHABLE } from "../../runtime/controller/remote/connection.js";
import type { Kubeconfig } from "../../runtime/controller/remote/kubeconfig.js";
import { Remote, type RemoteHost } from "../../runtime/controller/remote/run-remote.js";
import type { SavedKubeconfigs } from "../../runtime/controller/remote/saved-kubeconfigs.js";
import { Secret } from "../../runtime/resource/kinds.generated.js";
import { describe, type ObjectRef } from "../../runtime/resource/metadata.js";
import { type SimulatedCluster, simulatedTarget } from "./simulated-target.js";

export interface SimulatedRemote extends SimulatedCluster {
  readonly is: "up";
  readonly place: string;
  readonly identity: ClusterIdentity;
  /** It has the overlay as its backend. */
  readonly client: Client;
}

export interface Down {
  readonly is: "down";
  readonly why: string;
}

export interface RemoteSource {
  /** Within one run, it gives the same overlay for the same cluster. */
  reach(kubeconfig: Kubeconfig, secret: ObjectRef): Promise<SimulatedRemote | Down>;
  readonly readSaved: SavedKubeconfigs["read"];
}

/** No kubeconfig is saved or removed. */
export function simulatedRemotes(source: RemoteSource): Pick<Remotes, "of"> {
  const of = (inventory: InventoryAccess): Remote => {
    const reached = new Set<SimulatedCluster>();
    const host: RemoteHost = {
      async connect(run, kubeconfig, { secret }) {
        const cluster = await source.reach(kubeconfig, secret);
        if (cluster.is === "down") {
          const message = `the cluster of ${describe(Secret, secret)} cannot be reached: ${cluster.why}`;
          throw new Waiting(CLUSTER_UNREACHABLE, message);
        }
        reached.add(cluster);
        const client = cluster.client.derive({
          namespace: run.object.metadata.namespace ?? "default",
          scope: cancelScopeOf(run.scope.signal),
          afterWrite: (write) => run.wroteTo(secret.name, write),
        });
        return { identity: cluster.identity, target: simulatedTarget(cluster, run, client) };
      },
      saved: { read: source.readSaved, save: () => Promise.resolve(), remove: () => Promise.resolve() },
      kubeconfigs: new WeakMap(),
      knownSaved: new WeakMap(),
    };
    return new Remote(host, {
      run: inventory.run,
      home: inventory.home,
      mark: inventory.mark,
      tracked: (work) => inventory.tracked(work),
      noteKind: (kind) => inventory.noteKind(kind),
      applyAllIn(children, objects, ...rest) {
        for (const { kinds } of reached) kinds.expect?.(objects);
        return inventory.applyAllIn(children, objects, ...rest);
      },
    });
  };
  return { of };
}
