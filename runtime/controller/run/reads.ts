// `ctx.get`, `ctx.require` and `ctx.list`. Each subscribes before its first `await`, so no change slips in between.
import { compareText } from "../../core/json.js";
import { cachedForm } from "../../informer/cached-form.js";
import type { Kind } from "../../resource/kind.js";
import { describe, keyOf, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import { selectorMatcher } from "../../resource/selector.js";
import type { ContextListOptions } from "../define/context-types.js";
import { Waiting } from "../define/interruptions.js";
import type { WatchedKind } from "../tracking/watched-kind.js";
import type { Run } from "./run.js";

/** Fetches what the cache leaves out. A Secret's data is never kept beyond the run. */
async function whole({ cluster }: Run, watched: WatchedKind, cached: StoredObject): Promise<StoredObject | undefined> {
  const { kind } = watched;
  if (!cluster.cache(kind).spec.metadataOnly) return cached;
  const live = await cluster.client.get(kind, cached.metadata);
  return live && watched.shows(live) ? cachedForm(kind, live) : undefined;
}

export async function getObject(run: Run, kind: Kind, given: string | ObjectRef): Promise<StoredObject | undefined> {
  const watched = run.declared("reads", kind);
  const ref = run.locate("reads", kind, given);
  const cached = run.cluster.cache(kind).peek(ref);
  run.dependencies.read(watched, ref, cached);
  return cached && watched.shows(cached) ? whole(run, watched, cached) : undefined;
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
  const selects = selectorMatcher(options.labelSelector);
  const matches = (object: StoredObject): boolean =>
    watched.shows(object) && selects(object.metadata.labels) && (options.filter?.(object) ?? true);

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
    const object = await whole(run, watched, member);
    if (object) objects.push(object);
  }
  return objects;
}
