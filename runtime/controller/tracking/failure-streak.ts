/** A failure that passes sooner is not worth an Event. */
const PATIENCE_MS = 1000;
const MIN_GAP_MS = 10_000;
/** An Event expires after an hour, and the recorder allows a resource one Warning in five minutes. */
const MAX_GAP_MS = 600_000;

/** The runs of one resource that have failed in a row. It tells when to say so, at gaps that double. */
export class FailureStreak {
  readonly #sinceMs: number;
  #nextReportMs: number;

  /** `sinceMs` is when the first of them failed. */
  constructor(sinceMs: number) {
    this.#sinceMs = sinceMs;
    this.#nextReportMs = sinceMs + PATIENCE_MS;
  }

  /** Returns whether this failure is to be reported. */
  failed(nowMs: number): boolean {
    if (nowMs < this.#nextReportMs) return false;
    this.#nextReportMs = nowMs + Math.min(Math.max(nowMs - this.#sinceMs, MIN_GAP_MS), MAX_GAP_MS);
    return true;
  }
}
