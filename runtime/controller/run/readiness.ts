// The ready condition: what a run may say about it, and how that becomes part of the status.
import { TerminalError } from "../../core/errors.js";
import type { StatusEdits } from "../../reconcile/status-edits.js";
import { describe } from "../../resource/metadata.js";
import { rolloutStatus, type RolloutWorkload } from "../../workloads/rollout-status.js";
import type { Unready } from "./journal.js";
import type { Readiness } from "./outcome.js";
import type { Run } from "./run.js";

export function notReady(run: Run, unready: Unready): void {
  assertHasReadyCondition(run);
  run.journal.notReady(unready);
}

export function readyWhen(run: Run, workloads: readonly RolloutWorkload[]): void {
  assertHasReadyCondition(run);
  for (const workload of workloads) {
    const { state, message } = rolloutStatus(workload);
    if (state === "complete") continue;
    const name = describe(workload, { name: workload.metadata.name ?? "" });
    const reason = state === "failed" ? "RolloutFailed" : "RollingOut";
    run.journal.notReady({ reason, message: `${name}: ${message}` });
  }
}

/** Adds the ready condition and `observedGeneration` to the run's edits. */
export function setReady({ definition, object }: Run, status: StatusEdits, readiness: Readiness): void {
  const { kind, readyCondition: type } = definition;
  if (type === undefined || readiness.is === "unchanged") return;
  const fields = kind.statusShape?.conditionFields ?? [];
  const { reason, message } = readiness.is === "ready" ? { reason: "Reconciled", message: "" } : readiness;
  status.setCondition({
    type,
    status: readiness.is === "ready" ? "True" : "False",
    ...(fields.includes("reason") && { reason }),
    ...(fields.includes("message") && { message }),
  });
  if (kind.statusShape?.observedGeneration) status.set({ observedGeneration: object.metadata.generation });
}

function assertHasReadyCondition({ definition }: Run): void {
  if (definition.readyCondition !== undefined) return;
  throw new TerminalError('readyWhen and notReady need the controller option readyCondition, such as "Ready".');
}
