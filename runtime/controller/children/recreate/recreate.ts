// Replaces a Job or a StatefulSet that cannot take a body.
// Promise: only a child whose successor the server would accept is deleted, and a restart at any point loses nothing.
//
//   A stop after         | leaves              | and the next run
//   ---------------------+---------------------+------------------------------------------------------------
//   1. record            | old and record      | starts again, or drops the record if it no longer wants that.
//   2. own dependents    | the same            | the same.
//   3. delete old        | record              | makes the successor, once finalizers have let the old child go.
//   4. make successor    | record and new      | gives the others' fields back to them.
//   5. disown dependents | record and new      | drops the record.
import { own } from "../../../core/json.js";
import { isConflict } from "../../../core/predicates.js";
import { type Kind, objectId, sameKind } from "../../../resource/kind.js";
import { Job, StatefulSet } from "../../../resource/kinds.generated.js";
import { describe, type StoredObject } from "../../../resource/metadata.js";
import { waitUntilGone } from "../../../workloads/strategies/replace-steps.js";
import type { ChildOptions } from "../../define/context-types.js";
import { Superseded, Waiting } from "../../define/early-exits.js";
import type { Replacement } from "../../records/child-entries.js";
import { withEntry } from "../../records/format.js";
import { ownershipOf } from "../child-owner.js";
import { APPLIED_HASH, type ChildBody, type DesiredChild } from "../desired-child.js";
import { OnceFields } from "../once-fields.js";
import { type Child, MAX_ATTEMPTS, type Parent, readChild } from "../run-for-children.js";
import { explainRefusal, guardFailed, ONLY_IF_ABSENT } from "../apply-errors.js";
import { assertResourceStays, assertResourceUnchanged, deleting, readResource } from "../resource-unchanged.js";
import { assertCanReplace } from "./refuse-stuck-rollout.js";
import { disownDependents, ownDependents } from "./dependents.js";
import type { StoredSet } from "./stateful-set.js";
import { awaitsOwners, bodyOf, estimatedSuccessor, restoreOwners, successorForPods, successorOf } from "./successor.js";

export const RECREATING = "Recreating";

const REPLACEMENT_DROPPED = "kubewright.dev/replacement-dropped";
/** After that the run ends, and the child's delete starts the next. */
const WAIT_MS = 2000;
const ADOPTION_POLL_MS = 5000;

const asSet = (object: object): StoredSet => object as StoredSet;

/** Steps 1 to 3. It returns if the apply is worth another attempt. `old` has its `managedFields`. */
export async function deleteForRecreate(
  parent: Parent,
  child: Child,
  desired: DesiredChild,
  old: StoredObject,
): Promise<void> {
  const { kind, ref } = child;
  const { client } = parent.cluster;
  assertResourceUnchanged(parent, await readResource(parent), deleting(kind, old));
  try {
    await deleteOld(parent, child, await recordReplacement(parent, child, desired, old), old);
  } catch (error) {
    if (guardFailed(error)) return;
    throw error;
  }
  if (!(await waitUntilGone(client, kind, ref, old.metadata.uid, { limitMs: WAIT_MS }))) {
    throw new Waiting(RECREATING, `the old ${describe(kind, ref)} is still being deleted`);
  }
}

async function recordReplacement(
  parent: Parent,
  child: Child,
  desired: DesiredChild,
  old: StoredObject,
): Promise<Replacement> {
  const { client } = parent.cluster;
  const successor = await successorOf(client, child.kind, desired, old);
  await assertCanReplace(client, child.kind, successor, old);
  const { uid, resourceVersion } = old.metadata;
  const replacement = { body: desired.body, once: desired.once.paths, old: { uid, resourceVersion }, successor };
  await parent.record.read();
  await store(parent, child, replacement);
  return replacement;
}

function store({ record }: Parent, { id }: Child, replacement: Replacement | undefined): Promise<void> {
  return record.change((entries) => ({ ...entries, replacements: withEntry(entries.replacements, id, replacement) }));
}

async function deleteOld(
  parent: Parent,
  { kind, ref }: Child,
  { successor }: Replacement,
  old: StoredObject,
): Promise<void> {
  const { uid, resourceVersion, deletionTimestamp } = old.metadata;
  const isSet = sameKind(kind, StatefulSet);
  if (isSet) await ownDependents(parent, asSet(successor), uid);
  if (deletionTimestamp) return;
  const propagationPolicy = isSet ? "Orphan" : "Background";
  await parent.cluster.client.delete(kind, ref, { preconditions: { uid, resourceVersion }, propagationPolicy });
  if (isSet) await ownDependents(parent, asSet(successor), uid);
}

/** The replacement that an absent child is part of. Only a child that may be recreated is worth a request. */
export async function findReplacement(
  parent: Parent,
  child: Child,
  desired: DesiredChild,
  { recreate }: ChildOptions,
): Promise<Replacement | undefined> {
  const { record, cluster } = parent;
  if (!recreate && !own(record.known().replacements, child.id)) return undefined;
  const recorded = own((await record.read()).replacements, child.id);
  const successor = !recorded && recreate === "orphan" && (await successorForPods(cluster.client, child.kind, desired));
  if (!successor) return recorded;
  const replacement = { body: desired.body, once: desired.once.paths, old: undefined, successor };
  await store(parent, child, replacement);
  return replacement;
}

