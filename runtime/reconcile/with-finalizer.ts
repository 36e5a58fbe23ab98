// The finalizer protocol for code that has no controller.
import type { Client } from "../client/client.js";
import type { MaybePromise } from "../core/async.js";
import { Done, type Result } from "../queue/result.js";
import { groupOf, isBuiltIn, type Kind, resourceName, type Stored } from "../resource/kind.js";
import type { StoredObject } from "../resource/metadata.js";
import { assertValidFinalizer, cleanupResult, FinalizerError, followFinalizer } from "./finalizer-protocol.js";
import { isPlan, type Plan, runPlan } from "./plan.js";
import { StatusEdits, type StatusFields, type StatusOf } from "./status-edits.js";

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

function defaultFinalizer(kind: Kind): string {
  const [group, name] = [groupOf(kind), resourceName(kind)];
  if (isBuiltIn(kind)) return `kubewright.dev/${kind.plural}`;
  return name.length <= 63 ? name : `${group}/${kind.plural}`;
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
