// The child that takes another's place: what it holds, and who owns which of its fields.
// Promise: it has all that an apply to the old child would have kept, and each field stays its writer's.
// Race: whoever makes an object owns all of it, and our next apply would remove the others' fields. So the successor
// carries the old owners in an annotation, which no apply gets past until they are put back.
import type { Client } from "../../../client/client.js";
import { isObject, type JsonObject, own } from "../../../core/json.js";
import { isInvalid } from "../../../core/predicates.js";
import { type Kind, sameKind } from "../../../resource/kind.js";
import { Job } from "../../../resource/kinds.generated.js";
import { controllerOf, type StoredObject } from "../../../resource/metadata.js";
import type { Replacement } from "../../records/child-entries.js";
import type { ChildBody, DesiredChild } from "../desired-child.js";
import { appliedFields, entriesOf, type FieldSet, isApplyOf, type ManagerEntry, subtract } from "../field-sets.js";
import { combineSpecs, specOf, withAnnotation, withStoredImmutablePart } from "../immutable-spec.js";
import { mergeBody } from "../repair/predict-apply.js";
import { everyonesFields, ownedPart, ownershipOfField, union } from "../owned-fields.js";
import { ordinalOf, podsOf, type StoredSet } from "./stateful-set.js";

export const MANAGED_FIELDS = "kubewright.dev/managed-fields";

export type Successor = Replacement["successor"];

/** The server merges the body with the old child, in a dry run that leaves the immutable fields alone. */
export async function successorOf(
  client: Client,
  kind: Kind,
  desired: DesiredChild,
  old: StoredObject,
): Promise<Successor> {
  const { fieldManager } = client.parts;
  const body = withStoredImmutablePart(kind, desired.once.ownedIn(desired.body, old, fieldManager), old, fieldManager);
  const { uid, resourceVersion } = old.metadata;
  const guarded = { ...body, metadata: { ...body.metadata, uid, resourceVersion } };
  try {
    return asNew(kind, desired, old, await client.apply(kind, guarded, { force: true, dryRun: true }));
  } catch (error) {
    // The new mutable fields may be valid only beside the new immutable ones.
    if (!isInvalid(error)) throw error;
    return estimatedSuccessor(kind, desired, old, fieldManager);
  }
}

/** As `successorOf`, where the server cannot be asked. */
export function estimatedSuccessor(kind: Kind, desired: DesiredChild, old: StoredObject, manager: string): Successor {
  const merged = mergeBody(old, desired.once.keptIn(desired.body, old), manager).object as unknown as StoredObject;
  const managedFields = entriesOf(old.metadata).filter((entry) => !isApplyOf(manager, entry));
  return asNew(kind, desired, old, { ...merged, metadata: { ...merged.metadata, managedFields } });
}

/** Finalizers are left out, as their owners have let the old child go. */
function asNew(kind: Kind, { body, once }: DesiredChild, old: StoredObject, merged: StoredObject): Successor {
  const wanted = once.keptIn(body, old);
  const { name, namespace, annotations, ownerReferences } = merged.metadata;
  const ownership = everyonesFields(merged.metadata);
  const owned = (path: readonly string[], value: unknown): JsonObject => ({
    ...(ownedPart(value, path.reduce(ownershipOfField, ownership)) as JsonObject | undefined),
  });
  // What nobody owns in a Job was derived from the old one. In a pod template it must stay, or the pods would restart.
  const mutable = sameKind(kind, Job) ? { ...specOf(wanted), ...owned(["spec"], specOf(merged)) } : specOf(merged);
  const labels = { ...owned(["metadata", "labels"], merged.metadata.labels), ...wanted.metadata.labels };
  const managedFields = entriesOf(merged.metadata).filter(({ subresource }) => subresource !== "status");
  const { finalizers } = body.metadata;
  return {
    apiVersion: kind.apiVersion,
    kind: kind.kind,
    metadata: { name, namespace, labels, annotations, ownerReferences, finalizers, managedFields },
    spec: combineSpecs(kind, { mutable, immutable: specOf(wanted) }),
  } as unknown as Successor;
}

