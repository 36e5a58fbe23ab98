// Reads the server's refusals of an apply, and words them for the user.
import { ApiError, coveringCause, findApiError, type StatusCause, TerminalError } from "../../core/errors.js";
import { isObject, isSubset, type JsonObject, valueAt } from "../../core/json.js";
import { isConflict, isInvalid, isNotFound } from "../../core/predicates.js";
import { isBuiltIn, isSecret, type Kind } from "../../resource/kind.js";
import { describe, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import type { ChildBody } from "./desired-child.js";
import { type Path, stepsOf } from "./repair/object-paths.js";

/** How the server words a change that no update can make, though a new object could have the value. */
const IMMUTABLE = [
  /immutable|may not change|may not be (changed|updated)|cannot change|updates to [\w ]+ (spec|are forbidden)/i,
  // A Pod's containers, annotations and tolerations.
  /may not (add or remove containers|(add|remove or update) (AppArmor|mirror pod) annotation)|can not be modified/,
  // A Pod's scheduling gates, and where a gated Pod may run.
  /only (deletion is|additions (to \S+ )?are) allowed|no additions\/deletions/,
  // A Pod's deadline can only get shorter, and a claim can only grow.
  /(less than|or equal to) previous value|less than status\.capacity|must not update from a positive integer/,
  // A claim's VolumeAttributesClass.
  /update (from non-nil value )?to (nil|(an )?empty string) is forbidden/,
  // A CRD's transition rule that has no message of its own.
  /failed rule: (self ?== ?oldSelf|oldSelf ?== ?self)$/,
];

function causesOf(error: unknown): readonly StatusCause[] {
  return findApiError(error)?.causes ?? [];
}

/** The server ignores a version when the object is absent, and no real object has this one. So it means create-only. */
export const ONLY_IF_ABSENT = { resourceVersion: "1" };

/** The object changed, went or came back since we looked. */
export function guardFailed(error: unknown): boolean {
  return isConflict(error) || (isInvalid(error) && causesOf(error).some(({ field }) => field === "metadata.uid"));
}

/** A key with nothing under it is null in YAML. A create drops such a field if its CRD takes no null, and an apply is refused. */
export function refusedNulls(error: unknown, body: ChildBody): Path[] {
  const mistyped = isInvalid(error) ? causesOf(error).filter(({ reason }) => reason === "FieldValueTypeInvalid") : [];
  return mistyped
    .map(({ field }) => stepsOf(field))
    .filter((path) => typeof path.at(-1) === "string" && valueAt(body, path) === null);
}

/** A policy's denial names no field. Its text is free, and the policy can go away. A quoted value is free text too. */
function immutableCauses(error: unknown): StatusCause[] {
  const saysImmutable = ({ message = "" }: StatusCause): boolean =>
    IMMUTABLE.some((words) => words.test(message.replace(/"(\\.|[^"\\])*"/g, "")));
  return isInvalid(error) ? causesOf(error).filter((cause) => cause.field && saysImmutable(cause)) : [];
}

export function immutableFields(error: unknown): string[] {
  return [...new Set(immutableCauses(error).map(({ field = "" }) => field))];
}

/** No retry can mend it, so it is terminal. */
export function refuseImmutable(kind: Kind, body: ChildBody, current: StoredObject, error: unknown): TerminalError {
  const fields = immutableCauses(error).flatMap((cause) =>
    cause.field === "spec" ? changedInSpec(body, current, cause) : [cause.field],
  );
  const problem = `Cannot apply ${describe(kind, current.metadata)}: ${[...new Set(fields)].join(", ")} cannot be changed.`;
  const cause = isSecret(kind) ? undefined : error;
  return coveringCause(new TerminalError(`${problem} ${adviceFor(kind, fields)}`, { cause }));
}

/** For some kinds the server blames the whole `spec`. Its message then quotes the fields that may change. */
function changedInSpec(body: ChildBody, current: StoredObject, { message = "" }: StatusCause): string[] {
  const [wanted, live] = [body.spec, valueAt(current, ["spec"])];
  if (!isObject(wanted) || !isObject(live)) return ["spec"];
  const fixed = (spec: JsonObject): string[] => Object.keys(spec).filter((key) => !message.includes(`'${key}'`));
  const changed = fixed(wanted).filter((key) => !isSubset(wanted[key], live[key]));
  const dropped = fixed(live).filter((key) => wanted[key] === undefined && typeof live[key] === "object");
  const keys = changed.length > 0 ? changed : dropped;
  return keys.length > 0 ? keys.map((key) => `spec.${key}`) : ["spec"];
}

function adviceFor(kind: Kind, fields: readonly unknown[]): string {
  switch (isBuiltIn(kind) && kind.kind) {
    case "Job":
      return "Apply it with { recreate: true }.";
    case "StatefulSet":
      return fields.includes("spec.selector")
        ? "Keep the old selector, or give it a new name and move the data."
        : 'Keep the old value, or apply it with { recreate: "orphan" }, which keeps its pods running.';
    case "PersistentVolumeClaim":
      return "Only the storage of a bound claim can grow. Wait for that, keep the old value, or make a new claim.";
    case "PersistentVolume":
      return "Keep the old value, or give it a new name and move the data.";
    default:
      return "Delete the object, or give it a new name.";
  }
}

/** The old object cannot be changed, and the new one would be refused. */
export function refuseReplacement(kind: Kind, ref: ObjectRef, error: unknown): unknown {
  const explained = explainRefusal(kind, ref, error);
  if (!isInvalid(error) || !causesOf(error).some(({ field }) => field)) return explained;
  return new TerminalError((explained as Error).message, { cause: explained });
}

/** Names the child in the server's refusal. Most pass by themselves, as a port in use does, and so are retried. */
export function explainRefusal(kind: Kind, ref: ObjectRef, error: unknown): unknown {
  if (!(error instanceof ApiError)) return error;
  // An unknown field or a repeated key is a 500. A CRD may yet gain the field, and a built-in kind will not.
  const isMalformed = error.message.includes("failed to create typed patch object");
  // The server quotes the values that it refuses.
  const mayQuoteData = isSecret(kind) && (isMalformed || isInvalid(error) || error.code === 400);
  const causes = mayQuoteData ? error.causes.map(({ field, reason }) => ({ field, reason })) : error.causes;

  let why = error.message;
  if (mayQuoteData) {
    why = `the server refused ${causes.flatMap(({ field }) => field ?? []).join(", ") || "its fields"}.`;
  }
  // An apply makes what is missing, so only its namespace or its kind can be.
  else if (isNotFound(error) && !why.startsWith("namespaces ")) {
    why = `the server does not serve ${kind.apiVersion} ${kind.kind}. Install its CRD.`;
  }

  const { code, reason, retryAfter } = error;
  const named = new ApiError({
    code,
    reason,
    retryAfter,
    causes,
    message: `Cannot apply ${describe(kind, ref)}: ${why}`,
  });
  return isMalformed && isBuiltIn(kind) ? new TerminalError(named.message, { cause: named }) : named;
}
