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

/** The children in one cluster. */
export interface ClusterInventory {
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
