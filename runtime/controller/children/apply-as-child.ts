// One `apply`, from what the user gave to what the user gets.
import type { ObjectInit } from "../../resource/kind.js";
import { describe, type StoredObject } from "../../resource/metadata.js";
import type { ChildOptions } from "../define/context-types.js";
import { applyChild } from "./apply.js";
import type { OwnerMarks } from "./child-owner.js";
import { desiredChildFor, withoutOurLabel } from "./desired-child.js";
import { withTtlMark } from "./finished-jobs.js";
import { withImmutableHash } from "./immutable-spec.js";
import { assertRecreatable } from "./recreate/refuse-stuck-rollout.js";
import type { Child, Parent } from "./run-for-children.js";

export const CHILD_TERMINATING = "ChildTerminating";

export async function applyAsChild(
  parent: Parent,
  child: Child,
  marks: OwnerMarks,
  given: ObjectInit,
  options: ChildOptions,
): Promise<StoredObject> {
  const { kind, ref } = child;
  assertRecreatable(kind, options);
  const desired = desiredChildFor(parent.owner, marks, kind, ref, given, options);
  const applied = await applyChild(parent, child, withTtlMark(kind, withImmutableHash(kind, desired)), options);
  const { deletionTimestamp, finalizers = [] } = applied.metadata;
  if (deletionTimestamp) {
    const held = finalizers.length > 0 ? `, and is held by ${finalizers.join(", ")}` : "";
    parent.notReady(CHILD_TERMINATING, `${describe(kind, ref)} is being deleted${held}`);
  }
  return withoutOurLabel(applied);
}
