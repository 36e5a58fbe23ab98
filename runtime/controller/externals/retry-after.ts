import { causeChain } from "../../core/errors.js";

const MIN_PAUSE_MS = 100;
const MAX_PAUSE_MS = 3_600_000;

function pauseIn(error: Error, nowMs: number): number {
  const { retryAfterMs, retryAfter } = error as { retryAfterMs?: unknown; retryAfter?: unknown };
  if (typeof retryAfterMs === "number") return retryAfterMs;
  if (typeof retryAfter === "number") return retryAfter * 1000;
  if (typeof retryAfter !== "string") return NaN;
  return /^\s*\d+(\.\d+)?\s*$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - nowMs;
}

/** The pause that an error or one of its causes asks for, by `retryAfterMs` or by the header's value in `retryAfter`. */
export function pauseAskedBy(thrown: unknown, nowMs: number): number | undefined {
  for (const error of causeChain(thrown)) {
    const pauseMs = pauseIn(error, nowMs);
    if (!Number.isNaN(pauseMs)) return Math.min(Math.max(pauseMs, MIN_PAUSE_MS), MAX_PAUSE_MS);
  }
  return undefined;
}
