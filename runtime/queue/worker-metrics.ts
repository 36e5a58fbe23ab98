import type { Metrics } from "../core/metrics.js";

/** controller-runtime's buckets. */
const BUCKETS = [
  0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.25, 1.5, 1.75, 2,
  2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60,
];

export type ResultLabel = "success" | "error" | "requeue" | "requeue_after";

/** controller-runtime's reconcile metrics, so that its dashboards work. */
export class WorkerMetrics {
  active = 0;
  readonly results: Readonly<Record<ResultLabel, () => void>>;
  readonly errors: Readonly<Record<"any" | "terminal" | "panic" | "timeout", () => void>>;
  readonly took: (seconds: number) => void;

  constructor(metrics: Metrics, controller: string, concurrency: number) {
    const labels = { controller };
    const result = (label: ResultLabel): (() => void) =>
      metrics.counter("controller_runtime_reconcile_total", "Runs, by result.", { controller, result: label });
    const counter = (name: string, help: string): (() => void) =>
      metrics.counter(`controller_runtime_${name}`, help, labels);
    this.results = {
      success: result("success"),
      error: result("error"),
      requeue: result("requeue"),
      requeue_after: result("requeue_after"),
    };
    this.errors = {
      any: counter("reconcile_errors_total", "Failed runs."),
      terminal: counter("terminal_reconcile_errors_total", "Runs that failed with a TerminalError."),
      panic: counter("reconcile_panics_total", "Runs that failed with a TypeError, RangeError or ReferenceError."),
      timeout: counter("reconcile_timeouts_total", "Runs that timed out."),
    };
    this.took = metrics.histogram("controller_runtime_reconcile_time_seconds", "The length of runs.", labels, BUCKETS);
    metrics.gauge("controller_runtime_max_concurrent_reconciles", "The number of workers.", labels, () => concurrency);
    metrics.gauge("controller_runtime_active_workers", "Workers that are busy.", labels, () => this.active);
  }
}
