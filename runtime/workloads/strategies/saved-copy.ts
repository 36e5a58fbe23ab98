// The ConfigMap that holds a workload while it is replaced. It promises one replacement of a workload at a time.
//
// The race: a writer whose delete failed discards the copy, just as someone who resumes it deletes the workload.
// `takeOver` and `discardUnlessTakenOver` both need the copy's version, so only one of them succeeds.
import { randomUUID } from "node:crypto";
import { type Client, unlessNotFound } from "../../client/client.js";
import { TerminalError } from "../../core/errors.js";
import { parseExact, stringifyExact } from "../../core/exact-json.js";
import { digest } from "../../core/json.js";
import { isConflict, isInvalid, isNotFound } from "../../core/predicates.js";
import { type Kind, type ObjectInit, resourceName, type Stored } from "../../resource/kind.js";
import { ConfigMap } from "../../resource/kinds.generated.js";
import { keyOf, type ObjectRef } from "../../resource/metadata.js";
import { CREATED, RESUMED_BY, SAVED_WORKLOAD } from "../annotations.js";

const FORMAT = "v1";
const DATA_KEY = "replacement.json";

export type SavedCopy = Stored<typeof ConfigMap>;

/** All that is needed to finish a replacement after a crash. */
export interface Replacement {
  readonly id: string;
  readonly kind: Pick<Kind, "apiVersion" | "kind" | "plural" | "scope">;
  readonly ref: ObjectRef;
  /** The only version of the old object that may be deleted. */
  readonly old: { readonly uid: string; readonly resourceVersion: string };
  readonly manifest: ObjectInit;
}

export const SAVED_SELECTOR = `${SAVED_WORKLOAD}=${FORMAT}`;

/**
 * Copies lie in the client's own namespace. In the workload's, anyone who can write a ConfigMap could forge one, and
 * have the operator run a Job for them.
 */
function nameFor(kind: Kind, ref: ObjectRef): string {
  return `kubewright-saved-${digest([resourceName(kind), keyOf(ref)], 24)}`;
}

export function findSaved(
  client: Client,
  kind: Kind,
  ref: ObjectRef,
  signal?: AbortSignal,
): Promise<SavedCopy | undefined> {
  return client.get(ConfigMap, { name: nameFor(kind, ref) }, { signal });
}

/** One name per workload, so this is also the lock: a second saver gets `AlreadyExists`. */
export function save(client: Client, kind: Kind, replacement: Replacement, signal?: AbortSignal): Promise<SavedCopy> {
  const metadata = { name: nameFor(kind, replacement.ref), labels: { [SAVED_WORKLOAD]: FORMAT } };
  return client.create(ConfigMap, { metadata, data: { [DATA_KEY]: stringifyExact(replacement) } }, { signal });
}

export function readSaved(copy: SavedCopy): Replacement {
  try {
    const replacement = parseExact(copy.data?.[DATA_KEY] ?? "") as Replacement;
    if (replacement.old.uid && replacement.old.resourceVersion && replacement.ref.name && replacement.kind.plural) {
      return replacement;
    }
  } catch {
    // Reported below.
  }
  throw new TerminalError(`ConfigMap ${keyOf(copy.metadata)} does not hold a saved workload. Mend or delete it.`);
}

/** Moves the copy's version on, which tells its writer that it may no longer discard it. Undefined if it has gone. */
export function takeOver(client: Client, copy: SavedCopy, signal?: AbortSignal): Promise<SavedCopy | undefined> {
  const metadata = { resourceVersion: copy.metadata.resourceVersion, annotations: { [RESUMED_BY]: randomUUID() } };
  return client.patch(ConfigMap, copy.metadata, { type: "merge", body: { metadata }, signal }).catch(unlessNotFound);
}

/** From here on nobody creates the workload from this copy. It leaves a later copy of the same name alone. */
export async function markCreated(client: Client, copy: SavedCopy, signal?: AbortSignal): Promise<void> {
  const metadata = { uid: copy.metadata.uid, annotations: { [CREATED]: "true" } };
  await client
    .patch(ConfigMap, copy.metadata, { type: "merge", body: { metadata }, signal })
    .catch((error: unknown) => {
      // The server finds another uid invalid.
      if (!isNotFound(error) && !isInvalid(error) && !isConflict(error)) throw error;
    });
}

export function isCreated(copy: SavedCopy): boolean {
  return copy.metadata.annotations?.[CREATED] !== undefined;
}

/** Leaves a later copy of the same name alone. */
export async function discard(client: Client, copy: SavedCopy, signal?: AbortSignal): Promise<void> {
  await deleteIf(client, copy, { uid: copy.metadata.uid }, signal);
}

/** False if someone has taken the copy over, or it has gone. */
export function discardUnlessTakenOver(client: Client, copy: SavedCopy, signal?: AbortSignal): Promise<boolean> {
  const { uid, resourceVersion } = copy.metadata;
  return deleteIf(client, copy, { uid, resourceVersion }, signal);
}

function deleteIf(client: Client, copy: SavedCopy, preconditions: object, signal?: AbortSignal): Promise<boolean> {
  return client.delete(ConfigMap, copy.metadata, { preconditions, signal }).catch((error: unknown) => {
    if (isConflict(error)) return false;
    throw error;
  });
}
