// One run's caches: the snapshot, with the run's own dry writes laid over it.
import type { Cache, CacheSpec } from "../../runtime/cache/cluster.js";
import { messageOf } from "../../runtime/core/errors.js";
import { cachedForm } from "../../runtime/informer/cached-form.js";
import { type Kind, kindId, resourceName } from "../../runtime/resource/kind.js";
import { controllerOf, type ObjectRef, type StoredObject } from "../../runtime/resource/metadata.js";
import type { DryWorld } from "./dry-world.js";
import { type Listing, pathOf, type Snapshot } from "./snapshot.js";

export interface Gaps {
  /** The run must be made again once this has been listed. */
  needs(kind: Kind, namespace: string | undefined): void;
  cannotRead(why: string): void;
}

export interface RunView {
  readonly snapshot: Snapshot;
  readonly world: DryWorld;
  readonly gaps: Gaps;
  /** The resource's. Undefined if it is cluster-scoped. */
  readonly home: string | undefined;
  /** Empty for all. */
  readonly watched: readonly string[];
}

const NOTHING: Extract<Listing, { is: "listed" }> = { is: "listed", objects: [], byController: new Map() };
const forms = new WeakMap<StoredObject, StoredObject>();

export function runCache(spec: CacheSpec, { snapshot, world, gaps, home, watched }: RunView): Cache {
  const { kind } = spec;
  const isLimited = kind.scope === "Namespaced" && watched.length > 0;
  const covers = (namespace: string | undefined): boolean => !isLimited || watched.includes(namespace ?? "");
  const scopesOf = (namespace: string | undefined): readonly (string | undefined)[] =>
    namespace === undefined && isLimited ? watched : [namespace];

  function assertCovers(namespace: string | undefined): void {
    if (!covers(namespace)) throw new Error(`The namespace ${namespace} is not among the config's namespaces.`);
  }

  function listed(namespace: string | undefined): typeof NOTHING {
    assertCovers(namespace);
    const listing = snapshot.listing(kind, namespace);
    if (listing && listing.is !== "failed") return listing.is === "listed" ? listing : NOTHING;
    if (listing) gaps.cannotRead(`${resourceName(kind)} cannot be listed: ${messageOf(listing.error)}`);
    else gaps.needs(kind, namespace);
    throw new Error(`The ${kind.plural} have not been listed.`);
  }

  function asCached(object: StoredObject): StoredObject {
    const form = forms.get(object) ?? cachedForm(kind, object, spec.metadataOnly);
    forms.set(object, form);
    return form;
  }

  function current(ref: ObjectRef): StoredObject | undefined {
    listed(ref.namespace);
    const path = pathOf(kind, ref);
    return world.has(path) ? world.at(path) : snapshot.at(path);
  }

  /** `found` as listed, brought up to date with what the run wrote. */
  function updated(found: readonly StoredObject[], belongs: (object: StoredObject) => boolean): StoredObject[] {
    const untouched = found.filter((object) => !world.has(pathOf(kind, object.metadata)));
    const written = world.objects().filter((object) => kindId(object) === kindId(kind));
    return [...untouched, ...written].filter(belongs).map(asCached);
  }

  const peek = (ref: ObjectRef): StoredObject | undefined => {
    const object = current(ref);
    return object && asCached(object);
  };
  return {
    spec,
    isServed: snapshot.listing(kind, scopesOf(home)[0])?.is !== "absent",
    catchUp: () => Promise.resolve(),
    covers,
    assertCovers,
    peek,
    controlledBy: (uid) =>
      updated(
        scopesOf(home).flatMap((namespace) => listed(namespace).byController.get(uid) ?? []),
        (object) => controllerOf(object)?.uid === uid,
      ),
    load: (ref) => Promise.resolve(ref).then(peek),
    loadAll: (selection) =>
      Promise.resolve().then(() => {
        const belongs = (object: StoredObject): boolean =>
          (selection.namespace ?? object.metadata.namespace) === object.metadata.namespace && selection.selects(object);
        return updated(
          scopesOf(selection.namespace).flatMap((namespace) => listed(namespace).objects.filter(belongs)),
          belongs,
        );
      }),
    managedFieldsOf: ({ metadata }) => current(metadata)?.metadata.managedFields,
    wasRestored: () => false,
    noteLive: () => undefined,
  };
}
