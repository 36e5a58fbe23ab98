// The ready condition: what a run may say about it, and how that becomes part of the status.
import { TerminalError } from "../../core/errors.js";
import type { StatusEdits } from "../../reconcile/status-edits.js";
import { kindId } from "../../resource/kind.js";
import { describe, type StoredObject } from "../../resource/metadata.js";
import { objectReadiness } from "../../workloads/object-readiness.js";
import { hasRollout } from "../../workloads/rollout-status.js";
import { CHILD_TERMINATING } from "../children/apply-as-child.js";
import { CLAIM_TOO_SMALL } from "../children/recreate/claims.js";
import { RECREATING } from "../children/recreate/recreate.js";
import { reportsReadiness } from "../define/definition.js";
import { NOT_AWAITED, type Unready } from "./journal.js";
import type { Outcome, Phase, Readiness } from "./outcome.js";
import type { Run } from "./run.js";
import { clearStalled } from "./stalled.js";

export const READY_REASON = "Reconciled";
const UNKNOWN_TO_THE_CODE = [CHILD_TERMINATING, CLAIM_TOO_SMALL, NOT_AWAITED, RECREATING];
const ROLLOUT_REASONS = { failed: "RolloutFailed", progressing: "RollingOut" };
const OBJECT_REASONS = { failed: "ObjectFailed", progressing: "ObjectNotReady" };
const CUT_SHORT = { is: "unready", reason: "Reconciling", message: "the last run was cut short" } as const;

/** In `finalize` it keeps the finalizer, which is of use with no status to show it. */
export function notReady(run: Run, phase: Phase, unready: Unready): void {
  if (phase === "reconcile") assertHasReadyCondition(run);
  else run.scope.assertLive();
  run.journal.notReady(unready);
}

export function readyWhen(run: Run, objects: readonly StoredObject[]): void {
  assertHasReadyCondition(run);
  for (const object of objects) {
    const kind = run.env.watched.get(kindId(object))?.kind ?? run.inventory?.kindOf(object);
    const { state, message } = objectReadiness(object, kind);
    if (state === "complete") continue;
    const reasons = hasRollout(object) ? ROLLOUT_REASONS : OBJECT_REASONS;
    run.journal.notReady({
      reason: reasons[state],
      message: `${describe(object, { name: object.metadata.name })}: ${message}`,
    });
  }
}

/** Adds the run's ready condition to its edits. One that the code set itself wins, unless its True is known to be false. */
export function concludeReady(run: Run, status: StatusEdits, { readiness, threw }: Outcome): void {
  if (!reportsReadiness(run.definition)) return;
  const own = run.journal.ownReadyStatus;
  const isContradicted = threw || (readiness.is === "unready" && UNKNOWN_TO_THE_CODE.includes(readiness.reason));
  if (own === "True" && isContradicted) setReady(run, status, readiness.is === "unready" ? readiness : CUT_SHORT);
  else if (readiness.is === "unchanged") return;
  else if (own === undefined) setReady(run, status, readiness);
  else {
    clearStalled(run, status);
    observeGeneration(run, status);
  }
}

/** Sets the ready condition or the fields of `readyStatus`, and `observedGeneration` with them. */
export function setReady(run: Run, status: StatusEdits, readiness: Exclude<Readiness, { is: "unchanged" }>): void {
  const { kind, readyCondition: type, readyStatus } = run.definition;
  const fields = kind.statusShape?.conditionFields ?? [];
  const { reason, message } = readiness.is === "ready" ? { reason: READY_REASON, message: "" } : readiness;
  clearStalled(run, status);
  if (readyStatus) status.set({ ...readyStatus({ ready: readiness.is === "ready", reason, message }) });
  if (type !== undefined) {
    status.setCondition({
      type,
      status: readiness.is === "ready" ? "True" : "False",
      ...(fields.includes("reason") && { reason }),
      ...(fields.includes("message") && { message }),
    });
  }
  observeGeneration(run, status);
}

function observeGeneration({ definition, object }: Run, status: StatusEdits): void {
  if (definition.kind.statusShape?.observedGeneration) status.set({ observedGeneration: object.metadata.generation });
}

function assertHasReadyCondition({ definition, scope }: Run): void {
  scope.assertLive();
  if (reportsReadiness(definition)) return;
  throw new TerminalError(
    'readyWhen and notReady need the controller option readyCondition, such as "Ready", or readyStatus.',
  );
}
