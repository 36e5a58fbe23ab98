import type { Client } from "../client/client.js";
import type { MaybePromise } from "../core/async.js";
import { findApiError, messageOf } from "../core/errors.js";
import { isConflict, isInvalid, isNotFound } from "../core/predicates.js";
import { Done, isDone, Requeue, type Result } from "../queue/result.js";
import { groupOf, type Kind, resourceName, type Stored } from "../resource/kind.js";
import type { StoredObject } from "../resource/metadata.js";
import { isPlan, type Plan, type PlanOutcome, runPlan } from "./plan.js";
import { StatusEdits, type StatusFields, type StatusOf } from "./status-edits.js";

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

/** What `reconcile`, `finalize`, `apply` and `cleanup` may return. */
export type Reconciled<K extends Kind> = MaybePromise<Result | Plan<unknown, StatusFields<StatusOf<K>>> | void>;

/** Options of `reconcileWithFinalizer`. */
export interface FinalizerOptions<K extends Kind> {
  /** Default: the CRD's name, or `kubewright.dev/<plural>` for a built-in kind, which needs a slash. */
  readonly finalizer?: string | undefined;
  /** Earlier names. They are removed once `finalizer` is in place, and count as it on an object being deleted. */
  readonly retiredFinalizers?: readonly string[] | undefined;
  /** Runs while the object has the finalizer and is not being deleted. */
  readonly apply: (object: Stored<K>) => Reconciled<K>;
  /** Runs while the object is being deleted, perhaps many times. Anything but `Done` or nothing keeps the finalizer. */
  readonly cleanup: (object: Stored<K>) => Reconciled<K>;
  /** Starts each patch with a test of the uid, so that it cannot land on a new object of the same name. */
  readonly pinUid?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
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

function defaultFinalizer(kind: Kind): string {
  const [group, name] = [groupOf(kind), resourceName(kind)];
  if (!group.includes(".") || /^[a-z.]+\.k8s\.io$/.test(group)) return `kubewright.dev/${kind.plural}`;
  return name.length <= 63 ? name : `${group}/${kind.plural}`;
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

/** The state table. Errors of `apply` and `cleanup` come out as they are. */
export async function followFinalizer(client: Client, kind: Kind, object: StoredObject, steps: Steps): Promise<Result> {
  const { finalizer, retired, signal } = steps;
  const { name, uid } = object.metadata;
  const held = (): readonly string[] => object.metadata.finalizers ?? [];
  const assertNamed = (): void => {
    if (!name) throw new FinalizerError("UnnamedObject", `This ${kind.kind} has no metadata.name`);
  };
  /** Gives the result that ends the run, if the patch did not land. */
  const patch = async (errorKind: FinalizerErrorKind, operations: object[]): Promise<Result | undefined> => {
    const body = steps.pinUid ? [{ op: "test", path: "/metadata/uid", value: uid }, ...operations] : operations;
    try {
      object = await client.patch(kind, object.metadata, { type: "json", body, fieldManager: "", signal });
      return undefined;
    } catch (error) {
      if (isNotFound(error)) return Done;
      if (lostRace(error)) return Requeue;
      throw new FinalizerError(
        errorKind,
        `Cannot ${errorKind === "AddFinalizer" ? "add" : "remove"} the finalizer`,
        error,
      );
    }
  };
  const remove = async (names: readonly string[]): Promise<Result | undefined> => {
    // From the back, so that each index still holds. A name may be listed twice.
    const operations = held()
      .map((value, index) => ({ value, path: `${PATH}/${index}` }))
      .filter(({ value }) => names.includes(value))
      .reverse()
      .flatMap(({ value, path }) => [
        { op: "test", path, value },
        { op: "remove", path },
      ]);
    return operations.length > 0 ? patch("RemoveFinalizer", operations) : undefined;
  };

  if (object.metadata.deletionTimestamp) {
    const ours = finalizer === undefined ? retired : [finalizer, ...retired];
    if (!held().some((it) => ours.includes(it))) return Done;
    assertNamed();
    const result = finalizer === undefined ? Done : await steps.cleanup(object);
    return isDone(result) ? ((await remove(ours)) ?? Done) : result;
  }
  if (finalizer !== undefined && !held().includes(finalizer)) {
    assertNamed();
    const ended = await patch(
      "AddFinalizer",
      held().length === 0
        ? [
            { op: "test", path: PATH, value: null },
            { op: "add", path: PATH, value: [finalizer] },
          ]
        : [
            { op: "test", path: PATH, value: held() },
            { op: "add", path: `${PATH}/-`, value: finalizer },
          ],
    );
    if (ended || !steps.applyAfterAdding) return ended ?? Done;
  }
  const ended = retired.length > 0 ? await remove(retired.filter((it) => it !== finalizer)) : undefined;
  return ended ?? (object.metadata.deletionTimestamp ? Requeue : steps.apply(object));
}

/**
 * Adds the finalizer before the first `apply`, and removes it after a finished `cleanup`. Each patch tests what it
 * expects to find, so it never disturbs another controller's entry; a lost race gives `Requeue`.
 */
export async function reconcileWithFinalizer<K extends Kind>(
  client: Client,
  kind: K,
  object: NoInfer<Stored<K>>,
  options: NoInfer<FinalizerOptions<K>>,
): Promise<Result> {
  const { finalizer = defaultFinalizer(kind), retiredFinalizers: retired = [], pinUid = false, signal } = options;
  assertValidFinalizer(finalizer);
  const call = async (step: "apply" | "cleanup", current: StoredObject): Promise<Result> => {
    const updateStatus = (fields: unknown): Promise<unknown> => {
      const edits = new StatusEdits(kind, current, client.clock);
      edits.set(fields as Record<string, unknown>);
      return edits.write(client, { signal });
    };
    try {
      const returned = await options[step](current);
      if (!isPlan(returned)) return returned ?? Done;
      const ran = await runPlan(returned, { updateStatus, signal, logger: client.logger, clock: client.clock });
      return step === "cleanup" ? cleanupResult(ran) : ran.result;
    } catch (error) {
      throw new FinalizerError(step === "apply" ? "ApplyFailed" : "CleanupFailed", `The ${step} step failed`, error);
    }
  };
  return followFinalizer(client, kind, object, {
    finalizer,
    retired,
    pinUid,
    signal,
    applyAfterAdding: false,
    apply: (current) => call("apply", current),
    cleanup: (current) => call("cleanup", current),
  });
}
