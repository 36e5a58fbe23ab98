// Promise: an apply changes only an object that this resource controls or may adopt, and never undoes the work of a
// run that knew a newer resource.
// Race: the cache may be behind, and a plain apply takes over whatever has the name. So each apply is guarded by the
// uid and version that were judged, or is create-only. If the guard fails, the live object is judged afresh.
import { TerminalError } from "../../core/errors.js";
import { jsonEqual } from "../../core/json.js";
import { isInvalid } from "../../core/predicates.js";
import { cachedForm } from "../../informer/cached-form.js";
import { type Kind, sameKind } from "../../resource/kind.js";
import { controllerOf, describe, type StoredObject } from "../../resource/metadata.js";
import type { ChildOptions } from "../define/context-types.js";
import { Superseded, Waiting } from "../define/early-exits.js";
import { isAlreadyApplied } from "./applied-before-restart.js";
import { hasWrongBucketLabel, withBucketLabel } from "./bucket-label.js";
import type { ChildBody, DesiredChild } from "./desired-child.js";
import { removedJob, withTtlHeld } from "./finished-jobs.js";
import { hasSameImmutablePart, withStoredImmutablePart } from "./immutable-spec.js";
import { markedOwnerOf, OWNER, ownershipOf } from "./child-owner.js";
import { takeFieldsFromEarlierWriters, takeFieldsFromUpdaters } from "./sole-field-ownership.js";
import { type Child, MAX_ATTEMPTS, type Parent, readChild } from "./run-for-children.js";
import { hasFieldsToTake, takesOverManagers, takeFieldsFromOldManagers } from "./taken-over-managers.js";
import { keepsSelector } from "./recreate/refuse-stuck-rollout.js";
import { deleteForRecreate, findReplacement, successorBody, withOwnersRestored } from "./recreate/recreate.js";
import { awaitsOwners } from "./recreate/successor.js";
import {
  explainRefusal,
  guardFailed,
  immutableFields,
  ONLY_IF_ABSENT,
  refusedNulls,
  refuseImmutable,
} from "./apply-errors.js";
import { removeConflict } from "./repair.js";
import { without } from "./repair/object-paths.js";
import { APPLYING, assertResourceStays, assertResourceUnchanged, readResource } from "./resource-unchanged.js";
import { keepRestartMarks } from "./restart-on.js";

const UNWATCHED_POLL_MS = 5000;

/** One call of `ctx.apply`. */
interface Request {
  readonly child: Child;
  readonly desired: DesiredChild;
  readonly options: ChildOptions;
}

export async function applyChild(
  parent: Parent,
  child: Child,
  given: DesiredChild,
  options: ChildOptions,
): Promise<StoredObject> {
  const { kind, ref } = child;
  const { cluster, object: resource } = parent;
  const cache = cluster.cache(kind);
  const known = cache.peek(ref);
  parent.dependOn(kind, ref, known);
  const cached = known && (await (cache.spec.metadataOnly ? readChild(parent, child) : cache.load(ref)));
  given.once.assertKeysExist(given.body, cached);
  let current = cached;
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    const desired = keepRestartMarks(given, current);
    const request = { child, desired, options };
    const removed = await removedJob(parent, child, desired.body, current);
    if (removed) return removed;
    if (current && ownershipOf(current, parent.owner) !== "child") {
      // It may be a child of another replica's resource, of whose end no watch here would tell.
      if (cache.isPartial && !cache.peek(ref)) parent.runAgainAfter(UNWATCHED_POLL_MS);
      await assertAdoptable(parent, request, current);
    }
    if (current && awaitsOwners(current)) current = await withOwnersRestored(parent, child, current);
    const needsMending =
      current && (hasFieldsToTake(parent, kind, current) || hasWrongBucketLabel(parent, current.metadata));
    const comparison = needsMending ? "drifted" : parent.applied.compare(child, desired, current);
    if (current && comparison === "unchanged") return asCached(kind, current);
    if (current && comparison === "unknown" && isAlreadyApplied(cluster, kind, desired, current)) {
      parent.applied.remember(child, desired, current);
      return asCached(kind, current);
    }

    // If someone else has changed the child, a newer leader may have done so for a newer spec. So the resource is read
    // from the server first. For a child that we do not remember, the cached resource will do.
    const cachedResource = cluster.resources.peek(resource.metadata);
    if (comparison === "drifted" || isNewer(current, cached)) {
      assertResourceUnchanged(parent, await readResource(parent), APPLYING);
    } else if (current && comparison === "unknown") assertResourceUnchanged(parent, cachedResource, APPLYING);
    else assertResourceStays(parent, cachedResource);
    const applied = await (current ? update(parent, request, current) : create(parent, request));
    if (applied) return applied;
    current = await readChild(parent, child);
  }
  throw new Superseded(`${describe(kind, ref)} kept changing while it was being applied`);
}

