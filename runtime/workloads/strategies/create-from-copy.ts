// The last steps of a replacement, for its writer and for whoever resumes it. See the table in recreate.ts.
//
// It promises to keep the copy until an object of that name exists, or its namespace is going. The race: both may run
// this at once, so `AlreadyExists` counts as done. A finalizer holds the new object until the copy says that it was
// created, so one that is deleted early is not taken for one that never was.
import type { Client } from "../../client/client.js";
import { findApiError, messageOf } from "../../core/errors.js";
import { isAlreadyExists, isInvalid, isNotFound } from "../../core/predicates.js";
import type { Kind, ObjectInit } from "../../resource/kind.js";
import { describe, keyOf } from "../../resource/metadata.js";
import { onError } from "../../retry/retry.js";
import { REPLACEMENT_ID } from "../annotations.js";
import { waitUntilGone } from "./replace-steps.js";
import { discard, isCreated, markCreated, readSaved, type Replacement, type SavedCopy } from "./saved-copy.js";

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
    await onError(
      CREATE_BACKOFF,
      mayPass,
      () => client.create(kind, withFinalizer(manifest), { signal }),
      client.waits(signal),
    );
  } catch (error) {
    if (!isAlreadyExists(error) && !namespaceIsGoing(error)) {
      // No `cause`: a conflict inside must not look like one that a retry from the start would mend.
      const saved = `It is saved in ConfigMap ${keyOf(copy.metadata)}, and the next update or superviseWorkloads creates it.`;
      throw new Error(`${describe(kind, ref)} has not been created again: ${messageOf(error)}. ${saved}`);
    }
  }
  await finish(client, kind, copy, signal);
}

/** The steps after the create. Each is safe to repeat, and they are tried as hard as the create. */
export function finish(client: Client, kind: Kind, copy: SavedCopy, signal: AbortSignal | undefined): Promise<void> {
  const steps = async (): Promise<void> => {
    if (!isCreated(copy)) await markCreated(client, copy, signal);
    await removeFinalizer(client, kind, readSaved(copy), signal);
    await discard(client, copy, signal);
  };
  return onError(CREATE_BACKOFF, () => true, steps, client.waits(signal));
}

function withFinalizer({ metadata, ...manifest }: ObjectInit): ObjectInit {
  return { ...manifest, metadata: { ...metadata, finalizers: [...(metadata?.finalizers ?? []), REPLACEMENT_ID] } };
}

/** A new Job's version moves on at once, so the guard is its uid and the finalizer's place. */
async function removeFinalizer(
  client: Client,
  kind: Kind,
  { id, ref }: Replacement,
  signal: AbortSignal | undefined,
): Promise<void> {
  const { uid, annotations, finalizers = [] } = (await client.get(kind, ref, { signal }))?.metadata ?? {};
  if (annotations?.[REPLACEMENT_ID] !== id || !finalizers.includes(REPLACEMENT_ID)) return;
  const path = `/metadata/finalizers/${finalizers.indexOf(REPLACEMENT_ID)}`;
  const body = [
    { op: "test", path: "/metadata/uid", value: uid },
    { op: "test", path, value: REPLACEMENT_ID },
    { op: "remove", path },
  ];
  await client.patch(kind, ref, { type: "json", body, fieldManager: "", signal });
}
