// Replaces a Job or a StatefulSet that cannot take a body.
// Promise: only a child whose successor the server would accept is deleted, and a restart at any point loses nothing.
//
//   A stop after         | leaves              | and the next run
//   ---------------------+---------------------+------------------------------------------------------------
//   1. record            | old and record      | goes on, or drops the record if the old child has changed.
//   2. own dependents    | the same            | the same.
//   3. delete old        | record              | makes the successor, once finalizers have let the old child go.
//   4. make successor    | record and new      | gives the others' fields back to them.
//   5. disown dependents | record and new      | drops the record.
import { own } from "../../../core/json.js";
import { isConflict } from "../../../core/predicates.js";
import { type Kind, objectId, sameKind } from "../../../resource/kind.js";
import { Job, StatefulSet } from "../../../resource/kinds.generated.js";
import { controllerOf, describe, type StoredObject } from "../../../resource/metadata.js";
import { waitUntilGone } from "../../../workloads/strategies/replace-steps.js";
import { Superseded, Waiting } from "../../define/interruptions.js";
import { type Replacement, withEntry } from "../../records/format.js";
import { APPLIED_HASH, type ChildBody, type Wish } from "../body.js";
import { OnceFields } from "../once.js";
import { type Child, MAX_ATTEMPTS, type Parent, readChild } from "../parent.js";
import { explainRefusal, guardFailed, ONLY_IF_ABSENT } from "../refusals.js";
import { assertResourceStays, assertResourceUnchanged, readResource } from "../resource-checks.js";
import { assertCanReplace } from "./checks.js";
import { disownDependents, ownDependents } from "./dependents.js";
import type { StoredSet } from "./stateful-set.js";
import { awaitsOwners, bodyOf, estimatedSuccessor, restoreOwners, successorOf } from "./successor.js";

export const RECREATING = "Recreating";

/** After that the run ends, and the child's delete starts the next. */
const WAIT_MS = 2000;
const ADOPTION_POLL_MS = 5000;

const asSet = (object: object): StoredSet => object as StoredSet;

/** Steps 1 to 3. It returns if the apply is worth another attempt. `old` has its `managedFields`. */
export async function deleteForRecreate(parent: Parent, child: Child, wish: Wish, old: StoredObject): Promise<void> {
  const { kind, ref } = child;
  const { client } = parent.cluster;
  assertResourceUnchanged(parent, await readResource(parent));
  try {
    await deleteOld(parent, child, await recordReplacement(parent, child, wish, old), old);
  } catch (error) {
    if (guardFailed(error)) return;
    throw error;
  }
  if (!(await waitUntilGone(client, kind, ref, old.metadata.uid, { limitMs: WAIT_MS }))) {
    throw new Waiting(RECREATING, `the old ${describe(kind, ref)} is still being deleted`);
  }
}

async function recordReplacement(parent: Parent, child: Child, wish: Wish, old: StoredObject): Promise<Replacement> {
  const { client } = parent.cluster;
  const successor = await successorOf(client, child.kind, wish, old);
  await assertCanReplace(client, child.kind, successor, old);
  const { uid, resourceVersion } = old.metadata;
  const replacement = { body: wish.body, once: wish.once.paths, old: { uid, resourceVersion }, successor };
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
  replacement: Replacement,
  old: StoredObject,
): Promise<void> {
  const isSet = sameKind(kind, StatefulSet);
  if (isSet) await ownDependents(parent, asSet(replacement.successor), old.metadata.uid);
  if (old.metadata.deletionTimestamp) return;
  const propagationPolicy = isSet ? "Orphan" : "Background";
  await parent.cluster.client.delete(kind, ref, { preconditions: replacement.old, propagationPolicy });
  if (isSet) await ownDependents(parent, asSet(replacement.successor), old.metadata.uid);
}

/** The replacement that an absent child is part of. Only a child that may be recreated is worth a request. */
export async function findReplacement(
  { record }: Parent,
  { id }: Child,
  mayBeRecreated: boolean,
): Promise<Replacement | undefined> {
  const isWorthAsking = mayBeRecreated || own(record.known().replacements, id) !== undefined;
  return isWorthAsking ? own((await record.read()).replacements, id) : undefined;
}

