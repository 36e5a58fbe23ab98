// The condition `Stalled`, by which Flux and kstatus tell a resource that has failed for good from one that is on its way.
import { isTerminal } from "../../core/errors.js";
import type { StatusEdits } from "../../reconcile/status-edits.js";
import { type Condition, findCondition } from "../../resource/conditions.js";
import type { Outcome } from "./outcome.js";
import type { Run } from "./run.js";

const STALLED = "Stalled";

/** One that says something else than the ready condition is the user's own. */
function hasOurs({ object, definition }: Run): boolean | undefined {
  const [stalled, ready] = [STALLED, definition.readyCondition ?? ""].map((type) =>
    findCondition<Condition>(object as object, type),
  );
  return stalled && stalled.status === "True" && stalled.reason === ready?.reason && stalled.message === ready.message;
}

/** Ours always repeats the ready condition, so it goes whenever the runtime sets that anew. */
export function clearStalled(run: Run, status: StatusEdits): void {
  if (hasOurs(run) && !run.journal.hasOwnStalled) status.removeCondition(STALLED);
}

/** Gives the function that takes it back, for a CRD that turns out not to allow it. */
export function markIfStalled(run: Run, status: StatusEdits, outcome: Outcome): (() => void) | undefined {
  const { definition, journal, object } = run;
  const { readiness } = outcome;
  if (outcome.is !== "failure" || !isTerminal(outcome.error) || readiness.is !== "unready") return undefined;
  const isUsers =
    journal.hasOwnStalled || hasOurs(run) === false || ![undefined, "True"].includes(journal.ownReadyStatus as string);
  if (definition.readyCondition === undefined || isUsers) return undefined;
  const fields = definition.kind.statusShape?.conditionFields ?? [];
  const stored = findCondition<Condition>(object as object, STALLED);
  status.setCondition({
    type: STALLED,
    status: "True",
    ...(fields.includes("reason") && { reason: readiness.reason }),
    ...(fields.includes("message") && { message: readiness.message }),
    ...(stored?.lastTransitionTime && { lastTransitionTime: stored.lastTransitionTime }),
  });
  return () => status.removeCondition(STALLED);
}

export function isStalledType(type: unknown): boolean {
  return type === STALLED;
}
