// Reads the server's refusals of an apply.
import { findApiError, TerminalError } from "../../core/errors.js";
import { isConflict, isInvalid } from "../../core/predicates.js";
import { isSecret, type Kind } from "../../resource/kind.js";
import { describe, type ObjectRef } from "../../resource/metadata.js";

const causesOf = (error: unknown): NonNullable<ReturnType<typeof findApiError>>["causes"] =>
  findApiError(error)?.causes ?? [];

/** The object changed, went or came back since we looked. */
export function guardFailed(error: unknown): boolean {
  return isConflict(error) || (isInvalid(error) && causesOf(error).some(({ field }) => field === "metadata.uid"));
}

export function immutableFields(error: unknown): string[] {
  const immutable = /immutable|may not change|updates to \w+ spec|may not be changed/i;
  const causes = isInvalid(error) ? causesOf(error).filter(({ message = "" }) => immutable.test(message)) : [];
  return [...new Set(causes.map(({ field = "" }) => field))];
}

/** Makes a refusal that no retry can mend terminal. Other errors come back as they are. */
export function explainRefusal(kind: Kind, ref: ObjectRef, error: unknown): unknown {
  const refusal = findApiError(error);
  // An unknown field or a repeated key is a 500, though it is as permanent as a 422.
  if (!refusal || !(isInvalid(error) || refusal.message.includes("failed to create typed patch object"))) return error;
  const start = `Cannot apply ${describe(kind, ref)}`;
  const immutable = immutableFields(error);
  if (immutable.length > 0) {
    const fix = kind.kind === "Job" ? "Apply it with { recreate: true }." : "Delete the object, or give it a new name.";
    return new TerminalError(`${start}: ${immutable.join(", ")} cannot be changed. ${fix}`, { cause: error });
  }
  // The server quotes the values that it refuses.
  if (isSecret(kind)) {
    return new TerminalError(
      `${start}: the server refused ${
        causesOf(error)
          .map(({ field }) => field)
          .join(", ") || "its fields"
      }.`,
    );
  }
  return new TerminalError(`${start}: ${refusal.message}`, { cause: error });
}
