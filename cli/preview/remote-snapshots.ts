// The second clusters of a preview. Each set of credentials is probed once, and has a snapshot of its own.
// Promise: each client sends through `forceDryRun`.
import type { Client } from "../../runtime/client/client.js";
import type { Send } from "../../runtime/client/transport/transport.js";
import type { ClusterIdentity } from "../../runtime/controller/records/inventory.js";
import type { Kubeconfig } from "../../runtime/controller/remote/kubeconfig.js";
import { identify, remoteClient, whyFailed } from "../../runtime/controller/remote/remote-client.js";
import { getOrCreate } from "../../runtime/core/collections.js";
import { digest } from "../../runtime/core/json.js";
import { forceDryRun } from "../../tooling/simulation/force-dry-run.js";
import type { Down } from "../../tooling/simulation/simulated-remotes.js";
import { Snapshot } from "../../tooling/simulation/snapshot.js";

export interface RemoteSnapshot {
  readonly is: "up";
  readonly identity: ClusterIdentity;
  readonly client: Client;
  readonly snapshot: Snapshot;
}

export class RemoteSnapshots {
  readonly #home: Client;
  readonly #wrap: (send: Send) => Send;
  readonly #byCredentials = new Map<string, Promise<RemoteSnapshot | Down>>();

  /** `wrap` sees each request. */
  constructor(home: Client, wrap = (send: Send): Send => send) {
    this.#home = home;
    this.#wrap = wrap;
  }

  of(kubeconfig: Kubeconfig): Promise<RemoteSnapshot | Down> {
    return getOrCreate(this.#byCredentials, digest(kubeconfig), async (): Promise<RemoteSnapshot | Down> => {
      const { clock, metrics } = this.#home;
      const client = remoteClient(kubeconfig, { clock, metrics }, (send) => this.#wrap(forceDryRun(send)));
      try {
        return { is: "up", identity: await identify(client, kubeconfig), client, snapshot: new Snapshot(client) };
      } catch (error) {
        await client.close();
        return { is: "down", why: whyFailed(error) };
      }
    });
  }
}
