import type { Metrics } from "../core/metrics.js";

const POWERS_OF_TEN = [1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10, 100, 1000];

/** client-go's work queue metrics, with controller-runtime's labels. */
export class QueueMetrics {
  readonly added: () => void;
  readonly delayed: () => void;
  readonly waited: (seconds: number) => void;
  readonly worked: (seconds: number) => void;
  readonly #depths = new Map<number, { count: number }>();
  readonly #watchDepth: (priority: number, read: () => number) => void;

  /** `runningSeconds` gives the age of each run in progress. */
  constructor(metrics: Metrics, name: string, runningSeconds: () => number[]) {
    const labels = { name, controller: name };
    this.added = metrics.counter("workqueue_adds_total", "Keys made ready.", labels);
    this.delayed = metrics.counter("workqueue_retries_total", "Keys added with a delay.", labels);
    this.waited = metrics.histogram(
      "workqueue_queue_duration_seconds",
      "Time from ready to taken.",
      labels,
      POWERS_OF_TEN,
    );
    this.worked = metrics.histogram(
      "workqueue_work_duration_seconds",
      "Time from taken to done.",
      labels,
      POWERS_OF_TEN,
    );
    metrics.gauge("workqueue_unfinished_work_seconds", "The summed age of the runs in progress.", labels, () =>
      runningSeconds().reduce((sum, seconds) => sum + seconds, 0),
    );
    metrics.gauge("workqueue_longest_running_processor_seconds", "The age of the oldest run in progress.", labels, () =>
      Math.max(0, ...runningSeconds()),
    );
    this.#watchDepth = (priority, read) =>
      metrics.gauge("workqueue_depth", "Keys that are ready.", { ...labels, priority: String(priority) }, read);
    this.changeDepth(0, 0);
  }

  changeDepth(priority: number, by: number): void {
    const known = this.#depths.get(priority);
    const depth = known ?? { count: 0 };
    depth.count += by;
    if (known) return;
    this.#depths.set(priority, depth);
    this.#watchDepth(priority, () => depth.count);
  }
}
