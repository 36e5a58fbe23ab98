// The caches of a simulated run: the objects that were there before it, as its overlay shows them.
import type { Cache, Cluster } from "../../runtime/cache/cluster.js";
import type { Client } from "../../runtime/client/client.js";
import { cachedForm } from "../../runtime/informer/cached-form.js";
import { isSecret, type Kind, objectId } from "../../runtime/resource/kind.js";
import { controllerOf, type ObjectRef, type StoredObject } from "../../runtime/resource/metadata.js";
import type { ObjectOverlay } from "./object-overlay.js";

/** The objects of one kind before the run. A read throws if it cannot be answered. */
export interface BaseObjects {
  readonly isServed: boolean;
  covers(namespace: string | undefined): boolean;
  get(ref: ObjectRef): StoredObject | undefined;
  /** It may give those of other namespaces too. */
  all(namespace: string | undefined): readonly StoredObject[];
  /** It may give other objects too. */
  controlledBy(uid: string): readonly StoredObject[];
}

const forms = new WeakMap<StoredObject, StoredObject>();

export function overlayCache(kind: Kind, metadataOnly: boolean, base: BaseObjects, overlay: ObjectOverlay): Cache {
  function assertCovers(namespace: string | undefined): void {
    if (!base.covers(namespace)) {
      throw new Error(`The namespace ${namespace} is not among those that the operator watches.`);
    }
  }

  function asCached(object: StoredObject): StoredObject {
    if (metadataOnly) return cachedForm(kind, object, true);
    const form = forms.get(object) ?? cachedForm(kind, object);
    forms.set(object, form);
    return form;
  }

  function current(ref: ObjectRef): StoredObject | undefined {
    assertCovers(ref.namespace);
    const before = base.get(ref);
    return (overlay.written({ kind, ref }) ?? { now: before }).now;
  }

  function peek(ref: ObjectRef): StoredObject | undefined {
    const object = current(ref);
    return object && asCached(object);
  }

  const among = (found: readonly StoredObject[], belongs: (object: StoredObject) => boolean): StoredObject[] =>
    overlay.over(kind, found.filter(belongs), belongs).map(asCached);

  return {
    spec: { kind, labelSelector: "", metadataOnly },
    isServed: base.isServed,
    catchUp: () => Promise.resolve(),
    covers: (namespace) => base.covers(namespace),
    assertCovers,
    peek,
    controlledBy: (uid) => among(base.controlledBy(uid), (object) => controllerOf(object)?.uid === uid),
    load: (wanted) =>
      Promise.resolve(wanted).then((ref) => {
        overlay.doubtHeld(kind, ({ metadata }) => objectId(kind, metadata) === objectId(kind, ref));
        return peek(ref);
      }),
    loadAll: (selection) =>
      Promise.resolve(selection.namespace).then((namespace) => {
        if (namespace !== undefined) assertCovers(namespace);
        const belongs = (it: StoredObject): boolean =>
          (namespace ?? it.metadata.namespace) === it.metadata.namespace && selection.selects(it);
        overlay.doubtHeld(kind, belongs);
        return among(base.all(namespace), belongs);
      }),
    managedFieldsOf: ({ metadata }) => current(metadata)?.metadata.managedFields,
    wasRestored: () => false,
    noteLive: () => undefined,
  };
}

/** `client` has the overlay as its backend. As in an operator, a declared Secret is cached without its data. */
export function overlayCluster(
  client: Client,
  overlay: ObjectOverlay,
  ownKind: Kind,
  baseOf: (kind: Kind) => BaseObjects,
): Cluster {
  return {
    client,
    resources: overlayCache(ownKind, false, baseOf(ownKind), overlay),
    cache: (kind) => overlayCache(kind, isSecret(kind), baseOf(kind), overlay),
  };
}
