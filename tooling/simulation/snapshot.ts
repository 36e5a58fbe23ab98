// The cluster as it was listed. A preview needs no watch, and lists each kind once for each namespace that it needs.
import type { Client } from "../../runtime/client/client.js";
import { listAllPages } from "../../runtime/client/list-watch.js";
import { collectionPath } from "../../runtime/client/paths.js";
import { getOrCreate } from "../../runtime/core/collections.js";
import { isNotFound } from "../../runtime/core/predicates.js";
import { isSecret, type Kind, kindId } from "../../runtime/resource/kind.js";
import { controllerOf, type ObjectRef, type StoredObject } from "../../runtime/resource/metadata.js";

export type Listing =
  | {
      readonly is: "listed";
      readonly objects: readonly StoredObject[];
      readonly byController: ReadonlyMap<string, readonly StoredObject[]>;
    }
  | { readonly is: "absent" }
  | { readonly is: "failed"; readonly error: unknown };

export function pathOf(kind: Kind, { name, namespace }: ObjectRef): string {
  return `${collectionPath(kind, namespace)}/${name}`;
}

function keyOf(kind: Kind, namespace: string | undefined): string {
  return `${kindId(kind)} ${kind.scope === "Namespaced" ? (namespace ?? "") : ""}`;
}

export class Snapshot {
  readonly #client: Client;
  readonly #loading = new Map<string, Promise<Listing>>();
  readonly #listings = new Map<string, Listing>();
  readonly #byPath = new Map<string, StoredObject>();

  constructor(client: Client) {
    this.#client = client;
  }

  /** With no namespace, it lists all. Of Secrets it takes only the metadata. */
  load(kind: Kind, namespace: string | undefined): Promise<Listing> {
    const known = this.listing(kind, namespace);
    if (known) return Promise.resolve(known);
    const key = keyOf(kind, namespace);
    return getOrCreate(this.#loading, key, async () => {
      const listing = await this.#list(kind, kind.scope === "Namespaced" ? namespace : undefined);
      this.#listings.set(key, listing);
      return listing;
    });
  }

  /** It may hold other namespaces' objects too. Undefined if it has not been loaded. */
  listing(kind: Kind, namespace: string | undefined): Listing | undefined {
    const whole = this.#listings.get(keyOf(kind, undefined));
    return this.#listings.get(keyOf(kind, namespace)) ?? (whole?.is === "failed" ? undefined : whole);
  }

  /** With its `managedFields`. */
  at(path: string): StoredObject | undefined {
    return this.#byPath.get(path);
  }

  async #list(kind: Kind, namespace: string | undefined): Promise<Listing> {
    try {
      const { items } = await listAllPages(
        this.#client,
        kind,
        { namespace, metadataOnly: isSecret(kind) },
        (item) => item,
      );
      const byController = new Map<string, StoredObject[]>();
      for (const object of items) {
        this.#byPath.set(pathOf(kind, object.metadata), object);
        getOrCreate(byController, controllerOf(object)?.uid ?? "", () => []).push(object);
      }
      return { is: "listed", objects: items, byController };
    } catch (error) {
      return isNotFound(error) ? { is: "absent" } : { is: "failed", error };
    }
  }
}
