// Starts the second clusters of a controller that leads.
// Promise: equal credentials share one connection and its caches, which close when no resource uses them.
import { onAbort } from "../../core/async.js";
import { getOrCreate } from "../../core/collections.js";
import { digest } from "../../core/json.js";
import { Secret } from "../../resource/kinds.generated.js";
import { describe } from "../../resource/metadata.js";
import type { Remotes } from "../inventory/remote-contract.js";
import { Connection } from "./connection.js";
import { Remote, type RemoteHost } from "./run-remote.js";
import { savedKubeconfigs } from "./saved-kubeconfigs.js";
import type { SessionHost } from "./session.js";
import { SlowRuns } from "./slow-runs.js";

const HELP = "Second clusters that are in use, by whether they answer.";

export function startRemotes(given: Omit<SessionHost, "slowRuns">): Remotes {
  const { definition, client, triggers, stopped } = given;
  const slowRuns = new SlowRuns(definition.concurrency, client.clock, (key) =>
    triggers.usedChanged(key, "its turn has come"),
  );
  const sessionHost = { ...given, slowRuns };
  const connections = new Map<string, Connection>();
  const states = (): Connection["state"][] => [...connections.values()].map(({ state }) => state);
  onAbort(stopped, () => slowRuns.close());
  for (const state of ["connecting", "up", "down"]) {
    const count = (): number => states().filter(({ is }) => is === state).length;
    onAbort(
      stopped,
      client.metrics.gauge("kubewright_remote_clusters", HELP, { controller: definition.name, state }, count),
    );
  }

  const host: RemoteHost = {
    connect(run, kubeconfig, { purpose, secret }) {
      const { dependencies } = run;
      const id = digest(kubeconfig);
      const connection = getOrCreate(connections, id, () => {
        const opened = new Connection(sessionHost, kubeconfig);
        onAbort(opened.closed, () => connections.delete(id));
        return opened;
      });
      dependencies.use(purpose, connection.users);
      const { session, identity } = connection.assertUp(describe(Secret, secret));
      return Promise.resolve({ identity, target: session.targetFor(run, secret.name) });
    },
    saved: savedKubeconfigs(client, given.recordsNamespace),
    kubeconfigs: new WeakMap(),
    knownSaved: new WeakMap(),
  };
  return {
    of: (inventory) => new Remote(host, inventory),
    pending: () =>
      states().flatMap((state) => {
        if (state.is === "down") return [];
        return state.is === "up" ? state.session.pending() : ["a second cluster has yet to answer"];
      }),
    inspect: () =>
      states().map((state) =>
        state.is === "up" ? { client: state.session.client, watches: state.session.inspect() } : undefined,
      ),
  };
}
