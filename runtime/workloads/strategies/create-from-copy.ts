// The last two steps of a replacement, for its writer and for whoever resumes it. See the table in recreate.ts.
//
// It promises to keep the copy until an object of that name exists, or its namespace is going. The race: both may run
// this at once, so `AlreadyExists` counts as done.
import type { Client } from "../../client/client.js";
import { findApiError, messageOf } from "../../core/errors.js";
import { isAlreadyExists, isInvalid, isNotFound } from "../../core/predicates.js";
import type { Kind } from "../../resource/kind.js";
import { describe, keyOf } from "../../resource/metadata.js";
import { onError } from "../../retry/retry.js";
import { waitUntilGone } from "./replace-steps.js";
import { discard, readSaved, type SavedCopy } from "./saved-copy.js";

export interface ReplaceOptions {
  readonly signal?: AbortSignal | undefined;
  /** For `recreate`: how long to wait for the old object's finalizers. The saved copy outlasts it. Default: 60 s. */
  readonly waitMs?: number | undefined;
}

const CREATE_BACKOFF = { steps: 5, durationMs: 50, factor: 2, jitter: 0.1 };

function namespaceIsGoing(error: unknown): boolean {
  const refusal = findApiError(error);
  return (
    (isNotFound(error) && /^namespaces /.test(refusal?.message ?? "")) ||
    !!refusal?.causes.some(({ reason }) => reason === "NamespaceTerminating")
  );
}

/** Waits for the old object, creates the new one, and only then discards the copy. */
export async function createFrom(client: Client, kind: Kind, copy: SavedCopy, options: ReplaceOptions): Promise<void> {
  const { ref, old, manifest } = readSaved(copy);
  const { signal, waitMs: limitMs = 60_000 } = options;
  try {
    if (!(await waitUntilGone(client, kind, ref, old.uid, { limitMs, signal }))) {
      throw new Error("its finalizers still hold the old one");
    }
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
    () => discard(client, copy, signal),
    client.waits(signal),
  );
}
