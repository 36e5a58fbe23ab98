import { randomUUID } from "node:crypto";
import type { Client } from "../../client/client.js";
import { findApiError, messageOf } from "../../core/errors.js";
import { isAlreadyExists, isConflict, isInvalid, isNotFound } from "../../core/predicates.js";
import type { Draft, Kind, ObjectInit, Stored } from "../../resource/kind.js";
import { ConfigMap, type Job } from "../../resource/kinds.generated.js";
import { describe, keyOf, type StoredObject, withoutServerFields } from "../../resource/metadata.js";
import { onError } from "../../retry/retry.js";
import { REPLACEMENT_ID } from "../annotations.js";
import { conflict } from "./patch.js";
import { dryRunCreate, waitUntilGone } from "./replace-steps.js";
import { readSaved, type Replacement, save, type SavedCopy, takeOver } from "./saved-copy.js";

export interface ReplaceOptions {
  readonly signal?: AbortSignal | undefined;
  /** For `recreate`: how long to wait for the old object's finalizers. The saved copy outlasts it. Default: 60 s. */
  readonly waitMs?: number | undefined;
}

const CREATE_BACKOFF = { steps: 5, durationMs: 50, factor: 2, jitter: 0.1 };
const GENERATED_LABELS = [
  "controller-uid",
  "job-name",
  "batch.kubernetes.io/controller-uid",
  "batch.kubernetes.io/job-name",
];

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
  return { ...object, metadata: { ...withoutServerFields(object.metadata), annotations } };
}

function namespaceIsGoing(error: unknown): boolean {
  const refusal = findApiError(error);
  return (
    (isNotFound(error) && /^namespaces /.test(refusal?.message ?? "")) ||
    !!refusal?.causes.some(({ reason }) => reason === "NamespaceTerminating")
  );
}

/** Waits for the old object, creates the new one, and only then discards the copy. */
async function createFrom(client: Client, kind: Kind, copy: SavedCopy, options: ReplaceOptions): Promise<void> {
  const { ref, old, manifest } = readSaved(copy);
  const { signal, waitMs: limitMs = 60_000 } = options;
  try {
    if (!(await waitUntilGone(client, kind, ref, old.uid, { limitMs, signal })))
      throw new Error("its finalizers still hold the old one");
    const mayPass = (error: unknown): boolean =>
      !(isAlreadyExists(error) || isInvalid(error) || namespaceIsGoing(error));
    await onError(CREATE_BACKOFF, mayPass, () => client.create(kind, manifest, { signal }), client.waits(signal));
  } catch (error) {
    if (!isAlreadyExists(error) && !namespaceIsGoing(error)) {
      // No `cause`: a conflict inside must not look like one that a retry from the start would mend.
      const saved = `It is saved in ConfigMap ${keyOf(copy.metadata)}, and the next update or superviseWorkloads creates it.`;
      throw new Error(`${describe(kind, ref)} has not been created again: ${messageOf(error)}. ${saved}`);
    }
  }
  // A copy that outlives its Job would bring the Job back, so this is tried as hard as the create.
  await onError(
    CREATE_BACKOFF,
    () => true,
    () => discard(client, copy, { uid: copy.metadata.uid }, signal),
    client.waits(signal),
  );
}

/** False if the copy has gone or the preconditions do not hold. */
function discard(client: Client, copy: SavedCopy, preconditions: object, signal?: AbortSignal): Promise<boolean> {
  return client.delete(ConfigMap, copy.metadata, { preconditions, signal }).catch((error: unknown) => {
    if (isConflict(error)) return false;
    throw error;
  });
}

/** Finishes a replacement that someone else began. It is safe beside that writer, and safe to repeat. */
export async function resumeReplacement(
  client: Client,
  kind: Kind,
  found: SavedCopy,
  options: ReplaceOptions,
): Promise<void> {
  const { ref, old } = readSaved(found);
  const { signal } = options;
  const copy = await takeOver(client, found, signal);
  if (!copy) return;
  try {
    await client.delete(kind, ref, { preconditions: old, signal });
  } catch (error) {
    if (!isConflict(error)) throw error;
    const live = await client.get(kind, ref, { signal });
    // The object has moved on, so nobody can delete it on the strength of this copy any more.
    if (live && !(live.metadata.uid === old.uid && live.metadata.deletionTimestamp)) {
      return void (await discard(client, copy, { uid: copy.metadata.uid }, signal));
    }
  }
  await createFrom(client, kind, copy, options);
}

/**
 * Replaces `current` with `draft`. At every point the cluster holds the old object, the saved copy or the new object.
 * False if someone else deleted the object first.
 */
export async function recreate(
  client: Client,
  kind: Kind,
  current: StoredObject,
  draft: StoredObject,
  options: ReplaceOptions,
): Promise<boolean> {
  const { signal } = options;
  const { name, namespace, uid, resourceVersion } = current.metadata;
  const id = randomUUID();
  const replacement: Replacement = {
    id,
    kind: { apiVersion: kind.apiVersion, kind: kind.kind, plural: kind.plural, scope: kind.scope },
    ref: { name, namespace },
    old: { uid, resourceVersion },
    manifest: manifestFor(draft, id),
  };
  await dryRunCreate(client, kind, replacement.manifest, signal);
  const copy = await save(client, kind, replacement, signal).catch((error: unknown) => {
    throw isAlreadyExists(error) ? conflict(current, "is being replaced by another writer") : error;
  });

  let refusal: unknown;
  // With HTTP retries, a 404 might answer the repeat of our own delete.
  const deleted = await client
    .delete(kind, replacement.ref, { preconditions: replacement.old, signal, maxRetries: 0 })
    .catch((error: unknown) => {
      // Only a 4xx says for certain that nothing was deleted.
      if ((findApiError(error)?.code ?? 500) < 500) return ((refusal = error), false);
      return undefined;
    });
  if (deleted) await createFrom(client, kind, copy, options);
  else if (
    deleted === false &&
    (await discard(client, copy, { uid: copy.metadata.uid, resourceVersion: copy.metadata.resourceVersion }, signal))
  ) {
    if (refusal === undefined) return false;
    throw refusal as Error;
  } else {
    const latest = await client.get(ConfigMap, copy.metadata, { signal });
    if (latest?.metadata.uid === copy.metadata.uid) await resumeReplacement(client, kind, latest, options);
  }

  const live = await client.get(kind, replacement.ref, { signal });
  // Anything but our own object here means that the change has yet to be made, unless ours came and went.
  const ours = live?.metadata.annotations?.[REPLACEMENT_ID];
  if (
    !live ||
    ours === id ||
    (deleted &&
      ours !== undefined &&
      live.metadata.uid !== uid &&
      ours !== current.metadata.annotations?.[REPLACEMENT_ID])
  )
    return true;
  throw conflict(current, "has been modified");
}
