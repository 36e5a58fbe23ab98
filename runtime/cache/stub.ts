import { jsonEqual, own } from "../core/json.js";
import type { Kind } from "../resource/kind.js";
import { controllerOf, type StoredMeta, type StoredObject, type StringMap } from "../resource/metadata.js";

/** What tells whether an object is needed, and whether it has changed. It never reaches the user's code. */
export class Stub implements StoredObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: StoredMeta;

  /** It shares its labels with the `previous` version, if they are the same. */
  constructor(
    kind: Kind,
    object: StoredObject,
    keptAnnotations: readonly string[],
    previous: StoredObject | undefined,
  ) {
    const { name, namespace, uid, resourceVersion, deletionTimestamp, labels, annotations } = object.metadata;
    const controller = controllerOf(object);
    this.apiVersion = kind.apiVersion;
    this.kind = kind.kind;
    this.metadata = {
      name,
      namespace,
      uid,
      resourceVersion,
      deletionTimestamp,
      labels: jsonEqual(labels, previous?.metadata.labels) ? previous?.metadata.labels : labels,
      annotations: annotations && pick(annotations, keptAnnotations),
      ownerReferences: controller && [controller],
    } as StoredMeta;
  }
}

export function isStub(object: StoredObject | undefined): boolean {
  return object instanceof Stub;
}

function pick(annotations: StringMap, keys: readonly string[]): StringMap | undefined {
  const present = keys.filter((key) => own(annotations, key) !== undefined);
  return present.length > 0 ? Object.fromEntries(present.map((key) => [key, annotations[key] ?? ""])) : undefined;
}
