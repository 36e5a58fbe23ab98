import { getOrCreate } from "../core/collections.js";
import type { Metrics } from "../core/metrics.js";

const BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];

/** One path's metrics, as controller-runtime names them. */
export class RouteMetrics {
  readonly #counterFor: (code: number) => () => void;
  readonly #observe: (seconds: number) => void;
  #inFlight = 0;

  constructor(metrics: Metrics, webhook: string) {
    const counters = new Map<number, () => void>();
    this.#counterFor = (code) =>
      getOrCreate(counters, code, () =>
        metrics.counter("controller_runtime_webhook_requests_total", "Webhook requests, by HTTP status.", {
          webhook,
          code: String(code),
        }),
      );
    // A series that starts at zero lets an alert see the first failure.
    for (const code of [200, 500]) this.#counterFor(code);
    this.#observe = metrics.histogram(
      "controller_runtime_webhook_latency_seconds",
      "How long a webhook request took.",
      { webhook },
      BUCKETS,
    );
    metrics.gauge(
      "controller_runtime_webhook_requests_in_flight",
      "Webhook requests being answered.",
      { webhook },
      () => this.#inFlight,
    );
  }

  began(): void {
    this.#inFlight++;
  }

  ended(code: number, tookMs: number): void {
    this.#inFlight--;
    this.#counterFor(code)();
    this.#observe(tookMs / 1000);
  }
}