function asCached(kind: Kind, child: StoredObject): StoredObject {
  return Object.isFrozen(child) ? child : cachedForm(kind, child);
}

/** Whether the child has changed in more than its status. A Deployment's own status writes fail many a guard. */
function isNewer(current: StoredObject | undefined, cached: StoredObject | undefined): boolean {
  const [now, before] = [current?.metadata, cached?.metadata];
  if (now?.resourceVersion === before?.resourceVersion) return false;
  const isSameSpec = now?.generation !== undefined && now.generation === before?.generation && now.uid === before.uid;
  return !isSameSpec || !jsonEqual([now.labels, now.annotations], [before.labels, before.annotations]);
}

function guarded(body: ChildBody, current: StoredObject | undefined): ChildBody {
  const guards = current
    ? { uid: current.metadata.uid, resourceVersion: current.metadata.resourceVersion }
    : ONLY_IF_ABSENT;
  return { ...body, metadata: { ...body.metadata, ...guards } };
}

/** Undefined if the apply is worth another attempt. */
async function create(parent: Parent, request: Request): Promise<StoredObject | undefined> {
  const { child, options } = request;
  const desired = forNewChild(parent, request.desired);
  const replacement = await findReplacement(parent, child, desired, options);
  const body = replacement
    ? await successorBody(parent, child, keepRestartMarks(desired, replacement.successor), replacement)
    : desired.body;
  try {
    return await send(parent, request, body, undefined);
  } catch (error) {
    if (guardFailed(error)) return undefined;
    throw explainRefusal(child.kind, child.ref, error);
  }
}

function forNewChild(parent: Parent, desired: DesiredChild): DesiredChild {
  return { ...desired, body: withTtlHeld(parent, desired.body, undefined) };
}

/** Undefined if the apply is worth another attempt. */
async function update(parent: Parent, request: Request, judged: StoredObject): Promise<StoredObject | undefined> {
  const { child, desired } = request;
  const { fieldManager } = parent.cluster.client.parts;
  const needsOwners =
    desired.once.paths.length > 0 || hasSameImmutablePart(desired.body, judged) || takesOverManagers(parent);
  const known = needsOwners ? await withManagedFields(parent, child, judged) : judged;
  const current = known && (await takeFieldsFromOldManagers(parent, child, known));
  if (!current) return undefined;
  const body = withTtlHeld(parent, desired.once.ownedIn(desired.body, current, fieldManager), current);
  try {
    return await sendOver(parent, request, body, current).catch((error: unknown) => {
      if (immutableFields(error).length === 0 || !hasSameImmutablePart(body, current)) throw error;
      return sendOver(parent, request, withStoredImmutablePart(child.kind, body, current, fieldManager), current);
    });
  } catch (error) {
    if (!guardFailed(error)) await repairOrThrow(error, parent, request, body, current);
    return undefined;
  }
}

async function sendOver(parent: Parent, request: Request, body: ChildBody, old: StoredObject): Promise<StoredObject> {
  if (ownershipOf(old, parent.owner) === "child") return send(parent, request, body, old);
  const adopted = await takeFieldsFromEarlierWriters(
    parent.cluster.client,
    request.child.kind,
    guarded(body, old),
    old,
  );
  return send(parent, request, body, adopted);
}

