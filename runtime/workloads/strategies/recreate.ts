// The `recreate` strategy: the writer's half. resume.ts is the half that takes over.
//
// It promises that a workload is never lost: the cluster always holds the old object, the saved copy or the new object.
//
//   A crash after  | leaves         | and whoever resumes
//   ---------------+----------------+--------------------------------------------------------------------------
//   1. dry run     | old            | finds no copy. The change was not made.
//   2. save        | old and copy   | goes on from 3, or discards the copy if the old object has changed since.
//   3. delete old  | copy           | goes on from 4, once finalizers have let the old object go.
//   4. create new  | copy and new   | finds another uid, as a finalizer holds the new object, and goes on from 5.
//   5. mark copy   | copy and new   | creates nothing, and goes on from 6.
//   6. release new | copy and new   | discards the copy, even if the new object has been deleted since.
//   7. discard     | new            | finds no copy. The change was made.
//
// The race: nobody can tell a slow writer from a dead one, so after step 2 someone may resume beside it. Both delete
// only the uid and version that were saved. The writer backs out only if it surely deleted nothing and nobody has taken
// over.
import { randomUUID } from "node:crypto";
import { findApiError } from "../../core/errors.js";
import { isAlreadyExists } from "../../core/predicates.js";
import { type Draft, type Kind, type ObjectInit, resourceName, type Stored } from "../../resource/kind.js";
import { ConfigMap, type Job } from "../../resource/kinds.generated.js";
import { controllerOf, type StoredObject, withoutServerFields } from "../../resource/metadata.js";
import { REPLACEMENT_ID } from "../annotations.js";
import { rolloutStatus } from "../rollout-status.js";
import { createFrom } from "./create-from-copy.js";
import { conflict } from "./difference.js";
import { patchInPlace } from "./patch.js";
import { dryRunCreate } from "./replace-steps.js";
import { resumeReplacement } from "./resume.js";
import { discardUnlessTakenOver, findSaved, type Replacement, save, type SavedCopy } from "./saved-copy.js";
import { changesPods, differsAt, type Edit, type Target, type Updater, type WriteOutcome } from "./updater.js";

/** What came of the writer's own delete. */
type Deletion =
  | { readonly was: "done" }
  | { readonly was: "already-gone" }
  | { readonly was: "refused"; readonly error: unknown }
  | { readonly was: "unknown" };

const GENERATED_LABELS = [
  "controller-uid",
  "job-name",
  "batch.kubernetes.io/controller-uid",
  "batch.kubernetes.io/job-name",
];

export function recreateUpdater(target: Target): Updater {
  return {
    read: () => resumeAndRead(target),
    async write(edit) {
      if (!changesPods(target, edit) && !differsAt(edit, ["spec"])) return patchInPlace(target, edit);
      if (edit.current.metadata.deletionTimestamp) return (await findCopy(target)) ? "read-again" : "unchanged";
      return mayRunAgain(target, edit.current) ? recreate(target, edit) : "unchanged";
    },
  };
}

/** The steps of the table. `unchanged` if someone else deleted the object first. */
async function recreate(target: Target, edit: Edit): Promise<WriteOutcome> {
  const { client, kind, options } = target;
  const { signal } = options;
  const replacement = replacementFor(kind, edit);

  // Steps 1 to 3.
  await dryRunCreate(client, kind, replacement.manifest, signal);
  const copy = await save(client, kind, replacement, signal).catch((error: unknown) => {
    throw isAlreadyExists(error) ? conflict(edit.current, "is being replaced by another writer") : error;
  });
  const deletion = await deleteOld(target, replacement);

  // Steps 4 to 7, or the way back.
  switch (deletion.was) {
    case "done":
      await createFrom(client, kind, copy, options);
      break;
    case "already-gone":
    case "refused":
      // We deleted nothing, so the copy must go. But whoever has taken it over may have deleted the object.
      if (await discardUnlessTakenOver(client, copy, signal)) {
        if (deletion.was === "refused") throw deletion.error;
        return "unchanged";
      }
      await resumeIfStillSaved(target, copy);
      break;
    case "unknown":
      await resumeIfStillSaved(target, copy);
  }

  const live = await client.get(kind, replacement.ref, { signal });
  // Anything but our own object here means that the change has yet to be made, unless ours came and went.
  if (!live || isMadeBy(replacement, live)) return "changed";
  if (deletion.was === "done" && isLaterReplacement(live, edit.current)) return "changed";
  throw conflict(edit.current, "has been modified");
}

