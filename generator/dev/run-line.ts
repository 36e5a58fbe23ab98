import type { RunReport } from "../../runtime/controller/runner.js";
import { messageOf } from "../../runtime/core/errors.js";
import { describe } from "../../runtime/resource/metadata.js";

function wrote({ writes, object }: RunReport): string {
  const parts = writes.map(({ verb, kind, ref, subresource, uid, gone }) => {
    if (uid !== object.metadata.uid) return `${verb} ${describe(kind, { name: ref.name })}`;
    return gone ? "released it" : (subresource ?? `${verb} itself`);
  });
  return parts.join(", ") || "no writes";
}

function outcome({ result, error, unready }: RunReport): string {
  if (!result) return `FAILED: ${messageOf(error)}`;
  const next =
    result.afterMs > 0
      ? `again in ${Number((result.afterMs / 1000).toPrecision(3))} s`
      : result.requeue
        ? "requeued"
        : undefined;
  return [unready && `not ready: ${unready.message}`, next].filter(Boolean).join("; ") || "done";
}

/** The object, why it ran, what it wrote, and its result. */
export function runLine(report: RunReport): string {
  const { object, trigger, durationMs } = report;
  return `${describe(object, object.metadata)} | ${trigger} | ${wrote(report)} | ${outcome(report)} (${Math.round(durationMs)} ms)`;
}
