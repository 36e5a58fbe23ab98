import { compareText } from "../../core/json.js";
import { cachedForm } from "../../informer/cached-form.js";
import type { Kind } from "../../resource/kind.js";
import { describe, keyOf, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import { selectorMatcher } from "../../resource/selector.js";
import type { ContextListOptions } from "../define/context-types.js";
import type { Watched } from "../tracking/resource-state.js";
import { type Run, Waiting } from "./run.js";

/** Fetches what the cache leaves out. A Secret's data is never kept beyond the run. */
async function read(run: Run, watched: Watched, cached: StoredObject): Promise<StoredObject | undefined> {
  const { kind, metadataOnly } = watched.cache.spec;
  const object = metadataOnly && watched.shows(cached) ? await run.client.get(kind, cached.metadata) : cached;
  if (!object || !watched.shows(object)) return undefined;
  return metadataOnly ? cachedForm(kind, object) : object;
}

export async function getObject(run: Run, kind: Kind, given: string | ObjectRef): Promise<StoredObject | undefined> {
  const watched = run.watchedFor(kind, "reads");
  const ref = run.resolve(kind, given);
  const cached = watched.cache.peek(ref);
  run.subscribe(watched, ref, cached);
  return cached && (await read(run, watched, cached));
}

export async function requireObject(run: Run, kind: Kind, given: string | ObjectRef): Promise<StoredObject> {
  const object = await getObject(run, kind, given);
  if (object) return object;
  const labelSelector = run.watchedFor(kind, "reads").selectors.join(" or ");
  const missing = `${describe(kind, run.resolve(kind, given))} does not exist`;
  throw new Waiting("DependencyMissing", labelSelector ? `${missing}, or lacks the labels ${labelSelector}` : missing);
}

export async function listObjects(
  run: Run,
  kind: Kind,
  options: ContextListOptions<Kind> = {},
): Promise<StoredObject[]> {
  const watched = run.watchedFor(kind, "reads");
  const everywhere = kind.scope === "Cluster" || options.allNamespaces;
  const namespace = everywhere ? undefined : options.namespace || run.object.metadata.namespace;
  const selects = selectorMatcher(options.labelSelector);
  const matches = (object: StoredObject): boolean =>
    watched.shows(object) && selects(object.metadata.labels) && (options.filter?.(object) ?? true);

  const all = watched.cache.list(namespace);
  const subscription = { owner: run.owner, namespace: namespace ?? "", members: new Set<string>(), matches };
  watched.addList(subscription);
  (run.lists ??= []).push({ watched, read: subscription });
  const members = all.filter(matches).sort((a, b) => compareText(keyOf(a.metadata), keyOf(b.metadata)));
  for (const member of members) subscription.members.add(run.subscribe(watched, member.metadata, member).key);
  if (!watched.cache.spec.metadataOnly) return members;

  const objects: StoredObject[] = [];
  for (const member of members) {
    const object = await read(run, watched, member);
    if (object) objects.push(object);
  }
  return objects;
}
