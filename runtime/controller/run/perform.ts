// One whole run: the finalizer, the user's code, and the status, in that order.
import { isTerminal, messageOf } from "../../core/errors.js";
import { isConflict, isInvalid } from "../../core/predicates.js";
import { Done, Requeue, type Result } from "../../queue/result.js";
import { followFinalizer } from "../../reconcile/finalizer-protocol.js";
import { isPlan, runPlan } from "../../reconcile/plan.js";
import { StatusEdits } from "../../reconcile/status-edits.js";
import type { StoredObject } from "../../resource/metadata.js";
import { RunContext } from "./context.js";
import { type Outcome, outcomeOfPlan, outcomeOfResult, outcomeOfThrow, type Phase } from "./outcome.js";
import { setReady } from "./readiness.js";
import type { Run } from "./run.js";

export function perform(run: Run): Promise<Result> {
  const { kind, finalizer, retiredFinalizers: retired } = run.definition;
  if (finalizer === undefined && retired.length === 0) {
    return run.object.metadata.deletionTimestamp ? Promise.resolve(Done) : runPhase(run, "reconcile", run.object);
  }
  return followFinalizer(run.ownClient, kind, run.object, {
    finalizer,
    retired,
    pinUid: true,
    applyAfterAdding: true,
    apply: (object) => runPhase(run, "reconcile", object),
    cleanup: (object) => runPhase(run, "finalize", object),
  });
}

async function runPhase(run: Run, phase: Phase, object: StoredObject): Promise<Result> {
  const { kind, timeoutMs } = run.definition;
  run.goOnFrom(object);
  const status = new StatusEdits(kind, run.object, run.ownClient.clock);
  const outcome = await run.scope
    .within(timeoutMs, callUser(run, phase, status))
    .catch((error) => outcomeOfThrow(phase, error, run.scope));
  run.conclude(outcome);
  if (outcome.is === "failure" && isTerminal(outcome.error)) {
    run.env.events.record(run.object, "Warning", outcome.reason, messageOf(outcome.error));
  }

  setReady(run, status, outcome.readiness);
  try {
    if (status.pending) await writeStatus(run, status);
  } catch (error) {
    if (mayGoUnwritten(outcome, error)) run.log.warn("The status was not written", { error });
    else if (isConflict(error)) return Requeue;
    else throw error;
  }
  if (outcome.is === "failure") throw outcome.error;
  return outcome.result;
}

async function callUser(run: Run, phase: Phase, status: StatusEdits): Promise<Outcome> {
  const returned = await run.definition[phase]?.(run.object, new RunContext(run, phase, status));
  if (!isPlan(returned)) return outcomeOfResult(phase, returned ?? Done, run.journal.unready);
  const ran = await runPlan(returned, {
    updateStatus: (fields) => status.set(fields),
    signal: run.scope.signal,
    logger: run.log,
    clock: run.ownClient.clock,
  });
  return outcomeOfPlan(phase, ran, run.journal.unready);
}

async function writeStatus(run: Run, status: StatusEdits): Promise<void> {
  const written = await run.state.status.write(status, run.ownClient);
  if (written.was !== "sent") return;
  run.state.accountFor(written);
  run.journal.rewrote("own-status", written.before, written.after);
}

/** Whether the run keeps its own outcome though its status was not written. */
function mayGoUnwritten(outcome: Outcome, statusError: unknown): boolean {
  if (outcome.is === "result") return outcome.statusIsBestEffort;
  // A terminal failure is not retried. So the status's error takes its place, if a retry could mend that.
  return !isTerminal(outcome.error) || isInvalid(statusError);
}
