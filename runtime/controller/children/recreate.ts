// Deletes a Job or a StatefulSet that cannot take a body, so that the apply can make it again.
// Promise: only a child whose successor the server would accept is deleted, and a StatefulSet's pods run on. The
// resource is the record of what is wanted, so after a crash at any point its next run makes the new child.
import { TerminalError } from "../../core/errors.js";
import { jsonEqual, valueAt } from "../../core/json.js";
import { isConflict } from "../../core/predicates.js";
import { type Kind, sameKind } from "../../resource/kind.js";
import { describe, type StoredObject } from "../../resource/metadata.js";
import { dryRunCreate, waitUntilGone } from "../../workloads/strategies/replace-steps.js";
import type { ChildOptions } from "../define/context-types.js";
import { Waiting } from "../define/interruptions.js";
import type { ChildBody } from "./body.js";
import type { Child, Parent } from "./parent.js";
import { assertResourceUnchanged, deleting, readResource } from "./resource-checks.js";
import { refuseReplacement } from "./refusals.js";

const JOB = { apiVersion: "batch/v1", kind: "Job" };
const STATEFUL_SET = { apiVersion: "apps/v1", kind: "StatefulSet" };
/** After that the run ends, and the child's delete starts the next. */
const WAIT_MS = 2000;

export function assertRecreatable(kind: Kind, { recreate }: ChildOptions): void {
  if (!recreate || sameKind(kind, recreate === "orphan" ? STATEFUL_SET : JOB)) return;
  throw new TerminalError('recreate is only for a Job, as true, and for a StatefulSet, as "orphan".');
}

/** A StatefulSet with another selector would not take over the pods, and they would hold its pods' names for ever. */
export function canSucceed(body: ChildBody, old: StoredObject): boolean {
  const selectorOf = (object: object): unknown => valueAt(object, ["spec", "selector"]);
  return !sameKind(old, STATEFUL_SET) || jsonEqual(selectorOf(body), selectorOf(old));
}

/** The selector may change again after the old StatefulSet has gone. */
export function assertSucceeds({ kind, ref }: Child, body: ChildBody, old: StoredObject): void {
  if (canSucceed(body, old)) return;
  const why = "spec.selector cannot be changed. Keep the old selector, by which it takes over its running pods.";
  throw new TerminalError(`Cannot make ${describe(kind, ref)} again: ${why}`);
}

export async function makeWay(
  parent: Parent,
  { kind, ref, id }: Child,
  old: StoredObject,
  body: ChildBody,
): Promise<void> {
  const { client } = parent.cluster;
  const { uid, resourceVersion, deletionTimestamp } = old.metadata;
  assertResourceUnchanged(parent, await readResource(parent), deleting(kind, old));
  await dryRunCreate(client, kind, body).catch((error) => Promise.reject(refuseReplacement(kind, ref, error)));
  parent.applied.replacing(id, old);
  const propagationPolicy = sameKind(kind, STATEFUL_SET) ? "Orphan" : "Background";
  try {
    if (!deletionTimestamp) {
      await client.delete(kind, ref, { preconditions: { uid, resourceVersion }, propagationPolicy });
    }
  } catch (error) {
    if (isConflict(error)) return;
    throw error;
  }
  if (!(await waitUntilGone(client, kind, ref, uid, { limitMs: WAIT_MS }))) {
    throw new Waiting("Recreating", `the old ${describe(kind, ref)} is still being deleted`);
  }
}
