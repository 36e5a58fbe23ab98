// What a record holds of the children that their owner reference or their kind would not lead to. Later releases must
// read this format.
import type { ChildEntries } from "./child-entries.js";

/** An entry is written before the child's first apply, and stays until the child has gone. */
export interface ListedChild extends ChildEntries {
  /** The version in which it was last applied. */
  readonly version: string;
  /** `<namespace>:<name>` of the ServiceAccount as which it is applied and deleted. */
  readonly account?: string | undefined;
  /** Its kind was declared in `owns`. */
  readonly declared?: true | undefined;
}

export interface ClusterIdentity {
  /** That of its namespace `kube-system`, if the credentials may read that. */
  readonly uid?: string | undefined;
  /** A digest of its address and its CA. */
  readonly endpoint: string;
}

export function isSameCluster(a: ClusterIdentity, b: ClusterIdentity): boolean {
  return a.uid !== undefined && b.uid !== undefined ? a.uid === b.uid : a.endpoint === b.endpoint;
}

/** A second cluster. */
export interface RecordedCluster {
  /** The Secret that last led to it. */
  readonly source: { readonly name: string; readonly namespace: string; readonly key: string };
  readonly identity: ClusterIdentity;
  /** The uid that the resource had when it first wrote there. Its children name that, and a restore does not change it. */
  readonly ownerUid: string;
}

/** The children in one cluster. */
export interface ClusterInventory {
  readonly remote?: RecordedCluster | undefined;
  /** By `<group>/<kind>/<namespace>/<name>`. */
  readonly children: Readonly<Record<string, ListedChild>>;
}

/** It stays for as long as the resource does, even if it lists nothing. */
export interface Inventory {
  /** The resource's own cluster is under `HOME`. */
  readonly clusters: Readonly<Record<string, ClusterInventory>>;
  /** The options of the last `prune` that let a Namespace or a CRD go with all that it holds. */
  readonly cascades?: readonly string[] | undefined;
}

export const HOME = "home";

export function parseChildKey(key: string): { group: string; kind: string; name: string; namespace?: string } {
  const [group = "", kind = "", namespace, name = ""] = key.split("/");
  return { group, kind, name, ...(namespace && { namespace }) };
}

/** `Deployment shop/web` */
export function describeChildKey(key: string): string {
  const { kind, namespace, name } = parseChildKey(key);
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}

export function describeInventory(inventory: Inventory | undefined): string[] {
  return Object.values(inventory?.clusters ?? {}).flatMap(({ children }) =>
    Object.keys(children).map(describeChildKey),
  );
}
