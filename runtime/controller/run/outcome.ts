// What the user's code returned or threw, and what follows from that. Pure.
import { explainError, findCause, type TerminalError } from "../../core/errors.js";
import { Done, isDone, isUnchanged, Requeue, requeueAfter, type Result } from "../../queue/result.js";
import { cleanupResult } from "../../reconcile/finalizer-protocol.js";
import type { PlanOutcome } from "../../reconcile/plan.js";
import type { Postponed, Waiting } from "../define/early-exits.js";
import type { Unready } from "./journal.js";

/** Which of the user's functions a run calls. */
export type Phase = "reconcile" | "finalize";

/** What becomes of the ready condition. `Unchanged`, a clean finalize, a shutdown and a superseded run all leave it unchanged. */
export type Readiness =
  { readonly is: "ready" } | ({ readonly is: "unready" } & Unready) | { readonly is: "unchanged" };

export type Outcome = {
  readonly readiness: Readiness;
  /** Whether the code got to its end, so that its reads are all that it depends on. */
  readonly finished: boolean;
  /** Whether it ended by a throw, its own or that of a call on `ctx`. */
  readonly threw: boolean;
  /** What a postponed run waits for. */
  readonly postponed?: string;
} & (
  | { readonly is: "result"; readonly result: Result; readonly statusIsBestEffort: boolean }
  | { readonly is: "failure"; readonly error: unknown; readonly reason: string }
);

const READY: Readiness = { is: "ready" };
const UNCHANGED: Readiness = { is: "unchanged" };
const IN_PROGRESS = { reconcile: "Reconciling", finalize: "Finalizing" };
const FAILED = { reconcile: "ReconcileFailed", finalize: "FinalizeFailed" };

/** As `metav1.Condition` has it. */
const REASON = /^[A-Za-z]([\w,:]*\w)?$/;

const INTERRUPTED: Outcome & { readonly is: "result" } = {
  is: "result",
  result: Requeue,
  readiness: UNCHANGED,
  finished: false,
  threw: true,
  statusIsBestEffort: false,
};

function finishedWith(phase: Phase, result: Result, unready: Unready | undefined): Outcome {
  const whenClean = phase === "reconcile" && !isUnchanged(result) ? READY : UNCHANGED;
  return {
    is: "result",
    result,
    readiness: unready ? { is: "unready", ...unready } : whenClean,
    finished: true,
    threw: false,
    // A refused status must not keep a finalizer whose cleanup is done.
    statusIsBestEffort: phase === "finalize" && isDone(result),
  };
}

/** `noted` is the reason that the run itself gave for not being ready. */
export function outcomeOfResult(phase: Phase, result: Result, noted: Unready | undefined): Outcome {
  const hasMoreToDo = phase === "finalize" ? !isDone(result) : result.requeue && !(result.afterMs > 0);
  const requeued = hasMoreToDo
    ? { reason: IN_PROGRESS[phase], message: "the last run asked to be requeued" }
    : undefined;
  return finishedWith(phase, result, noted ?? requeued);
}

export function outcomeOfPlan(
  phase: Phase,
  ran: { readonly outcome: PlanOutcome; readonly result: Result },
  noted: Unready | undefined,
): Outcome {
  const result = phase === "finalize" ? cleanupResult(ran) : ran.result;
  switch (ran.outcome.type) {
    case "no-op":
      return finishedWith(phase, result, noted);
    case "stopped":
      return finishedWith(phase, result, noted ?? { reason: "Waiting", message: ran.outcome.reason });
    case "modified": {
      const message = `the step "${ran.outcome.step}" made a change`;
      const readiness = { is: "unready", reason: IN_PROGRESS[phase], message } as const;
      return { is: "result", result, readiness, finished: false, threw: false, statusIsBestEffort: true };
    }
  }
}

export function outcomeOfThrow(phase: Phase, error: unknown, { aborted }: { readonly aborted: boolean }): Outcome {
  const waiting = findCause<Waiting>(error, "Waiting");
  if (waiting && phase === "reconcile") {
    return { ...finishedWith(phase, Done, { reason: waiting.reason, message: waiting.message }), threw: true };
  }
  const postponed = findCause<Postponed>(error, "Postponed");
  if (postponed) return { ...INTERRUPTED, result: requeueAfter(postponed.delayMs), postponed: postponed.message };
  if (findCause(error, "Superseded") || isShutdown(error, { aborted })) return INTERRUPTED;
  // A subclass may have a `reason` of its own, in free text.
  const given = findCause<TerminalError>(error, "TerminalError")?.reason;
  const reason = typeof given === "string" && REASON.test(given) ? given : FAILED[phase];
  const readiness = { is: "unready", reason, message: explainError(error) } as const;
  return { is: "failure", error, reason, readiness, finished: false, threw: true };
}

/** A shutdown says nothing about the resource. A timeout does. */
export function isShutdown(error: unknown, { aborted }: { readonly aborted: boolean }): boolean {
  return aborted && !findCause(error, "TimeoutError");
}
