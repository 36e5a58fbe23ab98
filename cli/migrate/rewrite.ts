// Has the server store one object again. No patch carries its content, so large integers and others' edits are safe.
import type { Client } from "../../runtime/client/client.js";
import { entriesOf } from "../../runtime/controller/children/field-sets.js";
import { isConflict, isNotFound } from "../../runtime/core/predicates.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";
import { assertNothingIsLost } from "./losses.js";
import { cleanEntries, type Disowned } from "./managed-fields.js";
import type { Target } from "./target.js";

const MAX_ATTEMPTS = 8;
/** An empty list might be taken for no change. */
const NO_ENTRIES = [{}];

type Metadata = StoredObject["metadata"];

export type Rewrite =
  | { readonly outcome: "deleted" }
  | {
      readonly outcome: "rewritten";
      readonly wasCleaned: boolean;
      readonly disowned: readonly Disowned[];
      /** The other served versions that its `managedFields` still name. */
      readonly otherApiVersions: readonly string[];
    };

async function rewriteOnce(client: Client, target: Target, metadata: Metadata, dryRun: boolean): Promise<Rewrite> {
  const { kind } = target;
  const cleaned = cleanEntries(entriesOf(metadata), target);
  const entries = cleaned?.entries ?? entriesOf(metadata);
  const managedFields = cleaned && (entries.length > 0 ? entries : NO_ENTRIES);
  const patch = {
    type: "merge",
    // `/status` passes by the resource's admission and keeps its generation, but ignores `managedFields`.
    subresource: target.hasStatus && !cleaned ? "status" : undefined,
    body: { metadata: { resourceVersion: metadata.resourceVersion, managedFields } },
  } as const;
  const erases = async (isTrial: boolean): Promise<boolean> => {
    const written = await client.patch(kind, metadata, { ...patch, dryRun: isTrial });
    return entries.length > 0 && entriesOf(written.metadata).length === 0;
  };

  // If the server cannot convert to an entry's version, it accepts the write and erases all entries.
  const apiVersions = new Set(entries.map(({ apiVersion }) => String(apiVersion)));
  const otherApiVersions = [...apiVersions].filter((it) => it !== kind.apiVersion);
  const wouldErase = (dryRun || otherApiVersions.length > 0) && (await erases(true));
  // With no conversion to be down, a value that does not fit is the cause of that too.
  if (!wouldErase || !target.isConverted) await assertNothingIsLost(client, target, metadata);
  if (wouldErase) {
    const versions = [...apiVersions].join(" and ");
    throw new Error(`a write would erase its managedFields, as the conversion to ${versions} is down or wrong`);
  }
  if (!dryRun && (await erases(false))) {
    throw new Error("the conversion failed during the write, so the server erased its managedFields. Apply it again");
  }
  return {
    outcome: "rewritten",
    wasCleaned: cleaned !== undefined,
    disowned: cleaned?.disowned ?? [],
    otherApiVersions,
  };
}

export async function rewrite(client: Client, target: Target, listed: Metadata, dryRun: boolean): Promise<Rewrite> {
  let metadata = listed;
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    try {
      return await rewriteOnce(client, target, metadata, dryRun);
    } catch (error) {
      if (!isConflict(error) && !isNotFound(error)) throw error;
      const live = await client.get(target.kind, metadata);
      if (!live) return { outcome: "deleted" };
      // An object that has outlived its namespace is still stored, though writes to it get a 404.
      if (isNotFound(error) && live.metadata.uid === metadata.uid) throw error;
      metadata = live.metadata;
    }
  }
  throw new Error(`others changed it during each of ${MAX_ATTEMPTS} attempts`);
}
