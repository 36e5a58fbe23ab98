// `ctx.get`, `ctx.require`, `ctx.list` and `ctx.children`. Each subscribes as it looks at the cache, so no change slips
// in between.
import type { Cache } from "../../cache/cluster.js";
import { abortable } from "../../core/async.js";
import { compareText } from "../../core/json.js";
import { cachedForm } from "../../informer/cached-form.js";
import type { Kind } from "../../resource/kind.js";
import { describe, keyOf, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import { requirementsMatcher, requirementsOf, selectorIn } from "../../resource/selector.js";
import { withoutOurLabel } from "../children/desired-child.js";
import { ownershipOf } from "../children/child-owner.js";
import type { ContextListOptions, RequireOptions } from "../define/context-types.js";
import { Waiting } from "../define/early-exits.js";
import type { ListQuery, WatchedKind } from "../tracking/watched-kind.js";
import type { Run } from "./run.js";
import { whyNotReady } from "./dependency-readiness.js";
import { mightPass } from "./filter-on-secret-metadata.js";

/** What a read needs of its run. A second cluster stands in for it. */
export interface ReadingRun extends Pick<
  Run,
  "object" | "owner" | "dependencies" | "declared" | "locate" | "noteNamespace"
> {
  readonly scope: { readonly signal: AbortSignal; assertLive(): void };
  readonly cluster: Pick<Run["cluster"], "client" | "cache">;
}

type Visibility = (object: StoredObject) => boolean;

/** A selector in `reads` narrows what a run sees, but never hides the resource's own children. */
function visibilityIn({ owner }: ReadingRun, watched: WatchedKind): Visibility {
  return (candidate) => watched.shows(candidate) || (watched.isOwned && ownershipOf(candidate, owner) !== "none");
}

/** A Secret's data is never cached, so each read fetches it. */
async function wholeObject(run: ReadingRun, kind: Kind, ref: ObjectRef): Promise<StoredObject | undefined> {
  const cache = run.cluster.cache(kind);
  if (!cache.spec.metadataOnly) return cache.load(ref);
  const live = await run.cluster.client.get(kind, ref);
  return live && cachedForm(kind, live);
}

/** The answer may be a child of another replica's resource. */
function widen({ scope }: ReadingRun, cache: Cache): Promise<void> {
  return abortable(Promise.resolve(cache.widen?.()), scope.signal);
}

export async function getObject(
  run: ReadingRun,
  kind: Kind,
  given: string | ObjectRef,
): Promise<StoredObject | undefined> {
  const watched = run.declared("reads", kind);
  const ref = run.locate("reads", kind, given);
  const cache = run.cluster.cache(kind);
  const shows = visibilityIn(run, watched);
  if (cache.isPartial && !cache.peek(ref)) await widen(run, cache);
  const known = cache.peek(ref);
  run.dependencies.read(watched, ref, known);
  if (!known || !shows(known)) return undefined;
  const object = await wholeObject(run, kind, ref);
  return object && shows(object) ? withoutOurLabel(object) : undefined;
}

export async function requireObject(
  run: ReadingRun,
  kind: Kind,
  given: string | ObjectRef,
  { ready }: RequireOptions = {},
): Promise<StoredObject> {
  const object = await getObject(run, kind, given);
  const why = object && ready ? whyNotReady(object, ready) : undefined;
  if (object && why) throw new Waiting("DependencyNotReady", `${describe(kind, object.metadata)} is not ready: ${why}`);
  if (object) return object;
  const { selectors } = run.declared("reads", kind);
  const labelSelector = selectors.includes("") ? "" : selectors.join(" or ");
  const missing = `${describe(kind, run.locate("reads", kind, given))} does not exist`;
  throw new Waiting("DependencyMissing", labelSelector ? `${missing}, or lacks the labels ${labelSelector}` : missing);
}

export async function listObjects(
  run: ReadingRun,
  kind: Kind,
  options: ContextListOptions<Kind> = {},
): Promise<StoredObject[]> {
  const watched = run.declared("reads", kind);
  const cache = run.cluster.cache(kind);
  const query = queryOf(run, watched, options);
  if (kind.scope === "Namespaced") run.noteNamespace(query.namespace);
  if (query.namespace !== undefined) cache.assertCovers(query.namespace);
  if (cache.isPartial) await widen(run, cache);
  const takeMembers = run.dependencies.beginList(watched, query);
  const candidates = await cache.loadAll(query);
  run.scope.assertLive();
  const members = candidates.filter((object) => query.filter?.(object) ?? true).sort(byKey);
  takeMembers(members);
  if (!cache.spec.metadataOnly) return members.map(withoutOurLabel);

  const objects: StoredObject[] = [];
  for (const member of members) {
    const object = await wholeObject(run, kind, member.metadata);
    if (object && query.selects(object)) objects.push(withoutOurLabel(object));
  }
  return objects.filter((object) => options.filter?.(object) ?? true);
}

/** It outlives the run, and so must not hold on to it. */
function queryOf(run: ReadingRun, watched: WatchedKind, options: ContextListOptions<Kind>): ListQuery {
  const everywhere = watched.kind.scope === "Cluster" || options.allNamespaces;
  const shows = visibilityIn(run, watched);
  const requirements = requirementsOf(selectorIn(options));
  const matches = requirementsMatcher(requirements);
  const { filter } = options;
  const isMetadataOnly = run.cluster.cache(watched.kind).spec.metadataOnly;
  return {
    namespace: everywhere ? undefined : options.namespace || run.object.metadata.namespace,
    requirements,
    selects: (object) => matches(object.metadata.labels) && shows(object),
    filter: filter && ignoringOurLabel(isMetadataOnly ? mightPass(filter) : filter),
  };
}

function ignoringOurLabel(filter: Visibility): Visibility {
  return (object) => filter(withoutOurLabel(object));
}

/** A child that is made later starts a run in any case, as its controller is this resource. */
export async function listChildren(run: Run, kind: Kind): Promise<StoredObject[]> {
  run.declared("owns", kind);
  const cache = run.cluster.cache(kind);
  const { uid, namespace } = run.object.metadata;
  run.noteNamespace(namespace);
  cache.assertReadable?.(namespace);
  const listed = (run.inventory?.refsOf(kind) ?? []).filter((ref) => run.inventory?.takes(kind, ref));
  const known = [...cache.controlledBy(uid), ...listed.flatMap((ref) => cache.peek(ref) ?? [])].sort(byKey);
  for (const child of known) run.dependOn(kind, child.metadata, child);
  const children: StoredObject[] = [];
  for (const { metadata } of known) {
    const child = await wholeObject(run, kind, metadata);
    if (child && ownershipOf(child, run.owner) === "child") children.push(withoutOurLabel(child));
  }
  return children;
}

function byKey(a: StoredObject, b: StoredObject): number {
  return compareText(keyOf(a.metadata), keyOf(b.metadata));
}