/** The body for step 4. The run may want another than the one that was recorded. */
export async function successorBody(
  parent: Parent,
  child: Child,
  wish: Wish,
  recorded: Replacement,
): Promise<ChildBody> {
  const { client } = parent.cluster;
  const hashOf = (body: ChildBody): string | undefined => body.metadata.annotations?.[APPLIED_HASH];
  let { successor } = recorded;
  if (hashOf(wish.body) !== hashOf(recorded.body)) {
    successor = estimatedSuccessor(child.kind, wish, recorded.successor, client.parts.fieldManager);
    await assertCanReplace(client, child.kind, successor, recorded.successor);
  }
  if (sameKind(child.kind, StatefulSet)) await ownDependents(parent, asSet(successor), recorded.old.uid);
  return bodyOf(successor);
}

/** The rest of step 4. The child's own controller writes its status at once, which fails many a guard. */
export async function withOwnersRestored(parent: Parent, child: Child, made: StoredObject): Promise<StoredObject> {
  let current: StoredObject | undefined = made;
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

/** Takes each recorded replacement as far as it can go, whether or not the run got to its apply. */
export async function continueReplacements(parent: Parent): Promise<void> {
  if (!parent.record.known().replacements) return;
  for (const replacement of Object.values((await parent.record.read()).replacements ?? {})) {
    const { name, namespace } = replacement.successor.metadata;
    const kind: Kind = sameKind(replacement.successor, Job) ? Job : StatefulSet;
    const child = { kind, ref: { name, namespace }, id: objectId(kind, { name, namespace }) };
    const isOwned = parent.definition.owns.some((owned) => sameKind(owned, kind));
    try {
      if (!isOwned || (await advance(parent, child, replacement)) === "over") await store(parent, child, undefined);
    } catch (error) {
      throw guardFailed(error) ? new Superseded(`${describe(kind, child.ref)} changed while it was made again`) : error;
    }
  }
}

/** A Job is deleted and made only by an apply, since making it runs it. A StatefulSet's pods must not stay unmanaged. */
async function advance(parent: Parent, child: Child, replacement: Replacement): Promise<"over" | "open"> {
  const { kind, ref } = child;
  const isSet = sameKind(kind, StatefulSet);
  const live = await readChild(parent, child);
  parent.dependOn(kind, ref, live);
  if (!live) return isSet ? makeSuccessor(parent, child, replacement) : "open";

  const { uid, resourceVersion, deletionTimestamp } = live.metadata;
  const isAsRecorded = resourceVersion === replacement.old.resourceVersion;
  if (uid === replacement.old.uid && (deletionTimestamp || isAsRecorded)) {
    if (!isSet) return "open";
    // Others may still write to a child that finalizers hold.
    const wish = { body: replacement.body, once: new OnceFields(kind, replacement.once as never) };
    await deleteOld(
      parent,
      child,
      isAsRecorded ? replacement : await recordReplacement(parent, child, wish, live),
      live,
    );
    parent.notReady(RECREATING, `the old ${describe(kind, ref)} is still being deleted`);
    return "open";
  }

  // Either the successor is there, or the old child has moved on, so that no delete on its way can remove it.
  if (controllerOf(live)?.uid === parent.object.metadata.uid) await withOwnersRestored(parent, child, live);
  if (!isSet) return "over";
  if (deletionTimestamp || !asSet(live).status?.observedGeneration) return "open";
  if (await disownDependents(parent, asSet(replacement.successor))) return "over";
  parent.runAgainAfter(ADOPTION_POLL_MS);
  return "open";
}

async function makeSuccessor(parent: Parent, child: Child, { successor, old }: Replacement): Promise<"open"> {
  const { kind, ref } = child;
  assertResourceStays(parent, await readResource(parent));
  await ownDependents(parent, asSet(successor), old.uid);
  const body = bodyOf(successor);
  const made = await parent.cluster.client
    .apply(kind, { ...body, metadata: { ...body.metadata, ...ONLY_IF_ABSENT } }, { force: true })
    .catch((error: unknown) => Promise.reject(explainRefusal(kind, ref, error)));
  await withOwnersRestored(parent, child, made);
  parent.notReady(RECREATING, `${describe(kind, ref)} has just been made again`);
  return "open";
}
