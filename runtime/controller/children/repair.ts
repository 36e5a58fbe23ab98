// Promise: a repair removes only what truly clashes with the body, and in doubt it removes nothing and says why.
// An apply is merged with what it does not own, and the result can be invalid for ever: a defaulted `rollingUpdate`
// beside `Recreate`, or a hand-set `value` beside our `valueFrom`. Dry runs find such parts, and we become their only
// owner. The apply then removes them, so the child changes once, to what the server's own merge makes of the body.
// Race: after a crash between the two writes, the next apply removes the parts.
import { ApiError } from "../../core/errors.js";
import { formatPath, type JsonObject } from "../../core/json.js";
import { isConflict, isInvalid, isNotFound } from "../../core/predicates.js";
import { cachedForm } from "../../informer/cached-form.js";
import { type Kind, objectId } from "../../resource/kind.js";
import { describe, type StoredObject } from "../../resource/metadata.js";
import { differsOnlyInStatus } from "./same-but-for-status.js";
import type { ChildBody } from "./desired-child.js";
import { entriesOf, type ManagerEntry } from "./field-sets.js";
import { MAX_ATTEMPTS, type Parent } from "./run-for-children.js";
import { explainRefusal, guardFailed } from "./apply-errors.js";
import { among, validationErrorsIn, UnprovenRepair, DryRuns, placeOf } from "./repair/dry-runs.js";
import { mergeBody } from "./repair/predict-apply.js";
import type { Path } from "./repair/object-paths.js";
import { findConflictingFields } from "./repair/find-conflicts.js";
import { entriesAfterTakingOver } from "./repair/claim-fields.js";
import { assertNoLimit, assertTrueConflict } from "./repair/true-conflict.js";
import { assertResourceUnchanged, readResource } from "./resource-unchanged.js";

/** The parts of `metadata` that a repair may touch. */
const REMOVABLE_METADATA = ["labels", "annotations"];

interface Conflict {
  /** What the body would make of the child. The paths lead into this. */
  readonly merged: JsonObject;
  readonly parts: readonly Path[];
}

/**
 * Returns whether the apply is worth another attempt: a clash has been removed, or the object has changed. If it leaves
 * another writer's part in the way, it throws the refusal with the reason for that.
 */
export async function removeConflict(
  parent: Parent,
  kind: Kind,
  body: ChildBody,
  judged: StoredObject,
  refusal: unknown,
): Promise<boolean> {
  // A policy's denial names no field, and is no clash.
  if (!validationErrorsIn(refusal).some(({ field }) => field)) return false;
  try {
    const live = await readIfUnchanged(parent, kind, judged);
    if (!live) return true;
    const conflict = await findConflict(parent, kind, body, live, refusal);
    if (!conflict) return false;
    assertResourceUnchanged(parent, await readResource(parent), removing(kind, live, conflict));
    await remove(parent, kind, body, live, conflict);
    return true;
  } catch (error) {
    if (isConflict(error) || isNotFound(error)) return true;
    const explained = explainRefusal(kind, judged.metadata, refusal);
    if (!(error instanceof UnprovenRepair && explained instanceof ApiError)) throw error;
    const { code, reason, causes } = explained;
    const message = `${explained.message.replace(/\.$/, "")}. Nothing was removed: ${error.message}.`;
    throw new ApiError({ code, reason, causes, message });
  }
}

/** The live object, unless it differs from `known` in more than its status. */
async function readIfUnchanged(
  { cluster }: Parent,
  kind: Kind,
  known: StoredObject,
): Promise<StoredObject | undefined> {
  const live = await cluster.client.get(kind, known.metadata);
  return live && differsOnlyInStatus(live, known) ? live : undefined;
}

