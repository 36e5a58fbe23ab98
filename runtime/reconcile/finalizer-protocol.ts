// Promise: the finalizer is in place before the first `apply`, and goes only after a finished `cleanup`.
// Race: other controllers edit the same list. Each patch first tests what it expects to find, so a lost race changes
// nothing and gives `Requeue`.
//
//   Has the finalizer   Being deleted   What happens
//   no                  no              It is added.
//   yes                 no              Retired names are removed, and `apply` runs.
//   yes                 yes             `cleanup` runs. If that finishes, the finalizer is removed.
//   no                  yes             Nothing.
import type { Client } from "../client/client.js";
import { findApiError, messageOf } from "../core/errors.js";
import { isConflict, isInvalid, isNotFound } from "../core/predicates.js";
import { Done, isDone, Requeue, type Result } from "../queue/result.js";
import type { Kind } from "../resource/kind.js";
import type { StoredObject } from "../resource/metadata.js";
import type { PlanOutcome } from "./plan.js";

/** Which step of `reconcileWithFinalizer` failed. */
export type FinalizerErrorKind =
  "ApplyFailed" | "CleanupFailed" | "AddFinalizer" | "RemoveFinalizer" | "UnnamedObject" | "InvalidFinalizer";

/** A failure of `reconcileWithFinalizer`. `cause` is the user's error or the API's. */
export class FinalizerError extends Error {
  override readonly name = "FinalizerError";
  readonly kind: FinalizerErrorKind;

  constructor(kind: FinalizerErrorKind, message: string, cause?: unknown) {
    super(cause === undefined ? message : `${message}: ${messageOf(cause)}`, { cause });
    this.kind = kind;
  }
}

const PATH = "/metadata/finalizers";
const QUALIFIED_NAME = /^((?=[^/]{1,253}\/)[a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;

export function assertValidFinalizer(name: string): void {
  if (QUALIFIED_NAME.test(name)) return;
  throw new FinalizerError(
    "InvalidFinalizer",
    `${JSON.stringify(name)} is not a finalizer name. Use a form such as example.com/cleanup.`,
  );
}

/** A failed `test` is a 422 that names no field. An object whose deletion has begun refuses new finalizers. */
function lostRace(error: unknown): boolean {
  const causes = findApiError(error)?.causes ?? [];
  const raced = causes.every(
    ({ reason, field }) => reason === "FieldValueForbidden" && field === "metadata.finalizers",
  );
  const byWebhook = messageOf(error).includes("denied the request");
  return isConflict(error) || (isInvalid(error) && raced && !byWebhook);
}

/** Cleanup is finished only by a plan that reaches its end with nothing to change, whatever its result. */
export function cleanupResult({ outcome, result }: { outcome: PlanOutcome; result: Result }): Result {
  return outcome.type !== "no-op" && isDone(result) ? Requeue : result;
}

interface Steps {
  /** Undefined when there are only retired names to drop. */
  readonly finalizer: string | undefined;
  readonly retired: readonly string[];
  readonly pinUid: boolean;
  /** Whether to go straight on to `apply`, rather than wait for the event that adding the finalizer causes. */
  readonly applyAfterAdding: boolean;
  readonly signal?: AbortSignal | undefined;
  apply(object: StoredObject): Promise<Result>;
  cleanup(object: StoredObject): Promise<Result>;
}

/** What came of a patch to the list. If it did not land, `result` ends the run. */
type Patched =
  { readonly landed: true; readonly object: StoredObject } | { readonly landed: false; readonly result: Result };

function additionOf(finalizer: string, held: readonly string[]): object[] {
  if (held.length === 0) {
    return [
      { op: "test", path: PATH, value: null },
      { op: "add", path: PATH, value: [finalizer] },
    ];
  }
  return [
    { op: "test", path: PATH, value: held },
    { op: "add", path: `${PATH}/-`, value: finalizer },
  ];
}

/** From the back, so that each index still holds. A name may be listed twice. */
function removalOf(names: readonly string[], held: readonly string[]): object[] {
  return held
    .map((value, index) => ({ value, path: `${PATH}/${index}` }))
    .filter(({ value }) => names.includes(value))
    .reverse()
    .flatMap(({ value, path }) => [
      { op: "test", path, value },
      { op: "remove", path },
    ]);
}

function heldBy(object: StoredObject): readonly string[] {
  return object.metadata.finalizers ?? [];
}

/** The table above. Errors of `apply` and `cleanup` come out as they are. */
export async function followFinalizer(client: Client, kind: Kind, found: StoredObject, steps: Steps): Promise<Result> {
  const { finalizer, retired, signal } = steps;
  const assertNamed = (): void => {
    if (!found.metadata.name) throw new FinalizerError("UnnamedObject", `This ${kind.kind} has no metadata.name`);
  };
  const patch = async (object: StoredObject, verb: "add" | "remove", operations: object[]): Promise<Patched> => {
    if (operations.length === 0) return { landed: true, object };
    const pin = steps.pinUid ? [{ op: "test", path: "/metadata/uid", value: found.metadata.uid }] : [];
    const options = { type: "json", body: [...pin, ...operations], fieldManager: "", signal } as const;
    try {
      return { landed: true, object: await client.patch(kind, object.metadata, options) };
    } catch (error) {
      if (isNotFound(error)) return { landed: false, result: Done };
      if (lostRace(error)) return { landed: false, result: Requeue };
      const step = verb === "add" ? "AddFinalizer" : "RemoveFinalizer";
      throw new FinalizerError(step, `Cannot ${verb} the finalizer`, error);
    }
  };

  if (found.metadata.deletionTimestamp) {
    const ours = finalizer === undefined ? retired : [finalizer, ...retired];
    if (!heldBy(found).some((name) => ours.includes(name))) return Done;
    assertNamed();
    const result = finalizer === undefined ? Done : await steps.cleanup(found);
    if (!isDone(result)) return result;
    const released = await patch(found, "remove", removalOf(ours, heldBy(found)));
    return released.landed ? Done : released.result;
  }

  let object = found;
  if (finalizer !== undefined && !heldBy(object).includes(finalizer)) {
    assertNamed();
    const added = await patch(object, "add", additionOf(finalizer, heldBy(object)));
    if (!added.landed) return added.result;
    if (!steps.applyAfterAdding) return Done;
    object = added.object;
  }
  const outdated = retired.filter((name) => name !== finalizer);
  const tidied = await patch(object, "remove", removalOf(outdated, heldBy(object)));
  if (!tidied.landed) return tidied.result;
  return tidied.object.metadata.deletionTimestamp ? Requeue : steps.apply(tidied.object);
}
