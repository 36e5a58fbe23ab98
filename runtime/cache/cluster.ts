// All that a run may ask of the cluster. Whatever implements it can stand in for a real one.
import type { Client } from "../client/client.js";
import type { Kind } from "../resource/kind.js";
import type { ObjectRef, StoredObject } from "../resource/metadata.js";

/** Which objects a cache holds, and how much of each. */
export interface CacheSpec {
  readonly kind: Kind;
  readonly labelSelector: string;
  readonly metadataOnly: boolean;
}

/** The objects of one kind. No read is older than this process's own last write, and no read changes anything. */
export interface Cache {
  readonly spec: CacheSpec;
  /** Whether the namespace is watched. */
  covers(namespace: string | undefined): boolean;
  /** Throws, as every read does, for a namespace that is not watched. */
  assertCovers(namespace: string | undefined): void;
  peek(ref: ObjectRef): StoredObject | undefined;
  /** With no namespace, those of all that are watched. */
  list(namespace: string | undefined): StoredObject[];
  /** The objects whose controller has this uid. */
  controlledBy(uid: string): StoredObject[];
  /** Whether the latest list of this namespace showed a server that had been restored from a backup. */
  wasRestored(namespace: string | undefined): boolean;
  /** Takes an object that came straight from the server. */
  noteLive(object: StoredObject): void;
}

/** One controller's view of the cluster. */
export interface Cluster {
  /** The caches learn of each write that it makes. */
  readonly client: Client;
  /** The resources that the controller reconciles. */
  readonly resources: Cache;
  /** The cache of a kind that the controller declared. */
  cache(kind: Kind): Cache;
}
