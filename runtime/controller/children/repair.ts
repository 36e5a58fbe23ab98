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
import { isAlike } from "./alike.js";
import type { ChildBody } from "./body.js";
import { entriesOf, type ManagerEntry } from "./field-sets.js";
import { MAX_ATTEMPTS, type Parent } from "./parent.js";
import { explainRefusal, guardFailed } from "./refusals.js";
import { among, complaintsIn, Doubt, DryRuns, placeOf } from "./repair/dry-runs.js";
import { mergeBody } from "./repair/merge.js";
import type { Path } from "./repair/parts.js";
import { findObstacles } from "./repair/search.js";
import { entriesAfterTakingOver } from "./repair/take-over.js";
import { assertNoLimit, assertTrueClash } from "./repair/true-clash.js";
import { assertResourceUnchanged, readResource } from "./resource-checks.js";

/** The parts of `metadata` that a repair may touch. */
const REMOVABLE_METADATA = ["labels", "annotations"];

interface Clash {
  /** What the body would make of the child. The paths lead into this. */
  readonly merged: JsonObject;
  readonly parts: readonly Path[];
}

/**
 * Returns whether the apply is worth another attempt: a clash has been removed, or the object has changed. If it leaves
 * another writer's part in the way, it throws the refusal with the reason for that.
 */
export async function removeClash(
  parent: Parent,
  kind: Kind,
  body: ChildBody,
  judged: StoredObject,
  refusal: unknown,
): Promise<boolean> {
  // A policy's denial names no field, and is no clash.
  if (!complaintsIn(refusal).some(({ field }) => field)) return false;
  try {
    const live = await readIfAlike(parent, kind, judged);
    if (!live) return true;
    const clash = await findClash(parent, kind, body, live, refusal);
    if (!clash) return false;
    assertResourceUnchanged(parent, await readResource(parent), removing(kind, live, clash));
    await remove(parent, kind, body, live, clash);
    return true;
  } catch (error) {
    if (isConflict(error) || isNotFound(error)) return true;
    const explained = explainRefusal(kind, judged.metadata, refusal);
    if (!(error instanceof Doubt && explained instanceof ApiError)) throw error;
    const { code, reason, causes } = explained;
    const message = `${explained.message.replace(/\.$/, "")}. Nothing was removed: ${error.message}.`;
    throw new ApiError({ code, reason, causes, message });
  }
}

/** The live object, unless it differs from `known` in more than its status. */
async function readIfAlike({ cluster }: Parent, kind: Kind, known: StoredObject): Promise<StoredObject | undefined> {
  const live = await cluster.client.get(kind, known.metadata);
  return live && isAlike(live, known) ? live : undefined;
}

async function findClash(
  { cluster: { client } }: Parent,
  kind: Kind,
  body: ChildBody,
  live: StoredObject,
  refusal: unknown,
): Promise<Clash | undefined> {
  const complaints = complaintsIn(refusal);
  const dryRuns = new DryRuns(client, kind, live);
  if ((await dryRuns.create(body)).some(among(complaints))) return undefined;
  assertNoLimit(complaints);
  const { object: merged, foreign } = mergeBody(live, body, client.parts.fieldManager);
  // What earns other complaints than the apply did is not what the server made of it.
  if (!complaints.every(among(await dryRuns.update(merged), placeOf))) return undefined;
  const obstacles = await findObstacles({ object: merged, foreign: foreign.filter(isRemovable) }, dryRuns);
  const evidence = { kind, live: { ...live }, merged, obstacles, dryRuns };
  for (const part of obstacles) await assertTrueClash(part, evidence);
  return obstacles.length > 0 ? { merged, parts: obstacles } : undefined;
}

/** A later run cannot undo a removal, so it is a step of its own. */
function removing(kind: Kind, child: StoredObject, { parts }: Clash): string {
  return `remove ${parts.map(formatPath).join(", ")} from ${describe(kind, child.metadata)}`;
}

function isRemovable([top, inner]: Path): boolean {
  if (top === "metadata") return REMOVABLE_METADATA.includes(String(inner));
  return top !== "status" && top !== "apiVersion" && top !== "kind";
}

/** Does nothing if the child has changed since `judged`. */
async function remove(parent: Parent, kind: Kind, body: ChildBody, judged: StoredObject, clash: Clash): Promise<void> {
  const { client } = parent.cluster;
  const taken = await rewriteOwners(parent, kind, judged, (live) =>
    entriesAfterTakingOver(client.parts.fieldManager, live, clash.merged, clash.parts),
  );
  if (!taken) return;
  const names = clash.parts.map(formatPath).join(", ");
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
      throw new Doubt(`the server refuses it even without ${names}`);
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
    const before = await readIfAlike(parent, kind, known);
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
