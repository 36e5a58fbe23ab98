// Promise: an apply changes only an object that this resource controls or may adopt, and never undoes the work of a
// run that knew a newer resource.
// Race: the cache may be behind, and a plain apply takes over whatever has the name. So each apply is guarded by the
// uid and version that were judged, or is create-only. If the guard fails, the live object is judged afresh.
import { TerminalError } from "../../core/errors.js";
import { jsonEqual } from "../../core/json.js";
import { isInvalid } from "../../core/predicates.js";
import { cachedForm } from "../../informer/cached-form.js";
import { sameKind } from "../../resource/kind.js";
import { controllerOf, describe, type StoredObject } from "../../resource/metadata.js";
import type { ChildOptions } from "../define/context-types.js";
import { Superseded, Waiting } from "../define/interruptions.js";
import { isAlreadyApplied } from "./already-applied.js";
import type { ChildBody, Wish } from "./body.js";
import { familyOf, kinshipOf } from "./kinship.js";
import { takeFieldsFromEarlierWriters, takeFieldsFromUpdaters } from "./ownership.js";
import { type Child, MAX_ATTEMPTS, type Parent } from "./parent.js";
import { APPLYING, assertResourceStays, assertResourceUnchanged, readResource } from "./resource-checks.js";
import { assertSucceeds, canSucceed, makeWay } from "./recreate.js";
import { explainRefusal, guardFailed, immutableFields, refuseImmutable } from "./refusals.js";
import { removeClash } from "./repair.js";

/** The server ignores a version when the object is absent, and no real object has this one. So it means create-only. */
const ONLY_IF_ABSENT = { resourceVersion: "1" };

export async function applyChild(
  parent: Parent,
  child: Child,
  wish: Wish,
  options: ChildOptions,
): Promise<StoredObject> {
  const { kind, ref } = child;
  const { cluster, object: resource } = parent;
  const cache = cluster.cache(kind);
  const known = cache.peek(ref);
  parent.dependOn(kind, ref, known);
  const cached = known && (await (cache.spec.metadataOnly ? readLive(parent, child) : cache.load(ref)));
  wish.once.assertKeysExist(wish.body, cached);
  let current = cached;
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    const isAdoption = current !== undefined && controllerOf(current)?.uid !== resource.metadata.uid;
    if (current && isAdoption) await assertAdoptable(parent, child, current, options);
    const comparison = parent.applied.compare(child, wish, current);
    if (current && comparison === "unchanged") return current;
    if (current && comparison === "unknown" && isAlreadyApplied(cluster, kind, wish, current)) {
      parent.applied.remember(child, wish, current);
      return current;
    }

    // The more likely it is that someone else has written the child, the fresher a look at the resource it takes.
    const cachedResource = cluster.resources.peek(resource.metadata);
    if (comparison === "drifted" || isNewer(current, cached)) {
      assertResourceUnchanged(parent, await readResource(parent), APPLYING);
    } else if (current && comparison === "unknown") assertResourceUnchanged(parent, cachedResource, APPLYING);
    else assertResourceStays(parent, cachedResource);
    const earlier = current ?? parent.applied.predecessorOf(child.id);
    const body = earlier ? wish.once.keptIn(wish.body, earlier) : wish.body;
    if (earlier && !current) assertSucceeds(child, body, earlier);
    try {
      if (current && isAdoption) {
        current = await takeFieldsFromEarlierWriters(cluster.client, kind, guarded(body, current), current);
      }
      return await send(parent, child, wish, guarded(body, current), current);
    } catch (error) {
      if (!guardFailed(error)) await mendOrThrow(error, parent, child, body, current, options);
    }
    current = await readLive(parent, child);
  }
  throw new Superseded(`${describe(kind, ref)} kept changing while it was being applied`);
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

async function send(
  parent: Parent,
  child: Child,
  wish: Wish,
  guardedBody: ChildBody,
  before: StoredObject | undefined,
): Promise<StoredObject> {
  const { kind, id } = child;
  const { client } = parent.cluster;
  const applied = await client.apply(kind, guardedBody, { force: true });
  const answer = cachedForm(kind, await takeFieldsFromUpdaters(client, kind, applied));

  const wasDeleted = before === undefined && parent.applied.has(id);
  const { metadataOnly } = parent.cluster.cache(kind).spec;
  const asCached = (object: StoredObject): StoredObject => (metadataOnly ? cachedForm(kind, object, true) : object);
  parent.applied.remember(child, wish, answer);
  parent.wroteChild(child, { before: before && asCached(before), after: asCached(answer), wasDeleted });
  return answer;
}

/** Returns if the apply is worth another attempt. Otherwise it throws what the user needs to know. */
async function mendOrThrow(
  refusal: unknown,
  parent: Parent,
  child: Child,
  body: ChildBody,
  current: StoredObject | undefined,
  options: ChildOptions,
): Promise<void> {
  const { kind, ref } = child;
  if (current && immutableFields(refusal).length > 0) {
    if (options.recreate && canSucceed(body, current)) return makeWay(parent, child, current, body);
    throw refuseImmutable(kind, body, current, refusal);
  }
  if (current && isInvalid(refusal)) {
    assertResourceUnchanged(parent, await readResource(parent), APPLYING);
    if (await removeClash(parent, kind, body, current, refusal)) return;
  }
  throw explainRefusal(kind, ref, refusal);
}

async function readLive({ cluster }: Parent, { kind, ref }: Child): Promise<StoredObject | undefined> {
  const live = await cluster.client.get(kind, ref);
  if (!live) return undefined;
  cluster.cache(kind).noteLive(live);
  return cachedForm(kind, live);
}

async function assertAdoptable(
  parent: Parent,
  { kind, ref }: Child,
  current: StoredObject,
  { adopt }: ChildOptions,
): Promise<void> {
  const { object: resource, definition } = parent;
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
  // An orphaning delete looks the same, and adopting the child back would have it collected.
  assertResourceStays(parent, await readResource(parent));
  if (adopt || kinshipOf(current, familyOf(definition.name, resource)) === "orphan") return;
  const fix = "Delete it, use another name, or apply with { adopt: true }.";
  throw new TerminalError(
    `${name} exists and is not controlled by this ${resource.kind}, so it was left alone. ${fix}`,
  );
}
