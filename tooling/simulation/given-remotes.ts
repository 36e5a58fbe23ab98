// The second clusters that a test gives to `reconcileOnce`.
import { ownerIdentityOf } from "../../runtime/controller/children/child-owner.js";
import type { Definition } from "../../runtime/controller/define/definition.js";
import type { ClusterInventory } from "../../runtime/controller/records/inventory.js";
import { remoteOwner } from "../../runtime/controller/remote/run-remote.js";
import { declaredKinds } from "../../runtime/controller/tracking/watched-kind.js";
import { digest } from "../../runtime/core/json.js";
import type { Kind, ObjectInit } from "../../runtime/resource/kind.js";
import { Namespace, Secret } from "../../runtime/resource/kinds.generated.js";
import { kubeconfigFor } from "../control-plane/endpoint.js";
import { inventoryOf, markedFor } from "./given-children.js";
import { GivenCrds } from "./given-crds.js";
import { GivenObjects } from "./given-objects.js";
import { NOWHERE, offlineCluster, type OfflineRun } from "./offline-cluster.js";
import { type Asked, nothingAsked } from "./recorded-writes.js";
import type { Down, RemoteSource, SimulatedRemote } from "./simulated-remotes.js";

/** A second cluster of `reconcileOnce`. It has the CRDs of the option `crds` too. */
export interface GivenCluster {
  /** What is there. The namespace defaults to the resource's. */
  readonly objects?: readonly ObjectInit[] | undefined;
  /** More objects, which an earlier run applied there for the resource. */
  readonly children?: readonly ObjectInit[] | undefined;
  /** The kinds that it does not serve. */
  readonly absent?: readonly Kind[] | undefined;
  /** The key of the kubeconfig in the Secret. Default: `value`. */
  readonly key?: string | undefined;
  /** Whether it does not answer. */
  readonly down?: boolean | undefined;
}

interface Options {
  readonly objects?: readonly ObjectInit[] | undefined;
  readonly crds?: readonly (string | object)[] | undefined;
  readonly clusters?: Readonly<Record<string, GivenCluster>> | undefined;
}

export interface GivenRemotes {
  readonly source: RemoteSource;
  /** What the resource's record would list. */
  readonly inventories: Readonly<Record<string, ClusterInventory>>;
  readonly asked: Readonly<Record<string, Asked>>;
}

/** A Secret for each cluster that `objects` has none for. Nothing connects to its server. */
export function kubeconfigSecrets({ remote }: Definition, { objects = [], clusters = {} }: Options): Secret[] {
  const allowed = remote?.servers?.[0]?.replace("*", "any");
  const server = allowed ? `https://${allowed}` : NOWHERE.server;
  const text = kubeconfigFor({ ...NOWHERE, server, namespace: "default" });
  return Object.entries(clusters)
    .filter(([name]) => !objects.some(({ kind, metadata }) => kind === "Secret" && metadata?.name === name))
    .map(([name, { key = "value" }]) => new Secret({ metadata: { name }, stringData: { [key]: text } }));
}

export async function givenRemotes(run: OfflineRun, { crds, clusters = {} }: Options): Promise<GivenRemotes> {
  const { definition, resource, namespace, now, logger, refuse } = run;
  const ownerUid = resource.metadata.uid;
  const owner = remoteOwner(ownerIdentityOf(definition.name, resource), ownerUid);
  const bySecret = new Map<string, SimulatedRemote | Down>();
  const inventories: Record<string, ClusterInventory> = {};
  const asked: Record<string, Asked> = {};
  for (const [name, given] of Object.entries(clusters)) {
    const { remote } = definition;
    if (!remote) throw new TypeError(`The option clusters needs remote in the controller "${definition.name}".`);
    asked[name] = nothingAsked();
    const cluster = await offlineCluster(run, {
      objects: new GivenObjects(namespace, now),
      // It need not serve the resource's own kind.
      crds: await GivenCrds.read(crds, Namespace, (message) => logger.warn(message)),
      others: given.objects ?? [],
      children: given.children ?? [],
      asChild: (child) => markedFor(owner, child),
      declared: declaredKinds(remote),
      absent: given.absent ?? [],
      ownerMark: owner.mark,
      asked: asked[name],
      pods: {},
    });
    const identity = { endpoint: name };
    const source = { name, namespace, key: given.key ?? "value" };
    const listed = inventoryOf(remote, owner, cluster.existing);
    if (listed) inventories[digest(name, 12)] = { ...listed, remote: { source, identity, ownerUid } };
    bySecret.set(
      name,
      given.down ? { is: "down", why: "it does not answer" } : { ...cluster, is: "up", place: name, identity },
    );
  }
  const reach: RemoteSource["reach"] = (_kubeconfig, { name }) => {
    const cluster = bySecret.get(name);
    const what = `what is in the cluster of the Secret ${name}, which is not in the option clusters`;
    return cluster ? Promise.resolve(cluster) : Promise.reject(refuse(what));
  };
  return { source: { reach, readSaved: () => Promise.resolve(undefined) }, inventories, asked };
}