async function deleteOld({ client, kind, options }: Target, { ref, old }: Replacement): Promise<Deletion> {
  try {
    // With HTTP retries, a 404 might answer the repeat of our own delete.
    const existed = await client.delete(kind, ref, { preconditions: old, signal: options.signal, maxRetries: 0 });
    return { was: existed ? "done" : "already-gone" };
  } catch (error) {
    // Only a 4xx says for certain that nothing was deleted.
    const code = findApiError(error)?.code;
    return code !== undefined && code < 500 ? { was: "refused", error } : { was: "unknown" };
  }
}

/** The writer goes on as after a crash of its own. A copy with another uid belongs to a later replacement. */
async function resumeIfStillSaved({ client, kind, options }: Target, copy: SavedCopy): Promise<void> {
  const latest = await client.get(ConfigMap, copy.metadata, { signal: options.signal });
  if (latest?.metadata.uid === copy.metadata.uid) await resumeReplacement(client, kind, latest, options);
}

function replacementIdOf({ metadata }: StoredObject): string | undefined {
  return metadata.annotations?.[REPLACEMENT_ID];
}

function isMadeBy({ id }: Replacement, live: StoredObject): boolean {
  return replacementIdOf(live) === id;
}

/** A user's own copy of `old` has a new uid too, but no new replacement id. */
function isLaterReplacement(live: StoredObject, old: StoredObject): boolean {
  const id = replacementIdOf(live);
  return live.metadata.uid !== old.metadata.uid && id !== undefined && id !== replacementIdOf(old);
}

/** Finishes any replacement that is under way, so that a workload between steps 3 and 4 is not taken for missing. */
async function resumeAndRead(target: Target): Promise<StoredObject | undefined> {
  const { client, kind, ref, options } = target;
  const get = (): Promise<StoredObject | undefined> => client.get(kind, ref, { signal: options.signal });
  const unfinished = await findCopy(target);
  if (unfinished) await resumeReplacement(client, kind, unfinished, options);
  const current = await get();
  if (current) return current;
  // Between our two reads another writer may have begun to replace it, and by now may have finished.
  const copyOrSuccessor = (await findCopy(target)) ?? (await get());
  return copyOrSuccessor ? resumeAndRead(target) : undefined;
}

function findCopy({ client, kind, ref, options }: Target): Promise<SavedCopy | undefined> {
  return findSaved(client, kind, ref, options.signal);
}

/** A CronJob's Job never runs again, and a finished Job only on request. */
function mayRunAgain({ kind, options }: Target, object: StoredObject): boolean {
  if (resourceName(kind) !== "jobs.batch") return true;
  if (controllerOf(object)?.kind === "CronJob") return false;
  return options.rerunFinished || rolloutStatus(object as Job).state === "progressing";
}

function replacementFor(kind: Kind, { current, draft }: Edit): Replacement {
  const { name, namespace, uid, resourceVersion } = current.metadata;
  const id = randomUUID();
  return {
    id,
    kind: { apiVersion: kind.apiVersion, kind: kind.kind, plural: kind.plural, scope: kind.scope },
    ref: { name, namespace },
    old: { uid, resourceVersion },
    manifest: manifestFor(draft, id),
  };
}

function manifestFor(draft: StoredObject, id: string): ObjectInit {
  const { status: _status, ...object } = draft as Draft<Stored<typeof Job>>;
  if (draft.apiVersion === "batch/v1" && draft.kind === "Job" && !object.spec.manualSelector) {
    delete object.spec.selector;
    for (const label of GENERATED_LABELS) {
      delete object.spec.template.metadata?.labels?.[label];
      delete object.metadata.labels?.[label];
    }
  }
  const annotations = { ...object.metadata.annotations, [REPLACEMENT_ID]: id };
  const finalizers = object.metadata.finalizers?.filter((finalizer) => finalizer !== REPLACEMENT_ID);
  return { ...object, metadata: { ...withoutServerFields(object.metadata), annotations, finalizers } };
}
