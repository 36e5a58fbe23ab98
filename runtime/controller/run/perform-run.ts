// One whole run: the finalizer, the user's code, and the status, in that order.
import { explainError, findCause, isTerminal } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import { isConflict, isInvalid } from "../../core/predicates.js";
import { Done, isDone, Requeue, requeueAfter, type Result } from "../../queue/result.js";
import { FinalizerError, followFinalizer } from "../../reconcile/finalizer-protocol.js";
import { isPlan, type Plan, runPlan } from "../../reconcile/plan.js";
import type { StatusEdits } from "../../reconcile/status-edits.js";
import type { StoredObject } from "../../resource/metadata.js";
import { withoutOurLabel } from "../children/desired-child.js";
import type { Children } from "../children/children.js";
import { moveReferences } from "../children/move-references.js";
import { holdsRetiredFinalizer } from "../define/definition.js";
import { abandonCommand, asksToAbandon } from "../records/annotations.js";
import { describeInventory } from "../records/inventory.js";
import { describeThing } from "../records/things.js";
import { RunContext } from "./context.js";
import type { Unready } from "./journal.js";
import { releaseAbandonedMarker, releaseRetiredMarkers } from "./left-markers.js";
import { type Outcome, outcomeOfPlan, outcomeOfResult, outcomeOfThrow, type Phase } from "./outcome.js";
import { concludeReady } from "./readiness.js";
import type { Run } from "./run.js";
import { markIfStalled } from "./stalled.js";
import { isRefusal, newEdits, reportRefusal, writeStatus } from "./status.js";

const NOT_MOVED = "OwnerReferenceNotMoved";
const RETRY_RECORDED_MS = 10_000;
const RETRY_REFERENCES_MS = 60_000;
/** What `finalize` has read wakes it sooner. */
const RETRY_FINALIZE_MS = 60_000;

/** `onFinalized` is awaited once `finalize` has finished, before the finalizer is removed. */
export async function perform(run: Run, onFinalized: () => unknown): Promise<Result> {
  const { kind, finalizer, retiredFinalizers: retired } = run.definition;
  if (finalizer === undefined && retired.length === 0) {
    return run.object.metadata.deletionTimestamp ? Done : runPhase(run, "reconcile", run.object);
  }
  if (holdsRetiredFinalizer(run.definition, run.object)) await releaseRetiredMarkers(run);
  try {
    return await followFinalizer(run.ownClient, kind, run.object, {
      finalizer,
      retired,
      pinUid: true,
      applyAfterAdding: true,
      apply: (object) => runPhase(run, "reconcile", object),
      async cleanup(object) {
        const result = await runPhase(run, "finalize", object);
        if (!isDone(result)) return result;
        await releaseRetiredMarkers(run);
        await onFinalized();
        return result;
      },
    });
  } catch (error) {
    // The user's own `reconcileWithFinalizer` throws these too, but a run that failed so has been concluded as unready.
    const isOurPatch = run.journal.unready === undefined && error instanceof FinalizerError;
    if (isOurPatch && isRefusal(error)) {
      await reportRefusal(run, "FinalizerRefused", "The finalizers were not changed", error.cause);
    }
    throw error;
  }
}

/** For a resource that has gone with our finalizer. It has no status to write, and no finalizer to remove. */
export async function finalizeLastState(run: Run): Promise<Result> {
  return resultOf(await runUserCode(run, "finalize", newEdits(run)));
}

/** For a resource that we have been running, and on which the filter now throws. */
export async function failOnFilter(run: Run, error: unknown): Promise<Result> {
  await reportRefusal(run, "FilterFailed", "The filter failed", error);
  throw error;
}

/** For a record that could not be written before the run. A terminal failure is not retried, so it must show. */
export async function failOnRecord(run: Run, error: unknown): Promise<never> {
  if (isTerminal(error)) await reportRefusal(run, "RecordUnreadable", "The resource was not reconciled", error);
  throw error;
}

/** For a resource that fails the filter. Where the controller has a finalizer, that takes the retired ones' place. */
export async function replaceRetiredFinalizers(run: Run): Promise<Result> {
  await releaseRetiredMarkers(run);
  const { kind, finalizer, retiredFinalizers: retired } = run.definition;
  const nothing = (): Promise<Result> => Promise.resolve(Done);
  const steps = { finalizer, retired, pinUid: true, applyAfterAdding: true, apply: nothing, cleanup: nothing };
  return followFinalizer(run.ownClient, kind, run.object, steps);
}

async function runPhase(run: Run, phase: Phase, object: StoredObject): Promise<Result> {
  run.updateResource(object);
  if (phase === "reconcile" && run.externals) {
    run.updateResource(await run.externals.begin().catch((error: unknown) => failOnExternalsRecord(run, error)));
    if (run.object.metadata.deletionTimestamp) return Requeue;
  }
  const status = newEdits(run);
  const outcome = await runUserCode(run, phase, status);
  if (!run.state.areReferencesChecked) await checkReferences(run, phase, outcome);
  concludeReady(run, status, outcome);
  const unmarkStalled = markIfStalled(run, status, outcome);
  try {
    await writeStatus(run, status).catch((error: unknown) => {
      if (!unmarkStalled || !isInvalid(error)) throw error;
      unmarkStalled();
      return writeStatus(run, status);
    });
  } catch (error) {
    if (isRefusal(error)) await reportRefusal(run, "StatusRefused", "The status was not written", error);
    if (mayGoUnwritten(outcome, error)) run.log.warn("The status was not written", { error });
    else if (isConflict(error)) return Requeue;
    else throw error;
  }
  return resultOf(outcome);
}