async function findConflict(
  { cluster: { client } }: Parent,
  kind: Kind,
  body: ChildBody,
  live: StoredObject,
  refusal: unknown,
): Promise<Conflict | undefined> {
  const validationErrors = validationErrorsIn(refusal);
  const dryRuns = new DryRuns(client, kind, live);
  if ((await dryRuns.create(body)).some(among(validationErrors))) return undefined;
  assertNoLimit(validationErrors);
  const { object: merged, foreign } = mergeBody(live, body, client.parts.fieldManager);
  // If it gets other validation errors than the apply did, it is not the object that the server merged.
  if (!validationErrors.every(among(await dryRuns.update(merged), placeOf))) return undefined;
  const obstacles = await findConflictingFields({ object: merged, foreign: foreign.filter(isRemovable) }, dryRuns);
  const evidence = { kind, live: { ...live }, merged, obstacles, dryRuns };
  for (const part of obstacles) await assertTrueConflict(part, evidence);
  return obstacles.length > 0 ? { merged, parts: obstacles } : undefined;
}

/** A later run cannot undo a removal, so it is a step of its own. */
function removing(kind: Kind, child: StoredObject, { parts }: Conflict): string {
  return `remove ${parts.map(formatPath).join(", ")} from ${describe(kind, child.metadata)}`;
}

function isRemovable([top, inner]: Path): boolean {
  if (top === "metadata") return REMOVABLE_METADATA.includes(String(inner));
  return top !== "status" && top !== "apiVersion" && top !== "kind";
}

/** Does nothing if the child has changed since `judged`. */
async function remove(
  parent: Parent,
  kind: Kind,
  body: ChildBody,
  judged: StoredObject,
  conflict: Conflict,
): Promise<void> {
  const { client } = parent.cluster;
  const taken = await rewriteOwners(parent, kind, judged, (live) =>
    entriesAfterTakingOver(client.parts.fieldManager, live, conflict.merged, conflict.parts),
  );
  if (!taken) return;
  const names = conflict.parts.map(formatPath).join(", ");
  const report = (): void =>
    parent.warn(
      "ClashRemoved",
      `Removed ${names} from ${describe(kind, judged.metadata)}, as it clashed with what is applied`,
    );
  const { uid, resourceVersion } = taken.after.metadata;
  try {
    await client.apply(kind, { ...body, metadata: { ...body.metadata, uid, resourceVersion } }, { force: true });
    report();
  } catch (error) {
    if (isDenial(error)) {
      await rewriteOwners(parent, kind, taken.after, () => entriesOf(taken.before.metadata));
      throw new UnprovenRepair(`the server refuses it even without ${names}`);
    }
    // The parts are ours now, so the next apply removes them.
    report();
    if (!guardFailed(error)) throw explainRefusal(kind, judged.metadata, error);
  }
}

function isDenial(error: unknown): boolean {
  return !guardFailed(error) && (isInvalid(error) || (error instanceof ApiError && [400, 403].includes(error.code)));
}

/** Undefined if the child has changed in more than its status. The write starts no run, or a refusal would loop. */
async function rewriteOwners(
  parent: Parent,
  kind: Kind,
  known: StoredObject,
  entriesFor: (live: StoredObject) => readonly ManagerEntry[],
): Promise<{ readonly before: StoredObject; readonly after: StoredObject } | undefined> {
  const { cluster } = parent;
  const ref = { name: known.metadata.name, namespace: known.metadata.namespace };
  const asCached = (object: StoredObject): StoredObject =>
    cachedForm(kind, object, cluster.cache(kind).spec.metadataOnly);
  for (let attempt = 1; ; attempt++) {
    const before = await readIfUnchanged(parent, kind, known);
    if (!before) return undefined;
    const entries = entriesFor(before);
    // The server ignores an empty list, and takes one empty entry to mean none.
    const managedFields = entries.length > 0 ? entries : [{}];
    const body = { metadata: { resourceVersion: before.metadata.resourceVersion, managedFields } };
    try {
      const after = await cluster.client.patch(kind, ref, { type: "merge", body });
      const write = { before: asCached(before), after: asCached(after), wasDeleted: false };
      parent.wroteChild({ kind, ref, id: objectId(kind, ref) }, write);
      return { before, after };
    } catch (error) {
      if (!isConflict(error) || attempt >= MAX_ATTEMPTS) throw error;
    }
  }
}
