// Promise: an apply changes only an object that this resource controls, or may adopt.
// Race: the cache may be behind, and a plain apply takes over whatever has the name. So each apply is guarded by the
// uid and version that were judged, or is create-only. If the guard fails, the live object is judged afresh.
import { TerminalError } from "../../core/errors.js";
import { isConflict } from "../../core/predicates.js";
import { cachedForm } from "../../informer/cached-form.js";
import { sameKind } from "../../resource/kind.js";
import { controllerOf, describe, type StoredObject } from "../../resource/metadata.js";
import { dryRunCreate, waitUntilGone } from "../../workloads/strategies/replace-steps.js";
import type { ChildOptions } from "../define/context-types.js";
import { Superseded, Waiting } from "../define/interruptions.js";
import type { ChildBody } from "./body.js";
import { assertResourceStays, type Child, MAX_ATTEMPTS, type Parent } from "./parent.js";
import { explainRefusal, guardFailed, immutableFields } from "./refusals.js";

/** The server ignores a version when the object is absent, and no real object has this one. So it means create-only. */
const ONLY_IF_ABSENT = { resourceVersion: "1" };

export async function applyChild(
  parent: Parent,
  child: Child,
  body: ChildBody,
  options: ChildOptions,
): Promise<StoredObject> {
  const { kind, ref } = child;
  const { cluster, object: resource } = parent;
  let current = cluster.cache(kind).peek(ref);
  parent.dependOn(kind, ref, current);
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    if (current && controllerOf(current)?.uid !== resource.metadata.uid) {
      await assertAdoptable(parent, child, current, options);
    }
    const unchanged = current && parent.applied.unchanged(child.id, body, current);
    if (unchanged) return unchanged;

    assertResourceStays(parent, cluster.resources.peek(resource.metadata));
    try {
      return await sendGuarded(parent, child, body, current);
    } catch (error) {
      if (current && options.recreate && !guardFailed(error) && immutableFields(error).length > 0) {
        await makeWay(parent, child, current, body);
      } else if (!guardFailed(error)) {
        throw explainRefusal(kind, ref, error);
      }
    }
    current = await readLive(parent, child);
  }
  throw new Superseded(`${describe(kind, ref)} kept changing while it was being applied`);
}

async function sendGuarded(
  parent: Parent,
  child: Child,
  body: ChildBody,
  before: StoredObject | undefined,
): Promise<StoredObject> {
  const { kind, id } = child;
  const { spec } = parent.cluster.cache(kind);
  const guards = before
    ? { uid: before.metadata.uid, resourceVersion: before.metadata.resourceVersion }
    : ONLY_IF_ABSENT;
  const guarded = { ...body, metadata: { ...body.metadata, ...guards } };
  const answer = cachedForm(kind, await parent.cluster.client.apply(kind, guarded, { force: true }));

  const wasDeleted = before === undefined && parent.applied.has(id);
  parent.applied.remember(id, body, answer, spec);
  parent.wroteChild(child, { before, after: spec.metadataOnly ? cachedForm(kind, answer, true) : answer, wasDeleted });
  return answer;
}

async function readLive({ cluster }: Parent, { kind, ref }: Child): Promise<StoredObject | undefined> {
  const cache = cluster.cache(kind);
  const live = await cluster.client.get(kind, ref);
  if (!live) return undefined;
  cache.noteLive(live);
  return cachedForm(kind, live, cache.spec.metadataOnly);
}

/** Deletes a Job that cannot take `body`. After a crash at any point, the resource's next run creates the new one. */
async function makeWay({ cluster }: Parent, { kind, ref }: Child, old: StoredObject, body: ChildBody): Promise<void> {
  const { client } = cluster;
  const { uid, resourceVersion } = old.metadata;
  await dryRunCreate(client, kind, body).catch((error) => Promise.reject(explainRefusal(kind, ref, error)));
  try {
    await client.delete(kind, ref, { preconditions: { uid, resourceVersion } });
  } catch (error) {
    if (isConflict(error)) return;
    throw error;
  }
  if (!(await waitUntilGone(client, kind, ref, uid, { limitMs: 2000 }))) {
    throw new Waiting("Recreating", `the old ${describe(kind, ref)} is still being deleted`);
  }
}

async function assertAdoptable(
  parent: Parent,
  { kind, ref }: Child,
  current: StoredObject,
  { adopt }: ChildOptions,
): Promise<void> {
  const { object: resource, cluster, definition } = parent;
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
  assertResourceStays(parent, await cluster.client.get(definition.kind, resource.metadata));
  if (adopt) return;
  const fix = "Delete it, use another name, or apply with { adopt: true }.";
  throw new TerminalError(
    `${name} exists and is not controlled by this ${resource.kind}, so it was left alone. ${fix}`,
  );
}
