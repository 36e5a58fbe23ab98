// One sandbox's share of the second control plane: a namespace of the same name, and what becomes of its pods.
import type { Client } from "../runtime/client/client.js";
import type { StoredObject } from "../runtime/resource/metadata.js";
import type { ClusterHandle } from "../tooling/control-plane/cluster.js";
import { kubeconfigFor } from "../tooling/control-plane/endpoint.js";
import type { PodSimulator } from "../tooling/control-plane/pod-simulator.js";
import { REMOTE } from "./fault-injector.js";
import { readAll } from "./settling.js";

export class SecondCluster {
  readonly kubeconfig: string;
  readonly admin: Client;
  /** Its writes are tracked. */
  readonly client: Client;
  readonly pods: PodSimulator;

  constructor({ endpoint }: ClusterHandle, { admin, client, pods }: Pick<SecondCluster, "admin" | "client" | "pods">) {
    this.kubeconfig = kubeconfigFor(endpoint);
    this.admin = admin;
    this.client = client;
    this.pods = pods;
  }

  /** Those of the paths that start with `REMOTE`. */
  async objects(paths: readonly string[]): Promise<[string, StoredObject][]> {
    const here = paths.flatMap((path) => (path.startsWith(REMOTE) ? path.slice(REMOTE.length) : []));
    const found = [...(await readAll(this.admin, here))];
    return found.map(([path, object]) => [REMOTE + path, object]);
  }
}