/** It follows the user's code, so that a child which that applies is written only once. */
async function checkReferences(run: Run, phase: Phase, outcome: Outcome): Promise<void> {
  run.state.checkingReferences();
  try {
    await moveReferences(run, { ...run.env.cluster, client: run.ownClient });
  } catch (error) {
    run.state.doubtReferences();
    // No run follows the removal of the finalizer.
    if (phase === "finalize" && outcome.is === "result" && isDone(outcome.result)) {
      await reportRefusal(run, NOT_MOVED, "The resource stays until a child is patched or deleted", error);
      throw error;
    }
    run.warn(NOT_MOVED, explainError(error));
    run.log.warn("A child still names another API version of its resource", { error });
    run.runAgainAfter(RETRY_REFERENCES_MS);
  }
}

async function failOnExternalsRecord(run: Run, error: unknown): Promise<never> {
  if (!findCause(error, "RecordsUnavailable")) return failOnRecord(run, error);
  await reportRefusal(run, "RecordsUnavailable", "The resource was not reconciled", error);
  throw error;
}

async function runUserCode(run: Run, phase: Phase, status: StatusEdits): Promise<Outcome> {
  const outcome = await run.scope
    .within(run.definition.timeoutMs, callUser(run, phase, status))
    .catch((error) => outcomeOfThrow(phase, error, run.scope));
  run.conclude(outcome);
  if (outcome.is === "failure" && isTerminal(outcome.error)) {
    run.env.events.record(run.object, "Warning", outcome.reason, explainError(outcome.error));
  }
  return outcome;
}

async function callUser(run: Run, phase: Phase, status: StatusEdits): Promise<Outcome> {
  const children = (): Children | undefined => (phase === "reconcile" ? run.childrenToFinish : undefined);
  let outcomeWith: (unready: Unready | undefined) => Outcome;
  try {
    const returned = await run.definition[phase]?.(withoutOurLabel(run.object), new RunContext(run, phase, status));
    const ran = isPlan(returned) && (await runReturnedPlan(run, returned, status));
    outcomeWith = (unready) =>
      ran ? outcomeOfPlan(phase, ran, unready) : outcomeOfResult(phase, (returned as Result | void) ?? Done, unready);
  } catch (error) {
    // The end of the run would cut a create off, and leave its result unknown.
    await run.externals?.idle();
    if (!run.scope.aborted) await children()?.continueRecorded().catch(retryLater(run));
    throw error;
  }
  const unawaited = run.unawaitedWrite();
  await run.externals?.idle();
  await children()?.finish();
  const outcome = outcomeWith(unawaited ?? run.journal.unready);
  const isFinished = outcome.is === "result" && outcome.finished;
  if (phase === "finalize") return isFinished && isDone(outcome.result) ? afterFinalize(run, outcome) : outcome;
  if (outcome.readiness.is === "ready") await run.externals?.finish();
  return outcome;
}

/** The finalizer stays while `finalize` says that the resource is not ready, and until its listed children and outside things have gone. */
async function afterFinalize(run: Run, finalized: Outcome): Promise<Outcome> {
  const { journal, inventory, externals, record } = run;
  if (!journal.unready) await inventory?.deleteAll();
  const [unowned] = inventory ? [] : describeInventory(record.known().inventory);
  if (unowned && !asksToAbandon(run.object)) {
    const fix = `Declare its kind again, or let the resource go: ${abandonCommand(run)}`;
    run.notReady("ChildUndeclared", `${unowned} cannot be deleted. ${fix}`);
  }
  if (unowned && !journal.unready) await releaseAbandonedMarker(run);
  if (!journal.unready) await externals?.deleteAll();
  const [undeclared] = externals ? [] : (record.known().externals?.things ?? []);
  if (undeclared) {
    run.notReady(
      "ExternalUndeclared",
      `${describeThing(undeclared)} cannot be deleted. Declare it in externals again.`,
    );
  }
  if (!journal.unready) return finalized;
  return outcomeOfResult("finalize", requeueAfter(journal.againAfterMs ?? RETRY_FINALIZE_MS), journal.unready);
}

/** The run keeps the user's own error, which may be one that is never retried. */
function retryLater(run: Run): (error: unknown) => void {
  return (error) => {
    run.log.warn("What an earlier run began for a child has not been finished", { error });
    run.runAgainAfter(RETRY_RECORDED_MS);
  };
}

function runReturnedPlan(run: Run, steps: Plan, status: StatusEdits): ReturnType<typeof runPlan> {
  return runPlan(steps, {
    updateStatus: (fields) => status.set(fields as JsonObject),
    signal: run.scope.signal,
    logger: run.log,
    clock: run.ownClient.clock,
  });
}

function resultOf(outcome: Outcome): Result {
  if (outcome.is === "failure") throw outcome.error;
  return outcome.result;
}

/** Whether the run keeps its own outcome though its status was not written. */
function mayGoUnwritten(outcome: Outcome, statusError: unknown): boolean {
  if (outcome.is === "result") return outcome.statusIsBestEffort;
  // A terminal failure is not retried. So the status's error takes its place, if a retry could mend that.
  return !isTerminal(outcome.error) || isInvalid(statusError);
}
