import { findCause, isTerminal, messageOf } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import { isConflict, isInvalid } from "../../core/predicates.js";
import { cachedForm } from "../../informer/cached-form.js";
import { Done, isDone, Requeue, type Result } from "../../queue/result.js";
import type { StoredObject } from "../../resource/metadata.js";
import { RunContext } from "./context.js";
import { cleanupResult, followFinalizer } from "../../reconcile/finalizer-protocol.js";
import { isPlan, runPlan } from "../../reconcile/plan.js";
import type { Run, Unready, Waiting } from "./run.js";
import { StatusEdits } from "../../reconcile/status-edits.js";

const ENDED = new Error("This run has ended. Await every call on ctx before returning.");

/** How the user's code ended. */
interface Ending {
  readonly result: Result;
  /** Whether it got to its end, so that its reads are all that it depends on. */
  readonly finished: boolean;
  readonly failure?: { readonly error: unknown };
  /** Null leaves the ready condition as it is. */
  readonly unready: Unready | undefined | null;
  readonly statusIsBestEffort?: boolean;
}

async function callUser(run: Run, status: StatusEdits, finalizing: boolean): Promise<Ending> {
  const { definition, client } = run.env;
  const ctx = new RunContext(run, status, finalizing);
  const returned = await (finalizing ? definition.finalize?.(run.object, ctx) : definition.reconcile(run.object, ctx));
  const reason = finalizing ? "Finalizing" : "Reconciling";
  if (!isPlan(returned)) {
    const result = returned ?? Done;
    const unfinished = finalizing ? !isDone(result) : result.requeue && !(result.afterMs > 0);
    return {
      result,
      finished: true,
      unready: run.unready ?? (unfinished ? { reason, message: "the last run asked to be requeued" } : undefined),
    };
  }
  const updateStatus = (fields: unknown): void => status.set(fields as JsonObject);
  const ran = await runPlan(returned, { updateStatus, signal: run.signal, logger: run.log, clock: client.clock });
  const { outcome } = ran;
  const result = finalizing ? cleanupResult(ran) : ran.result;
  if (outcome.type === "no-op") return { result, finished: true, unready: run.unready };
  if (outcome.type === "stopped")
    return { result, finished: true, unready: run.unready ?? { reason: "Waiting", message: outcome.reason } };
  return {
    result,
    finished: false,
    unready: { reason, message: `the step "${outcome.step}" made a change` },
    statusIsBestEffort: true,
  };
}

function endingAfter(run: Run, error: unknown, finalizing: boolean): Ending {
  const waiting = findCause<Waiting>(error, "Waiting");
  if (waiting && !finalizing)
    return { result: Done, finished: true, unready: { reason: waiting.reason, message: waiting.message } };
  if (findCause(error, "Superseded")) return { result: Requeue, finished: false, unready: null };
  // A shutdown says nothing about the resource.
  if (run.aborted && !findCause(error, "TimeoutError")) return { result: Requeue, finished: false, unready: null };
  const reason = finalizing ? "FinalizeFailed" : "ReconcileFailed";
  if (isTerminal(error)) run.env.events.record(run.object, "Warning", reason, messageOf(error));
  return { result: Done, finished: false, failure: { error }, unready: { reason, message: messageOf(error) } };
}

/** Code that ignores its signal is left behind at the timeout, with a `ctx` that no longer works. */
function withinTimeout(run: Run, work: Promise<Ending>): Promise<Ending> {
  const { timeoutMs } = run.env.definition;
  return new Promise((resolve, reject) => {
    const cancel = run.env.client.clock.setTimer(timeoutMs, () => {
      const error = Object.assign(new Error(`the run took longer than its timeoutMs of ${timeoutMs}`), {
        name: "TimeoutError",
      });
      run.abort(error);
      run.end(error);
    });
    const unlink = run.onCancel((reason) => reject((cancel(), reason)));
    const settle =
      <T>(next: (value: T) => void) =>
      (value: T) =>
        next((cancel(), unlink(), value));
    work.then(settle(resolve), settle(reject));
  });
}

function setReady(run: Run, status: StatusEdits, unready: Unready | undefined): void {
  const { kind, readyCondition: type } = run.env.definition;
  if (type === undefined) return;
  const fields = kind.statusShape?.conditionFields ?? [];
  status.setCondition({
    type,
    status: unready ? "False" : "True",
    ...(fields.includes("reason") && { reason: unready?.reason ?? "Reconciled" }),
    ...(fields.includes("message") && { message: unready?.message ?? "" }),
  });
  if (kind.statusShape?.observedGeneration) status.set({ observedGeneration: run.object.metadata.generation });
}

async function writeStatus(run: Run, status: StatusEdits): Promise<void> {
  const { owner } = run;
  const reread = owner.statusInDoubt;
  owner.statusInDoubt = true;
  const { object, base, echo } = await status.write(run.ownClient, { echo: owner.statusEcho, reread });
  owner.statusInDoubt = false;
  owner.statusEcho = echo;
  if (!object || !base) return;
  // The echo starts no run, unless the write also carries someone else's change.
  for (const seen of [owner, run.readOfSelf]) {
    if (seen?.version === base.metadata.resourceVersion) seen.version = object.metadata.resourceVersion;
  }
  run.noteRewrite("", base, object, true);
}

async function step(run: Run, object: StoredObject, finalizing: boolean): Promise<Result> {
  const { definition, client } = run.env;
  if (object !== run.object) run.object = cachedForm(definition.kind, object);
  run.owner.version = object.metadata.resourceVersion;
  const status = new StatusEdits(definition.kind, run.object, client.clock);
  const ending = await withinTimeout(run, callUser(run, status, finalizing)).catch((error) =>
    endingAfter(run, error, finalizing),
  );
  run.end(ENDED);
  run.owner.replaceReads(run.reads, run.lists, ending.finished);
  run.unready = ending.unready ?? undefined;
  if (ending.unready !== null && (ending.unready || !finalizing)) setReady(run, status, ending.unready);
  try {
    if (status.pending) await writeStatus(run, status);
  } catch (error) {
    // A refused status must not keep a finalizer whose cleanup is done.
    const bestEffort = ending.statusIsBestEffort || (finalizing && !ending.failure && isDone(ending.result));
    // After a terminal failure, only this error can bring the retry that reports it.
    const retriedAnyway = ending.failure && (!isTerminal(ending.failure.error) || isInvalid(error));
    if (bestEffort || retriedAnyway) run.log.warn("The status was not written", { error });
    else if (isConflict(error)) return Requeue;
    else throw error;
  }
  if (ending.failure) throw ending.failure.error;
  return ending.result;
}

/** One whole run: the finalizer, the user's code, and the status. */
export function perform(run: Run): Promise<Result> {
  const { kind, finalizer, retiredFinalizers: retired } = run.env.definition;
  if (finalizer === undefined && retired.length === 0) {
    return run.object.metadata.deletionTimestamp ? Promise.resolve(Done) : step(run, run.object, false);
  }
  return followFinalizer(run.ownClient, kind, run.object, {
    finalizer,
    retired,
    pinUid: true,
    applyAfterAdding: true,
    apply: (object) => step(run, object, false),
    cleanup: (object) => step(run, object, true),
  });
}