/**
 * With no record, pods that have outlived a StatefulSet are all that tells of its scale. Where the scale is not ours to
 * set, the successor keeps them all. Undefined if there are no such pods.
 */
export async function successorForPods(
  client: Client,
  kind: Kind,
  { body, once }: DesiredChild,
): Promise<Successor | undefined> {
  const successor = { ...body, apiVersion: kind.apiVersion, kind: kind.kind } as Successor;
  const set = successor as unknown as StoredSet;
  const pods = set.spec?.selector ? (await podsOf(client, set)).filter((pod) => !controllerOf(pod)) : [];
  if (pods.length === 0) return undefined;
  const last = pods.reduce((most, pod) => Math.max(most, ordinalOf(pod, set.metadata.name) ?? 0), 0);
  const replicas = last + 1 - (set.spec.ordinals?.start ?? 0);
  if (specOf(once.without(body))?.replicas !== undefined || replicas <= (set.spec.replicas ?? 1)) return successor;
  const scaler = {
    manager: "unknown-scaler",
    operation: "Update",
    apiVersion: kind.apiVersion,
    fieldsType: "FieldsV1",
  };
  const managedFields = [{ ...scaler, fieldsV1: { "f:spec": { "f:replicas": {} } } }];
  return { ...successor, metadata: { ...successor.metadata, managedFields }, spec: { ...set.spec, replicas } };
}

/** What is applied to make the successor. */
export function bodyOf(successor: ChildBody): ChildBody {
  const { managedFields = [], ...metadata } = successor.metadata;
  return withAnnotation({ ...successor, metadata }, MANAGED_FIELDS, JSON.stringify(managedFields));
}

export function awaitsOwners({ metadata }: StoredObject): boolean {
  return metadata.annotations?.[MANAGED_FIELDS] !== undefined;
}

/** Gives each field of a new successor back to its writer. It fails with a conflict if `made` is out of date. */
export function restoreOwners(client: Client, kind: Kind, made: StoredObject): Promise<StoredObject> {
  const { fieldManager } = client.parts;
  const earlier = parseEntries(made.metadata.annotations?.[MANAGED_FIELDS]);
  const others = earlier.filter((entry) => !isApplyOf(fieldManager, entry));
  const oursBefore = appliedFields(fieldManager, { managedFields: earlier });
  const oursOf = (everything: FieldSet): FieldSet => {
    if (!oursBefore) return others.reduce((left, { fieldsV1 }) => subtract(left, fieldsV1) ?? {}, everything);
    const specs = { mutable: own(oursBefore, "f:spec"), immutable: own(everything, "f:spec") };
    return { ...oursBefore, "f:spec": combineSpecs(kind, specs, "f:") as FieldSet };
  };
  const present = entriesOf(made.metadata).map((entry) => {
    const { fieldsV1 = {} } = entry;
    if (isApplyOf(fieldManager, entry)) return { ...entry, fieldsV1: oursOf(fieldsV1) };
    // That writer has written to the successor already.
    const before = others.find((other) => isSameWriter(entry, other));
    return before ? { ...entry, fieldsV1: union(fieldsV1, before.fieldsV1) } : entry;
  });
  const managedFields = [...present, ...others.filter((other) => !present.some((it) => isSameWriter(it, other)))];
  const { resourceVersion } = made.metadata;
  const body = { metadata: { resourceVersion, managedFields, annotations: { [MANAGED_FIELDS]: null } } };
  return client.patch(kind, made.metadata, { type: "merge", body });
}

function isSameWriter(a: ManagerEntry, b: ManagerEntry): boolean {
  return a.manager === b.manager && a.operation === b.operation && a.subresource === b.subresource;
}

/** Anyone who can edit the child can write anything here. */
function parseEntries(text = "[]"): ManagerEntry[] {
  try {
    return [JSON.parse(text) as unknown].flat().filter(isObject);
  } catch {
    return [];
  }
}
