// All that a run may ask of the cluster. Whatever implements it can stand in for a real one.
import type { Client } from "../client/client.js";
import type { Kind } from "../resource/kind.js";
import type { ObjectMeta, ObjectRef, StoredObject } from "../resource/metadata.js";
import type { LabelSelectorRequirement } from "../resource/selector.js";

/** Which objects a cache holds, and how much of each. */
export interface CacheSpec {
  readonly kind: Kind;
  readonly labelSelector: string;
  readonly metadataOnly: boolean;
}

/** The objects of a list. */
export interface Selection {
  /** Undefined for all that are watched. */
  readonly namespace: string | undefined;
  readonly requirements: readonly LabelSelectorRequirement[];
  /** Holds for no object that fails the requirements. It looks only at what a stub has. */
  selects(object: StoredObject): boolean;
}

/**
 * The objects of one kind. No read is older than this process's own last write. An object that nobody has an interest
 * in may be only a `Stub`.
 */
export interface Cache {
  readonly spec: CacheSpec;
  /** False while an optional kind is absent. It then has no objects. */
  readonly isServed: boolean;
  /** Set while it lacks the children of other replicas' resources. What it has is right, and what it lacks may exist. */
  readonly isPartial?: boolean;
  /** Resolves once it lacks nothing, which then stays so. */
  widen?(): Promise<void>;
  /** Resolves once the cache is no older than this call. */
  catchUp(): Promise<void>;
  /** Whether the namespace is watched. */
  covers(namespace: string | undefined): boolean;
  /** Throws, as every read does, for a namespace that is not watched. */
  assertCovers(namespace: string | undefined): void;
  /** Throws, as every read does, while a watched namespace cannot be read. Undefined stands for all of them. */
  assertReadable?(namespace: string | undefined): void;
  /** The object, or its stub. */
  peek(ref: ObjectRef): StoredObject | undefined;
  /** The objects whose controller has this uid, or their stubs, in the namespaces that can be read. */
  controlledBy(uid: string): StoredObject[];
  /** The object, fetched if there is only its stub. Subscribe to it first, or its body may not be kept. */
  load(ref: ObjectRef): Promise<StoredObject | undefined>;
  /** As `load`. */
  loadAll(selection: Selection): Promise<StoredObject[]>;
  /** Of a child that this cache gave out, if they are known. */
  managedFieldsOf(child: StoredObject): ObjectMeta["managedFields"];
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
