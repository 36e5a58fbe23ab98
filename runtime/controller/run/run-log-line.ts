import type { RunReport } from "./report.js";
import { explainError } from "../../core/errors.js";
import { describeThing } from "../records/things.js";
import { describe } from "../../resource/metadata.js";

function wrote({ writes, outsideCalls, object }: RunReport): string {
  const parts = writes.map(({ verb, kind, ref, subresource, uid, finalizerChange, cluster }) => {
    if (finalizerChange) return `${finalizerChange} finalizer`;
    if (cluster !== undefined) return `${verb} ${describe(kind, { name: ref.name })} in cluster ${cluster}`;
    return (uid === object.metadata.uid && subresource) || `${verb} ${describe(kind, { name: ref.name })}`;
  });
  for (const call of outsideCalls.toReversed()) {
    parts.splice(call.writesBefore, 0, `${call.verb} ${describeThing(call)}`);
  }
  return parts.join(", ") || "no writes";
}

const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
] as const;

function roughly(ms: number): string {
  const [unit, size] = UNITS.find(([, least]) => ms >= least) ?? ["ms", 1];
  return `${Number((ms / size).toPrecision(3))} ${unit}`;
}

function outcome({ result, error, unready, postponed }: RunReport): string {
  if (!result) return `FAILED: ${explainError(error)}`;
  if (postponed) return `waits up to ${roughly(result.afterMs)}: ${postponed}`;
  const next = result.afterMs > 0 ? `again in ${roughly(result.afterMs)}` : result.requeue ? "requeued" : undefined;
  return [unready && `not ready: ${unready.message}`, next].filter(Boolean).join("; ") || "done";
}

/** The object, why it ran, what it wrote, and its result. */
export function runFields(report: RunReport): Record<"object" | "why" | "wrote" | "result", string> {
  const { object, trigger } = report;
  return { object: describe(object, object.metadata), why: trigger, wrote: wrote(report), result: outcome(report) };
}

export function runLine(report: RunReport): string {
  return `${Object.values(runFields(report)).join(" | ")} (${Math.round(report.durationMs)} ms)`;
}
