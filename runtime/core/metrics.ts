/** A metric's labels. Every use of one metric has the same label names. */
export type MetricLabels = Readonly<Record<string, string>>;

/** Where the runtime reports its metrics. Each call returns the function that updates one series. */
export interface Metrics {
  counter(name: string, help: string, labels: MetricLabels): () => void;
  histogram(name: string, help: string, labels: MetricLabels, buckets: readonly number[]): (value: number) => void;
  /** `read` is called at each scrape, and the readers of one series add up. Returns the function that drops it. */
  gauge(name: string, help: string, labels: MetricLabels, read: () => number): () => void;
}

const ignore = (): void => undefined;

export const noMetrics: Metrics = { counter: () => ignore, histogram: () => ignore, gauge: () => ignore };
