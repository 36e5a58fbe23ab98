// The fields that the managers in `takesOver` own in a child become ours, so that an apply removes those it omits.
// Promise: only owners change here. So the apply that follows is the one change to the child, and an equal body is none.
// Race: the process may end before that apply. So the same write removes the hash that would let it be skipped.
import { TerminalError } from "../../core/errors.js";
import { own } from "../../core/json.js";
import { isConflict, isNotFound } from "../../core/predicates.js";
import { isBuiltIn, type Kind } from "../../resource/kind.js";
import { describe, type ObjectMeta, type StoredObject } from "../../resource/metadata.js";
import { APPLIED_HASH } from "./desired-child.js";
import { entriesOf, type FieldSet, isApplyOf, isLeaf, joined, type ManagerEntry } from "./field-sets.js";
import { type Child, type Parent, readChild } from "./run-for-children.js";

export function takesOverManagers({ definition }: Parent): boolean {
  return (definition.takesOver?.fieldManagers?.length ?? 0) > 0;
}

/** The entries that have something to take. What was written to a subresource, or to the status, is never ours. */
function entriesToTake({ definition }: Parent, metadata: ObjectMeta): ManagerEntry[] {
  return entriesOf(metadata).filter(
    ({ manager = "", subresource, fieldsV1 = {} }) =>
      definition.takesOver?.fieldManagers?.includes(manager) && !subresource && !isLeaf(withoutStatus(fieldsV1)),
  );
}

export function hasFieldsToTake(parent: Parent, kind: Kind, child: StoredObject): boolean {
  if (!takesOverManagers(parent)) return false;
  const managedFields = child.metadata.managedFields ?? parent.cluster.cache(kind).managedFieldsOf(child);
  return entriesToTake(parent, { managedFields }).length > 0;
}

/** `judged` has its `managedFields`. Undefined if the child has changed since it was judged. */
export async function takeFieldsFromOldManagers(
  parent: Parent,
  child: Child,
  judged: StoredObject,
): Promise<StoredObject | undefined> {
  if (entriesToTake(parent, judged.metadata).length === 0) return judged;
  // All entries are written back, and a cache lacks those of subresources.
  const live = await readChild(parent, child);
  if (live?.metadata.resourceVersion !== judged.metadata.resourceVersion) return undefined;
  try {
    return await takeFields(parent, child, live);
  } catch (error) {
    if (isConflict(error) || isNotFound(error)) return undefined;
    throw error;
  }
}

function takeFields(parent: Parent, { kind, ref }: Child, current: StoredObject): Promise<StoredObject> {
  const taken = entriesToTake(parent, current.metadata);
  const { client } = parent.cluster;
  const { fieldManager: manager } = client.parts;
  const { apiVersion } = kind;
  const entries = entriesOf(current.metadata);
  const ours = entries.find((entry) => isApplyOf(manager, entry));
  const foreign = [...taken, ...(ours ? [ours] : [])].find((entry) => entry.apiVersion !== apiVersion);
  if (foreign) {
    const problem = `${foreign.manager} wrote ${describe(kind, ref)} as ${foreign.apiVersion}, whose fields may be others in ${apiVersion}`;
    throw new TerminalError(
      `${problem}, so it was left alone. Apply it as ${foreign.apiVersion} until it is taken over.`,
    );
  }
  const fieldsV1 = taken.map((entry) => removable(kind, entry)).reduce(joined, ours?.fieldsV1 ?? {});
  const others = entries.flatMap((entry) => {
    if (!taken.includes(entry)) return entry === ours ? [] : [entry];
    const status = own(entry.fieldsV1, "f:status");
    return status ? [{ ...entry, fieldsV1: { "f:status": status } }] : [];
  });
  const managedFields = [
    { ...ours, manager, operation: "Apply", apiVersion, fieldsType: "FieldsV1", fieldsV1 },
    ...others,
  ];
  const { resourceVersion, annotations } = current.metadata;
  const unhashed = annotations?.[APPLIED_HASH] !== undefined && { annotations: { [APPLIED_HASH]: null } };
  return client.patch(kind, ref, {
    type: "merge",
    body: { metadata: { resourceVersion, managedFields, ...unhashed } },
  });
}

function withoutStatus({ "f:status": _status, ...rest }: FieldSet): FieldSet {
  return rest;
}

/**
 * An update also owns the defaults that the server filled in. Those that we omit are filled in again, and alike. But a
 * pull policy follows the image that the container was made with, so it is left with no owner, as our own default is.
 */
function removable(kind: Kind, { operation, fieldsV1 = {} }: ManagerEntry): FieldSet {
  const withoutPullPolicy = (set: FieldSet): FieldSet =>
    Object.fromEntries(
      Object.entries(set).flatMap(([key, inner]) => {
        const rest = withoutPullPolicy(inner);
        const isEmptied = isLeaf(rest) && !isLeaf(inner);
        return key === "f:imagePullPolicy" || isEmptied ? [] : [[key, rest]];
      }),
    );
  const fields = withoutStatus(fieldsV1);
  return operation === "Update" && isBuiltIn(kind) && "f:spec" in fields ? withoutPullPolicy(fields) : fields;
}
