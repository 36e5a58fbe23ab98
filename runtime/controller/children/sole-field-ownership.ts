// Promise: a field that we stop sending goes, whoever wrote it first.
// The server keeps a field for as long as any writer owns it, and a writer that had set the same value shares it with
// us. So the fields that we send are taken out of the others' entries in `managedFields`.
import type { Client } from "../../client/client.js";
import { jsonEqual } from "../../core/json.js";
import type { Kind } from "../../resource/kind.js";
import type { ObjectMeta, StoredObject } from "../../resource/metadata.js";
import type { ChildBody } from "./desired-child.js";
import { appliedFields, entriesOf, isApplyOf, joined, type ManagerEntry, subtract } from "./field-sets.js";

/**
 * For an adoption. It comes before the apply, so that after a crash the object is still to be adopted. Returns the
 * object, of which nothing else has changed. A conflict if that is no longer at the body's version.
 */
export async function takeFieldsFromEarlierWriters(
  client: Client,
  kind: Kind,
  guardedBody: ChildBody,
  current: StoredObject,
): Promise<StoredObject> {
  const preview = await client.apply(kind, guardedBody, { force: true, dryRun: true });
  const { fieldManager } = client.parts;
  // What is ours already stays so, or the apply would not remove it.
  const held = appliedFields(fieldManager, current.metadata) ?? {};
  const entries = entriesAfterTaking(fieldManager, preview.metadata, () => true)?.map((entry) =>
    isApplyOf(fieldManager, entry) ? { ...entry, fieldsV1: joined(entry.fieldsV1 ?? {}, held) } : entry,
  );
  return entries ? writeEntries(client, kind, current, entries) : current;
}

/** After every apply, as a repair leaves such an entry. One that applies a field beside us means to share it, and may. */
export async function takeFieldsFromUpdaters(client: Client, kind: Kind, applied: StoredObject): Promise<StoredObject> {
  const entries = entriesAfterTaking(client.parts.fieldManager, applied.metadata, isUpdater);
  return entries ? writeEntries(client, kind, applied, entries) : applied;
}

export function sharesFieldsWithUpdaters(fieldManager: string, metadata: ObjectMeta): boolean {
  return entriesAfterTaking(fieldManager, metadata, isUpdater) !== undefined;
}

function isUpdater({ operation }: ManagerEntry): boolean {
  return operation === "Update";
}

/** Undefined if none of the chosen writers shares a field with us. */
function entriesAfterTaking(
  fieldManager: string,
  metadata: ObjectMeta,
  isChosen: (entry: ManagerEntry) => boolean,
): ManagerEntry[] | undefined {
  const before = entriesOf(metadata);
  if (!before.some(isChosen)) return undefined;
  const ours = appliedFields(fieldManager, metadata);
  const after = before.flatMap((entry) => {
    if (!entry.fieldsV1 || entry.subresource || isApplyOf(fieldManager, entry) || !isChosen(entry)) return [entry];
    const fieldsV1 = subtract(entry.fieldsV1, ours);
    return fieldsV1 ? [{ ...entry, fieldsV1 }] : [];
  });
  return jsonEqual(before, after) ? undefined : after;
}

function writeEntries(
  client: Client,
  kind: Kind,
  on: StoredObject,
  managedFields: ManagerEntry[],
): Promise<StoredObject> {
  const body = { metadata: { resourceVersion: on.metadata.resourceVersion, managedFields } };
  return client.patch(kind, on.metadata, { type: "merge", body });
}
