// `ctx.get`, `ctx.require` and `ctx.list`. Each subscribes before its first `await`, so no change slips in between.
import { compareText } from "../../core/json.js";
import { cachedForm } from "../../informer/cached-form.js";
import type { Kind } from "../../resource/kind.js";
import { describe, keyOf, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import { selectorMatcher } from "../../resource/selector.js";
import { familyOf, kinshipOf } from "../children/kinship.js";
import type { ContextListOptions } from "../define/context-types.js";
import { Waiting } from "../define/interruptions.js";
import type { WatchedKind } from "../tracking/watched-kind.js";
import type { Run } from "./run.js";

type Visibility = (object: StoredObject) => boolean;

/** A selector in `reads` narrows what a run sees, but never hides the resource's own children. */
function visibilityIn({ definition, object }: Run, watched: WatchedKind): Visibility {
  const family = familyOf(definition.name, object);
  return (candidate) => watched.shows(candidate) || (watched.isOwned && kinshipOf(candidate, family) !== "none");
}

/** Fetches what the cache leaves out. A Secret's data is never kept beyond the run. */
async function whole(run: Run, kind: Kind, cached: StoredObject, shows: Visibility): Promise<StoredObject | undefined> {
  if (!run.cluster.cache(kind).spec.metadataOnly) return cached;
  const live = await run.cluster.client.get(kind, cached.metadata);
  return live && shows(live) ? cachedForm(kind, live) : undefined;
}

export async function getObject(run: Run, kind: Kind, given: string | ObjectRef): Promise<StoredObject | undefined> {
  const watched = run.declared("reads", kind);
  const ref = run.locate("reads", kind, given);
  const shows = visibilityIn(run, watched);
  const cached = run.cluster.cache(kind).peek(ref);
  run.dependencies.read(watched, ref, cached);
  return cached && shows(cached) ? whole(run, kind, cached, shows) : undefined;
}

export async function requireObject(run: Run, kind: Kind, given: string | ObjectRef): Promise<StoredObject> {
  const object = await getObject(run, kind, given);
  if (object) return object;
  const labelSelector = run.declared("reads", kind).selectors.join(" or ");
  const missing = `${describe(kind, run.locate("reads", kind, given))} does not exist`;
  throw new Waiting("DependencyMissing", labelSelector ? `${missing}, or lacks the labels ${labelSelector}` : missing);
}

export async function listObjects(
  run: Run,
  kind: Kind,
  options: ContextListOptions<Kind> = {},
): Promise<StoredObject[]> {
  const watched = run.declared("reads", kind);
  const cache = run.cluster.cache(kind);
  const everywhere = kind.scope === "Cluster" || options.allNamespaces;
  const namespace = everywhere ? undefined : options.namespace || run.object.metadata.namespace;
  const shows = visibilityIn(run, watched);
  const selects = selectorMatcher(options.labelSelector);
  const matches = (object: StoredObject): boolean =>
    shows(object) && selects(object.metadata.labels) && (options.filter?.(object) ?? true);

  const candidates = cache.list(namespace);
  let members: StoredObject[] = [];
  try {
    members = candidates.filter(matches).sort((a, b) => compareText(keyOf(a.metadata), keyOf(b.metadata)));
  } finally {
    // A list whose filter threw subscribes too, so that mending the object starts a run.
    run.dependencies.listed(watched, { namespace, matches }, members);
  }
  if (!cache.spec.metadataOnly) return members;

  const objects: StoredObject[] = [];
  for (const member of members) {
    const object = await whole(run, kind, member, shows);
    if (object) objects.push(object);
  }
  return objects;
}