/** Caches keep them only for children, and not for a Secret. Undefined if the child has changed since it was judged. */
async function withManagedFields(
  parent: Parent,
  child: Child,
  judged: StoredObject,
): Promise<StoredObject | undefined> {
  const managedFields = judged.metadata.managedFields ?? parent.cluster.cache(child.kind).managedFieldsOf(judged);
  if (managedFields) return { ...judged, metadata: { ...judged.metadata, managedFields } };
  const live = await readChild(parent, child);
  return live?.metadata.resourceVersion === judged.metadata.resourceVersion ? live : undefined;
}

async function send(
  parent: Parent,
  { child, desired }: Request,
  body: ChildBody,
  before: StoredObject | undefined,
): Promise<StoredObject> {
  const { kind } = child;
  const { client } = parent.cluster;
  const sent = guarded(withBucketLabel(parent, body), before);
  const stored = await client.apply(kind, sent, { force: true }).catch((error: unknown) => {
    const nulls = refusedNulls(error, sent);
    if (nulls.length === 0) throw error;
    return client.apply(kind, without(sent, nulls) as ChildBody, { force: true });
  });
  const applied = await withOwnersRestored(parent, child, stored);
  const answer = cachedForm(kind, await takeFieldsFromUpdaters(client, kind, applied));

  const wasDeleted = before === undefined && parent.applied.has(child);
  const { metadataOnly } = parent.cluster.cache(kind).spec;
  const inCache = (object: StoredObject): StoredObject =>
    metadataOnly ? cachedForm(kind, object, true) : asCached(kind, object);
  parent.applied.remember(child, desired, answer);
  parent.wroteChild(child, { before: before && inCache(before), after: inCache(answer), wasDeleted });
  return answer;
}

/** Returns if the apply is worth another attempt. Otherwise it throws what the user needs to know. */
async function repairOrThrow(
  refusal: unknown,
  parent: Parent,
  { child, desired, options }: Request,
  body: ChildBody,
  current: StoredObject,
): Promise<void> {
  const { kind, ref } = child;
  if (immutableFields(refusal).length > 0) {
    const mayRecreate =
      options.recreate &&
      !hasSameImmutablePart(body, current) &&
      keepsSelector(desired.once.keptIn(body, current), current);
    if (!mayRecreate) throw refuseImmutable(kind, desired.once.keptIn(body, current), current, refusal);
    const old = await withManagedFields(parent, child, current);
    return old && deleteForRecreate(parent, child, forNewChild(parent, desired), old);
  }
  if (isInvalid(refusal)) {
    assertResourceUnchanged(parent, await readResource(parent), APPLYING);
    if (await removeConflict(parent, kind, body, current, refusal)) return;
  }
  throw explainRefusal(kind, ref, refusal);
}

async function assertAdoptable(parent: Parent, request: Request, current: StoredObject): Promise<void> {
  const { child, desired, options } = request;
  const { kind, ref } = child;
  const { object: resource, owner } = parent;
  const name = describe(kind, ref);
  const other = controllerOf(current);
  if (other && sameKind(other, resource) && other.name === resource.metadata.name) {
    throw new Waiting("ChildConflict", `${name} still belongs to an earlier ${resource.kind} of this name`);
  }
  if (other) {
    throw new TerminalError(
      `${name} exists and belongs to ${other.kind} ${other.name}, so it was left alone. Use another name.`,
    );
  }
  const marked = markedOwnerOf(current);
  if (marked !== undefined) {
    const fix = `Use another name. If that resource has gone, remove the annotation ${OWNER}, and adopt the object.`;
    throw new TerminalError(`${name} exists and belongs to "${marked}", so it was left alone. ${fix}`);
  }
  // An orphaning delete looks the same, and adopting the child back would have it collected.
  assertResourceStays(parent, await readResource(parent));
  const hasLostReference = ownershipOf(current, owner) === "orphan" && !desired.body.metadata.annotations?.[OWNER];
  if (options.adopt || hasLostReference) return;
  const fix = "Delete it, use another name, or apply with { adopt: true }.";
  throw new TerminalError(
    `${name} exists and is not controlled by this ${resource.kind}, so it was left alone. ${fix}`,
  );
}
