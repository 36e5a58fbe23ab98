// The cluster as it was listed. A preview needs no watch, and lists each kind once for each namespace that it needs.
import type { Client } from "../../runtime/client/client.js";
import { listAllPages } from "../../runtime/client/list-watch.js";
import { getOrCreate } from "../../runtime/core/collections.js";
import { messageOf } from "../../runtime/core/errors.js";
import { isNotFound } from "../../runtime/core/predicates.js";
import { isSecret, type Kind, kindId, type ObjectId, objectId, resourceName } from "../../runtime/resource/kind.js";
import { controllerOf, type ObjectRef, type StoredObject } from "../../runtime/resource/metadata.js";
import { DiscoveredKinds } from "./discovered-kinds.js";
import type { BaseObjects } from "./overlay-cache.js";

export type Listing =
  | {
      readonly is: "listed";
      readonly objects: readonly StoredObject[];
      readonly byController: ReadonlyMap<string, readonly StoredObject[]>;
    }
  | { readonly is: "absent" }
  | { readonly is: "failed"; readonly error: unknown };

/** How one run uses the snapshot. */
export interface SnapshotView {
  /** The resource's namespace. Undefined if it is cluster-scoped. */
  readonly home: string | undefined;
  /** Undefined for all. */
  readonly watched: readonly string[] | undefined;
  /** The run must be made again once this has been listed. */
  onUnlisted(kind: Kind, namespace: string | undefined): void;
  onUnreadable(why: string): void;
}

function keyOf(kind: Kind, namespace: string | undefined): string {
  return `${kindId(kind)} ${kind.scope === "Namespaced" ? (namespace ?? "") : ""}`;
}

export class Snapshot {
  readonly kinds: DiscoveredKinds;
  readonly #client: Client;
  readonly #loading = new Map<string, Promise<Listing>>();
  readonly #listings = new Map<string, Listing>();
  readonly #byId = new Map<ObjectId, StoredObject>();

  constructor(client: Client) {
    this.kinds = new DiscoveredKinds(client);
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
  at(kind: Kind, ref: ObjectRef): StoredObject | undefined {
    return this.#byId.get(objectId(kind, ref));
  }

  baseOf(kind: Kind, view: SnapshotView): BaseObjects {
    const { home, watched } = view;
    const isLimited = kind.scope === "Namespaced" && watched !== undefined;
    const scopesOf = (namespace: string | undefined): readonly (string | undefined)[] =>
      namespace === undefined && isLimited ? watched : [namespace];
    const listed = (namespace: string | undefined): Extract<Listing, { is: "listed" }>[] =>
      scopesOf(namespace).flatMap((scope) => {
        const listing = this.listing(kind, scope);
        if (listing && listing.is !== "failed") return listing.is === "listed" ? listing : [];
        if (listing) view.onUnreadable(`${resourceName(kind)} cannot be listed: ${messageOf(listing.error)}`);
        else view.onUnlisted(kind, scope);
        throw new Error(`The ${kind.plural} have not been listed.`);
      });
    return {
      isServed: this.listing(kind, scopesOf(home)[0])?.is !== "absent",
      covers: (namespace) => !isLimited || watched.includes(namespace ?? ""),
      get: (ref) => (listed(ref.namespace).length > 0 ? this.at(kind, ref) : undefined),
      // A listing of all namespaces may stand for several of the watched ones.
      all: (namespace) => [...new Set(listed(namespace))].flatMap(({ objects }) => objects),
      controlledBy: (uid) => [...new Set(listed(home))].flatMap(({ byController }) => byController.get(uid) ?? []),
    };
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
        this.#byId.set(objectId(kind, object.metadata), object);
        getOrCreate(byController, controllerOf(object)?.uid ?? "", () => []).push(object);
      }
      return { is: "listed", objects: items, byController };
    } catch (error) {
      return isNotFound(error) ? { is: "absent" } : { is: "failed", error };
    }
  }
}
