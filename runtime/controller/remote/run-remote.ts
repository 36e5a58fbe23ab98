// One run's second clusters: from a Secret to a cluster, and which of the record's clusters that is.
// Promise: before the first write, the record says which cluster it is, and a kubeconfig that leads there is saved.
// Promise: the children that the record lists for one cluster are never looked for in another.
import { getOrCreate } from "../../core/collections.js";
import { TerminalError } from "../../core/errors.js";
import { digest, isObject, jsonEqual, own } from "../../core/json.js";
import { Secret } from "../../resource/kinds.generated.js";
import { describe, keyOf, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import type { OwnerIdentity } from "../children/child-owner.js";
import { Waiting } from "../define/early-exits.js";
import type { ClusterOptions, RemoteDefinition } from "../define/remote.js";
import { ClusterChildren } from "../inventory/cluster-children.js";
import type { InventoryRun, Target } from "../inventory/contract.js";
import type { InventoryAccess, RunRemote } from "../inventory/remote-contract.js";
import { isInterruption } from "../inventory/side-by-side.js";
import { asksToForget, forgetCommand } from "../records/annotations.js";
import { withEntry } from "../records/format.js";
import { type ClusterIdentity, describeChildKey, isSameCluster, type RecordedCluster } from "../records/inventory.js";
import { type Kubeconfig, readUntrustedKubeconfig } from "./kubeconfig.js";
import { remoteCluster } from "./remote-cluster.js";
import type { SavedKubeconfigs } from "./saved-kubeconfigs.js";

type Source = RecordedCluster["source"];

interface Reached {
  readonly identity: ClusterIdentity;
  readonly target: Target;
}

interface Read {
  readonly encoded: string;
  readonly kubeconfig: Kubeconfig;
}

/** What all runs of one controller share. */
export interface RemoteHost {
  /** It ends the run unless the cluster answers. A later call with the same `purpose` lets go of the earlier one's. */
  connect(run: InventoryRun, kubeconfig: Kubeconfig, names: { purpose: string; secret: ObjectRef }): Promise<Reached>;
  readonly saved: SavedKubeconfigs;
  /** By the cached metadata of a Secret, and then by key. So each version is fetched once. */
  readonly kubeconfigs: WeakMap<StoredObject, Map<string, Read>>;
  /** By an object that lasts as long as the memory of a resource: what is known to be saved for each of its clusters. */
  readonly knownSaved: WeakMap<object, Map<string, string>>;
}

/** Another cluster's operator may have a resource of the same name. */
export function remoteOwner(owner: OwnerIdentity, ownerUid: string): OwnerIdentity {
  return { ...owner, mark: `${owner.mark} ${ownerUid}` };
}

function sourceIn(run: InventoryRun, options: ClusterOptions | undefined): Source {
  const { secret, key = "value" } = options ?? ({} as Partial<ClusterOptions>);
  const name: unknown = isObject(secret) ? secret.name : secret;
  if (!secret || typeof name !== "string" || name === "") {
    throw new TerminalError("ctx.cluster needs the name of a Secret.");
  }
  const { namespace = "" } = run.resolve(Secret, secret);
  if (namespace !== (run.object.metadata.namespace ?? namespace)) {
    throw new TerminalError(`The Secret with a kubeconfig must be in the namespace of its ${run.object.kind}.`);
  }
  return { name, namespace, key };
}

export class Remote implements RunRemote {
  readonly #host: RemoteHost;
  readonly #inventory: InventoryAccess;
  readonly #run: InventoryRun;
  readonly #remote: RemoteDefinition;
  /** By the JSON of each source. */
  readonly #asked = new Map<string, Promise<unknown>>();
  /** The clusters that this run has asked for, by their keys in the inventory. */
  readonly #used = new Map<string, { readonly children: ClusterChildren; readonly recorded: RecordedCluster }>();

  constructor(host: RemoteHost, inventory: InventoryAccess) {
    this.#host = host;
    this.#inventory = inventory;
    this.#run = inventory.run;
    this.#remote = inventory.run.definition.remote as RemoteDefinition;
  }

  cluster(options: ClusterOptions): Promise<unknown> {
    const source = sourceIn(this.#run, options);
    return getOrCreate(this.#asked, JSON.stringify(source), async () =>
      remoteCluster(this.#inventory, await this.#open(source), this.#remote, describe(Secret, source)),
    );
  }

  used(id: string): ClusterChildren | undefined {
    return this.#used.get(id)?.children;
  }

  /** The Secret comes first, since its credentials may have been rotated while no operator ran. */
  async reach(id: string): Promise<ClusterChildren> {
    const recorded = this.#recorded().get(id) as RecordedCluster;
    const { source } = recorded;
    const through = async (kubeconfig: Kubeconfig, purpose: string): Promise<ClusterChildren> => {
      const { identity, target } = await this.#host.connect(this.#run, kubeconfig, { purpose, secret: source });
      if (isSameCluster(recorded.identity, identity)) return this.#childrenIn(id, recorded, target, () => undefined);
      throw new Waiting(
        "ClusterChanged",
        `${describe(Secret, source)} no longer leads to the cluster that has its children`,
      );
    };
    try {
      return await through((await this.#read(source)).kubeconfig, JSON.stringify(source));
    } catch (error) {
      const saved = isInterruption(error) ? undefined : await this.#host.saved.read(this.#run.record.location(), id);
      if (saved === undefined) throw error;
      return through(this.#parse(saved, source), `saved ${id}`);
    }
  }

  async drop(id: string): Promise<void> {
    const { record, applied } = this.#run;
    this.#host.knownSaved.get(applied)?.delete(id);
    await this.#host.saved.remove(record.location(), id);
    await record.change((entries) => {
      const { inventory } = entries;
      return inventory
        ? { ...entries, inventory: { ...inventory, clusters: withEntry(inventory.clusters, id, undefined) ?? {} } }
        : entries;
    });
  }

  async #open(source: Source): Promise<ClusterChildren> {
    const { encoded, kubeconfig } = await this.#read(source);
    const { identity, target } = await this.#host.connect(this.#run, kubeconfig, {
      purpose: JSON.stringify(source),
      secret: source,
    });
    for (const [id, old] of this.#recorded()) {
      if (jsonEqual(old.source, source) && !isSameCluster(old.identity, identity)) {
        await this.#leave(id, source, identity);
      }
    }
    const twin = [...this.#used.values()].find((it) => isSameCluster(it.recorded.identity, identity));
    if (twin) {
      const both = `${describe(Secret, twin.recorded.source)} and ${describe(Secret, source)}`;
      throw new TerminalError(`${both} lead to the same cluster. Use one kubeconfig for each cluster.`);
    }
    const [id = digest(identity.uid ?? identity.endpoint, 12), old] =
      [...this.#recorded()].find(([, it]) => isSameCluster(it.identity, identity)) ?? [];
    const recorded = {
      source,
      identity: { uid: identity.uid ?? old?.identity.uid, endpoint: identity.endpoint },
      ownerUid: old?.ownerUid ?? this.#run.object.metadata.uid,
    };
    let storing: Promise<void> | undefined;
    const store = (): Promise<void> => {
      storing ??= this.#store(id, recorded, encoded);
      return storing;
    };
    const children = this.#childrenIn(id, recorded, target, store);
    this.#used.set(id, { children, recorded });
    if (old) await store();
    return children;
  }

  #childrenIn(
    id: string,
    { ownerUid }: RecordedCluster,
    target: Target,
    beforeListed: () => Promise<void> | undefined,
  ): ClusterChildren {
    const run = this.#run;
    const owner = remoteOwner(run.owner, ownerUid);
    return new ClusterChildren({ run, id, target, owner, beforeListed, beforeUnreferenced: this.#inventory.mark });
  }

  async #store(id: string, remote: RecordedCluster, encoded: string): Promise<void> {
    const { record, applied } = this.#run;
    if (!jsonEqual(this.#recorded().get(id), remote)) {
      await record.change((entries) => {
        const { clusters = {}, ...rest } = entries.inventory ?? {};
        const cluster = { children: {}, ...own(clusters, id), remote };
        return { ...entries, inventory: { ...rest, clusters: { ...clusters, [id]: cluster } } };
      });
    }
    const known = this.#host.knownSaved.get(applied) ?? new Map<string, string>();
    this.#host.knownSaved.set(applied, known);
    const state = digest([encoded, record.location().uid]);
    if (known.get(id) === state) return;
    await this.#host.saved.save(record.location(), id, encoded);
    known.set(id, state);
  }

  /** The Secret now leads elsewhere. That may be a mistake, so only a person can give up the children in the old cluster. */
  async #leave(id: string, source: Source, next: ClusterIdentity): Promise<void> {
    const run = this.#run;
    const children = Object.keys(own(run.record.known().inventory?.clusters, id)?.children ?? {}).map(describeChildKey);
    const token = digest([id, next.uid ?? next.endpoint], 8);
    if (children.length > 0 && !asksToForget(run.object, token)) {
      const problem = `${describe(Secret, source)} now leads to another cluster than the one that has ${children[0]}`;
      const fix = `Put the old kubeconfig back, or name a new Secret to have the children moved. To abandon them, run: ${forgetCommand(run, token)}`;
      throw new Waiting("ClusterChanged", `${problem}. ${fix}`);
    }
    if (children.length > 0) {
      run.log.warn("The children in an earlier cluster are abandoned", { children: children.join(", ") });
    }
    await this.drop(id);
  }

  #recorded(): Map<string, RecordedCluster> {
    const clusters = Object.entries(this.#run.record.known().inventory?.clusters ?? {});
    return new Map(clusters.flatMap(([id, { remote }]) => (remote ? [[id, remote] as const] : [])));
  }

  async #read(source: Source): Promise<Read> {
    const { name, namespace, key } = source;
    const { home } = this.#inventory;
    const { cache, watched } = await home.watch(Secret, namespace);
    const cached = cache.peek({ name, namespace });
    this.#run.dependencies.read(watched, { name, namespace }, cached);
    const known = cached && this.#host.kubeconfigs.get(cached)?.get(key);
    if (known) return known;
    const secret = cached && (await home.client.get(Secret, { name, namespace }));
    if (!cached || !secret) throw new Waiting("KubeconfigMissing", `Secret ${keyOf(source)} does not exist`);
    const encoded = own(secret.data, key);
    if (!encoded) throw new Waiting("KubeconfigMissing", `Secret ${keyOf(source)} has no key "${key}"`);
    const read = { encoded, kubeconfig: this.#parse(encoded, source) };
    this.#host.kubeconfigs.set(cached, (this.#host.kubeconfigs.get(cached) ?? new Map<string, Read>()).set(key, read));
    return read;
  }

  #parse(encoded: string, source: Source): Kubeconfig {
    return readUntrustedKubeconfig(Buffer.from(encoded, "base64"), describe(Secret, source), this.#remote.servers);
  }
}
