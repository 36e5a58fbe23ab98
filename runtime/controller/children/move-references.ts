// Promise: each child's owner reference names the API version that the controller uses, whether or not a run applies it.
// The garbage collector cannot follow a reference to a version that is no longer served, and would leave the child.
// Race: an orphaning delete may have taken the reference off, so the patch is guarded by the child's uid and version.
import type { Cluster } from "../../cache/cluster.js";
import { unlessNotFound } from "../../client/client.js";
import { coveringCause, explainError, findApiError } from "../../core/errors.js";
import { isConflict } from "../../core/predicates.js";
import type { Kind } from "../../resource/kind.js";
import { controllerOf, describe, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import { APPLIED_BY } from "./child-owner.js";
import { MAX_ATTEMPTS, type Parent } from "./run-for-children.js";

type Owner = Pick<Parent, "definition" | "object">;

/** Another controller of the kind may use another version, and moves the references of its own children. */
function isBehind({ definition, object }: Owner, child: StoredObject): boolean {
  const reference = controllerOf(child);
  if (reference?.uid !== object.metadata.uid || reference.apiVersion === definition.kind.apiVersion) return false;
  return (child.metadata.annotations?.[APPLIED_BY] ?? definition.name) === definition.name;
}

/** It tries every child, and then throws the first failure. */
export async function moveReferences(owner: Owner, cluster: Cluster): Promise<void> {
  const { definition, object } = owner;
  let failure: Error | undefined;
  for (const kind of definition.owns) {
    for (const child of cluster.cache(kind).controlledBy(object.metadata.uid)) {
      if (!isBehind(owner, child)) continue;
      await move(owner, cluster, kind, child.metadata).catch(async (cause: unknown) => {
        if (findApiError(cause) && (await goesUnmoved(owner, cluster, child))) return;
        const problem = `The owner reference of ${describe(kind, child.metadata)} was not moved to ${definition.kind.apiVersion}`;
        failure ??= coveringCause(new Error(`${problem}: ${explainError(cause)}`, { cause }));
      });
    }
  }
  if (failure) throw failure;
}

/** Whether the resource is being deleted, and the garbage collector can still read it by the child's reference. */
async function goesUnmoved({ definition, object }: Owner, { client }: Cluster, child: StoredObject): Promise<boolean> {
  if (!object.metadata.deletionTimestamp) return false;
  const asReferenced = { ...definition.kind, apiVersion: controllerOf(child)?.apiVersion } as Kind;
  return (await client.get(asReferenced, object.metadata).catch(() => undefined)) !== undefined;
}

async function move(owner: Owner, { client }: Cluster, kind: Kind, ref: ObjectRef): Promise<void> {
  const { apiVersion } = owner.definition.kind;
  for (let attempt = 1; ; attempt++) {
    const child = await client.get(kind, ref);
    if (!child || !isBehind(owner, child)) return;
    const { uid, resourceVersion } = child.metadata;
    const ownerReferences = child.metadata.ownerReferences?.map((it) => (it.controller ? { ...it, apiVersion } : it));
    const body = { metadata: { uid, resourceVersion, ownerReferences } };
    try {
      await client.patch(kind, ref, { type: "merge", body }).catch(unlessNotFound);
      return;
    } catch (error) {
      if (!isConflict(error) || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}
