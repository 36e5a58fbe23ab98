// Finishes replacements that their writers left. The table in recreate.ts lists what it can find.
//
// It promises to be safe to repeat, and to delete only the version of the workload that the copy names. The race: the
// writer may only be slow, and about to discard the copy. So the copy is taken over before anything is deleted.
import type { Client } from "../../client/client.js";
import { isConflict } from "../../core/predicates.js";
import { createInformer } from "../../informer/informer.js";
import { runReconciler } from "../../queue/reconcilers.js";
import { requeueAfter } from "../../queue/result.js";
import { type Kind, sameKind } from "../../resource/kind.js";
import { ConfigMap } from "../../resource/kinds.generated.js";
import { createFrom, finish, type ReplaceOptions } from "./create-from-copy.js";
import { isCreated, readSaved, SAVED_SELECTOR, type SavedCopy, takeOver } from "./saved-copy.js";

/** A copy younger than this is probably in its writer's hands. */
const WRITER_GRACE_MS = 5000;
const LONGEST_GAP_MS = 120_000;

/** Finishes a replacement that someone else began. */
export async function resumeReplacement(
  client: Client,
  kind: Kind,
  found: SavedCopy,
  options: ReplaceOptions,
): Promise<void> {
  const { ref, old } = readSaved(found);
  const { signal } = options;
  if (isCreated(found)) return finish(client, kind, found, signal);
  const copy = await takeOver(client, found, signal);
  if (!copy) return;
  try {
    await client.delete(kind, ref, { preconditions: old, signal });
  } catch (error) {
    if (!isConflict(error)) throw error;
    const live = await client.get(kind, ref, { signal });
    const oldIsGoing = live?.metadata.uid === old.uid && Boolean(live.metadata.deletionTimestamp);
    // The object has moved on, so nobody can delete it on the strength of this copy any more.
    if (live && !oldIsGoing) return finish(client, kind, copy, signal);
  }
  await createFrom(client, kind, copy, options);
}

/** Resumes the saved copies of these kinds until `signal` aborts. No `namespaces` means all. */
export function superviseReplacements(
  client: Client,
  kinds: readonly Kind[],
  namespaces: readonly string[],
  signal: AbortSignal,
): Promise<void> {
  const informer = createInformer(client, ConfigMap, { namespace: client.namespace, labelSelector: SAVED_SELECTOR });
  const tries = new Map<string, { readonly dueMs: number; readonly gapMs: number }>();
  informer.on({
    add: ({ metadata }, { initial }) =>
      tries.set(metadata.uid, {
        dueMs: initial ? 0 : client.clock.elapsedMs() + WRITER_GRACE_MS,
        gapMs: WRITER_GRACE_MS,
      }),
    delete: ({ metadata }) => tries.delete(metadata.uid),
  });
  informer.run({ signal });
  return runReconciler(
    informer,
    async (ref) => {
      const copy = informer.store.get(ref);
      if (!copy) return;
      const { uid } = copy.metadata;
      const { dueMs = 0, gapMs = WRITER_GRACE_MS } = tries.get(uid) ?? {};
      const waitMs = dueMs - client.clock.elapsedMs();
      if (waitMs > 0) return requeueAfter(waitMs);
      const saved = readSaved(copy);
      const kind = kinds.find((candidate) => sameKind(candidate, saved.kind));
      if (!kind || (namespaces.length > 0 && !namespaces.includes(saved.ref.namespace ?? ""))) return;
      // Taking the copy over is itself an event, which must not start the next try at once.
      tries.set(uid, { dueMs: client.clock.elapsedMs() + gapMs, gapMs: Math.min(gapMs * 2, LONGEST_GAP_MS) });
      await resumeReplacement(client, kind, copy, { signal, waitMs: WRITER_GRACE_MS });
      return;
    },
    { name: "saved-workloads", concurrency: 4, signal },
  );
}
