// What lies beneath an `ObjectOverlay`: a server that stores nothing, and says what each write would come to.
import type { ApiBackend, ApiCall } from "../../runtime/client/backend.js";
import type { Caller } from "../../runtime/client/transport/requester.js";
import { ApiError, type StatusCause } from "../../runtime/core/errors.js";
import { valueAt } from "../../runtime/core/json.js";
import { isBuiltIn } from "../../runtime/resource/kind.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";

export type Deletion = "alone" | "with-dependents";

/** An object that the run has written. */
export interface Entry {
  /** As it was before the run. Undefined if it did not exist. */
  readonly live: StoredObject | undefined;
  /** As the run has left it. */
  readonly now: StoredObject | undefined;
  /** How the run has deleted it, if it has. */
  readonly deleted?: Deletion | undefined;
  /** The fields that each manager is known to have applied. */
  readonly applied?: ReadonlyMap<string, unknown> | undefined;
  /** Set if its content has had only applies by this manager. The next of those replaces them whole. */
  readonly onlyAppliedBy?: string | undefined;
  /** Whether the run has written its `managedFields`, to take fields over. */
  readonly hasNewOwners?: boolean | undefined;
}

export interface WriteOutcome {
  readonly answer: unknown;
  /** Undefined if the write changes no object that can be shown. */
  readonly entry?: Entry;
}

/** What the run has written so far. */
export type Written = (target: Pick<ApiCall, "kind" | "ref">) => Entry | undefined;

/** Its `call` gets only reads, and only of objects that the run has not written. */
export interface SimulatedServer extends ApiBackend {
  write(call: ApiCall, written: Written, caller: Caller): Promise<WriteOutcome>;
  /** Hears of an answer that may not be the real one. It throws if it has no way to say so. */
  warn(caveat: string): void;
}

/** Stands in the place of an answer that would be a guess. */
export class CannotSimulate extends Error {
  override readonly name = "CannotSimulate";
  /** Such as `the answer to its exec in shop/db-0`. */
  readonly what: string;

  constructor(what: string) {
    super(`A simulated run cannot work out ${what}.`);
    this.what = what;
  }
}

export function refusal(code: number, reason: string, message: string, causes?: StatusCause[]): ApiError {
  return new ApiError({ code, reason, message, causes });
}

export function notFound({ kind, ref }: ApiCall): ApiError {
  return refusal(404, "NotFound", `${kind.plural} "${ref.name}" not found`);
}

/** Refuses what the server does before it looks at the body, such as a change of an object that does not exist. */
export function assertPossible(call: ApiCall, object: StoredObject | undefined): void {
  const { verb, kind, ref, subresource, patchType } = call;
  if (patchType === "strategic" && !isBuiltIn(kind)) {
    throw refusal(415, "UnsupportedMediaType", `${kind.plural} are custom resources, which take no strategic patch`);
  }
  const creates = verb === "create" && !subresource;
  if (object && creates) throw refusal(409, "AlreadyExists", `${kind.plural} "${ref.name}" already exists`);
  if (!object && !creates && (verb !== "apply" || subresource)) throw notFound(call);
}

/** `body` holds the options of the delete. */
export function afterDelete(live: StoredObject | undefined, body: unknown): Entry {
  const deleted = valueAt(body, ["propagationPolicy"]) === "Orphan" ? "alone" : "with-dependents";
  return { live, now: undefined, deleted };
}

/** The outcome of a delete of an object whose state is known here. */
export function deletionOf(call: ApiCall, { live, now }: Entry): WriteOutcome {
  const uid = now?.metadata.uid;
  if ((valueAt(call.body, ["preconditions", "uid"]) ?? uid) !== uid) {
    throw refusal(409, "Conflict", "Precondition failed: the UID in the precondition is not the object's");
  }
  return { answer: { kind: "Status", details: { uid } }, entry: afterDelete(live, call.body) };
}