/** The body for step 4. The run may want another than the one that was recorded. */
export async function successorBody(
  parent: Parent,
  child: Child,
  desired: DesiredChild,
  recorded: Replacement,
): Promise<ChildBody> {
  const { client } = parent.cluster;
  const hashOf = (body: ChildBody): string | undefined => body.metadata.annotations?.[APPLIED_HASH];
  let { successor } = recorded;
  if (hashOf(desired.body) !== hashOf(recorded.body)) {
    successor = estimatedSuccessor(child.kind, desired, recorded.successor, client.parts.fieldManager);
    await assertCanReplace(client, child.kind, successor, recorded.successor);
  }
  if (sameKind(child.kind, StatefulSet)) await ownDependents(parent, asSet(successor), recorded.old?.uid);
  return bodyOf(successor);
}

/** The rest of step 4. The child's own controller writes its status at once, which fails many a guard. */
export async function withOwnersRestored(parent: Parent, child: Child, made: StoredObject): Promise<StoredObject> {
  // A cached child has no `managedFields`.
  const needsRead = awaitsOwners(made) && !made.metadata.managedFields;
  let current = needsRead ? await readChild(parent, child) : made;
  for (let attempt = 1; attempt <= MAX_ATTEMPTS && current?.metadata.uid === made.metadata.uid; attempt++) {
    if (!awaitsOwners(current)) return current;
    try {
      return await restoreOwners(parent.cluster.client, child.kind, current);
    } catch (error) {
      if (!isConflict(error)) throw error;
    }
    current = await readChild(parent, child);
  }
  throw new Superseded(`${describe(child.kind, child.ref)} kept changing while it was being made again`);
}

/**
 * Takes each recorded replacement as far as it can go, whether or not the run got to its apply. One that has deleted
 * nothing yet is dropped, unless it `mayBeRetried` by an apply that failed.
 */
export async function continueReplacements(parent: Parent, mayBeRetried: boolean): Promise<void> {
  if (!parent.record.known().replacements) return;
  for (const replacement of Object.values((await parent.record.read()).replacements ?? {})) {
    const { name, namespace } = replacement.successor.metadata;
    const kind: Kind = sameKind(replacement.successor, Job) ? Job : StatefulSet;
    const child = { kind, ref: { name, namespace }, id: objectId(kind, { name, namespace }) };
    const isOwned = parent.definition.owns.some((owned) => sameKind(owned, kind));
    try {
      if (!isOwned || (await advance(parent, child, replacement, mayBeRetried)) === "over") {
        await store(parent, child, undefined);
      }
    } catch (error) {
      throw guardFailed(error) ? new Superseded(`${describe(kind, child.ref)} changed while it was made again`) : error;
    }
  }
}

/** A Job is made only by an apply, since making it runs it. A StatefulSet's pods must not stay unmanaged. */
async function advance(
  parent: Parent,
  child: Child,
  replacement: Replacement,
  mayBeRetried: boolean,
): Promise<"over" | "open"> {
  const { kind, ref } = child;
  const isSet = sameKind(kind, StatefulSet);
  const live = await readChild(parent, child);
  parent.dependOn(kind, ref, live);
  if (!live) return isSet ? makeSuccessor(parent, child, replacement) : "open";

  const { uid, resourceVersion, deletionTimestamp } = live.metadata;
  const isOld = uid === replacement.old?.uid;
  const isAsRecorded = resourceVersion === replacement.old?.resourceVersion;
  if (isOld && deletionTimestamp) {
    // Others may still write to a child that finalizers hold.
    const desired = { body: replacement.body, once: new OnceFields(kind, replacement.once as never) };
    if (isSet && !isAsRecorded) {
      await deleteOld(parent, child, await recordReplacement(parent, child, desired, live), live);
    }
    parent.notReady(RECREATING, `the old ${describe(kind, ref)} is still being deleted`);
    return "open";
  }
  if (isOld && mayBeRetried) return "open";
  if (isOld && isAsRecorded) {
    // A delete that an earlier process sent may be on its way. A new version makes it fail.
    const metadata = { resourceVersion, annotations: { [REPLACEMENT_DROPPED]: resourceVersion } };
    await parent.cluster.client.patch(kind, ref, { type: "merge", body: { metadata } });
  }

  // The child that is there stays: the successor, or the old one if the replacement is no longer wanted.
  if (ownershipOf(live, parent.owner) === "child") await withOwnersRestored(parent, child, live);
  if (!isSet) return "over";
  if (deletionTimestamp || !asSet(live).status?.observedGeneration) return "open";
  if (await disownDependents(parent, asSet(replacement.successor))) return "over";
  parent.runAgainAfter(ADOPTION_POLL_MS);
  return "open";
}

async function makeSuccessor(parent: Parent, child: Child, { successor, old }: Replacement): Promise<"open"> {
  const { kind, ref } = child;
  assertResourceStays(parent, await readResource(parent));
  await ownDependents(parent, asSet(successor), old?.uid);
  const body = bodyOf(successor);
  const made = await parent.cluster.client
    .apply(kind, { ...body, metadata: { ...body.metadata, ...ONLY_IF_ABSENT } }, { force: true })
    .catch((error: unknown) => Promise.reject(explainRefusal(kind, ref, error)));
  await withOwnersRestored(parent, child, made);
  parent.notReady(RECREATING, `${describe(kind, ref)} has just been made again`);
  return "open";
}
