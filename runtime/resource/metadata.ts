/** Labels or annotations. */
export type StringMap = { readonly [key: string]: string };

/** Points at an object that owns this one. The garbage collector deletes an object whose owners are all gone. */
export interface OwnerReference {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
  /** Marks the one owner that manages the object. */
  readonly controller?: boolean | undefined;
  /** Makes a foreground deletion of the owner wait for this object. */
  readonly blockOwnerDeletion?: boolean | undefined;
}

/** An object's `metadata`, as it may be written. */
export interface ObjectMeta {
  readonly name?: string | undefined;
  /** A prefix from which the server makes a unique name. */
  readonly generateName?: string | undefined;
  readonly namespace?: string | undefined;
  readonly labels?: StringMap | undefined;
  readonly annotations?: StringMap | undefined;
  /** The object stays, marked with `deletionTimestamp`, until this list is empty. */
  readonly finalizers?: readonly string[] | undefined;
  readonly ownerReferences?: readonly OwnerReference[] | undefined;
  /** Tells an object from an earlier one of the same name. */
  readonly uid?: string | undefined;
  /** Changes with every write. A write that carries it fails if the object has changed since. */
  readonly resourceVersion?: string | undefined;
  /** Rises when the desired state changes. Some kinds have none. */
  readonly generation?: number | undefined;
  readonly creationTimestamp?: string | null | undefined;
  /** Set once the object has been asked to go. */
  readonly deletionTimestamp?: string | undefined;
  readonly deletionGracePeriodSeconds?: number | undefined;
  /** Which writer set which field. Caches drop it. */
  readonly managedFields?: readonly { readonly [key: string]: unknown }[] | undefined;
  /** @deprecated The server no longer sets it. */
  readonly selfLink?: string | undefined;
}

/** The `metadata` of an object that the server returned. */
export interface StoredMeta extends ObjectMeta {
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly creationTimestamp: string;
}

/** The `metadata` of a namespaced object that the server returned. */
export interface NamespacedMeta extends StoredMeta {
  readonly namespace: string;
}

/** What every stored object has, and all that a metadata-only watch delivers. */
export interface StoredObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: StoredMeta;
}

/** Names an object. An object's `metadata` serves as one. */
export interface ObjectRef {
  readonly name: string;
  readonly namespace?: string | undefined;
}

/** `namespace/name`, or `name` alone. */
export function keyOf(ref: ObjectRef): string {
  return ref.namespace ? `${ref.namespace}/${ref.name}` : ref.name;
}

export function refOf(key: string): ObjectRef {
  const slash = key.indexOf("/");
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** `Deployment shop/web` */
export function describe(kind: { readonly kind: string }, ref: ObjectRef): string {
  return `${kind.kind} ${keyOf(ref)}`;
}

export function controllerOf(object: StoredObject): OwnerReference | undefined {
  return object.metadata.ownerReferences?.find((owner) => owner.controller);
}

export function controllerReference({ apiVersion, kind, metadata }: StoredObject): OwnerReference {
  return { apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true, blockOwnerDeletion: true };
}

/** `metadata` without what only the server may set. */
export function withoutServerFields(metadata: ObjectMeta): ObjectMeta {
  const {
    uid,
    resourceVersion,
    generation,
    creationTimestamp,
    deletionTimestamp,
    deletionGracePeriodSeconds,
    managedFields,
    selfLink,
    ...written
  } = metadata;
  return written;
}

/** What an object asks for: all but its `metadata` and `status`. */
export function contentOf(object: StoredObject): object {
  return { ...object, metadata: undefined, status: undefined };
}

const DECIMAL = /^[1-9][0-9]*$/;

/**
 * Orders two resourceVersions of one resource. They may exceed 64 bits, so they are compared as text.
 * Unequal versions that are not decimal have no order, and give NaN.
 */
export function compareVersions(a: string, b: string): number {
  if (a === b) return 0;
  if (!DECIMAL.test(a) || !DECIMAL.test(b)) return NaN;
  return a.length - b.length || (a < b ? -1 : 1);
}

/** kubectl keeps a whole copy of the object here, a Secret's data included. */
export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
