import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { getOrCreate } from "../core/collections.js";
import type { MetricLabels, Metrics } from "../core/metrics.js";

const BATCH_SIZE = 256;

interface GaugeSeries {
  readonly labels: MetricLabels;
  readonly readers: Set<() => number>;
}

/** One operator's metrics. No registry is shared with the rest of the process. */
export class PrometheusMetrics implements Metrics {
  readonly registry = new Registry();
  readonly #counters = new Map<string, Counter>();
  readonly #histograms = new Map<string, Histogram>();
  readonly #gauges = new Map<string, Map<string, GaugeSeries>>();
  /** prom-client checks and hashes the labels at every update, so updates are handed over in batches. */
  readonly #flushes: (() => void)[] = [];

  readonly #flush = (): void => this.#flushes.forEach((flush) => flush());

  constructor() {
    this.gauge("process_resident_memory_bytes", "Resident memory.", {}, () => process.memoryUsage.rss());
    this.gauge("nodejs_heap_size_used_bytes", "The JavaScript heap in use.", {}, () => process.memoryUsage().heapUsed);
    new Counter({
      ...this.#options("process_cpu_seconds_total", "User and system CPU time.", {}),
      collect() {
        const { user, system } = process.cpuUsage();
        this.reset();
        this.inc((user + system) / 1e6);
      },
    });
  }

  get contentType(): string {
    return this.registry.contentType;
  }

  render(): Promise<string> {
    return this.registry.metrics();
  }

  counter(name: string, help: string, labels: MetricLabels): () => void {
    const series = getOrCreate(
      this.#counters,
      name,
      () => new Counter({ ...this.#options(name, help, labels), collect: this.#flush }),
    ).labels(labels);
    let pending = 0;
    this.#flushes.push(() => {
      series.inc(pending);
      pending = 0;
    });
    return () => {
      pending++;
    };
  }

  histogram(name: string, help: string, labels: MetricLabels, buckets: readonly number[]): (value: number) => void {
    const create = (): Histogram =>
      new Histogram({ ...this.#options(name, help, labels), buckets: [...buckets], collect: this.#flush });
    const series = getOrCreate(this.#histograms, name, create).labels(labels);
    const pending: number[] = [];
    const flush = (): void => pending.splice(0).forEach((value) => series.observe(value));
    this.#flushes.push(flush);
    return (value) => void (pending.push(value) >= BATCH_SIZE && flush());
  }

  gauge(name: string, help: string, labels: MetricLabels, read: () => number): () => void {
    const allSeries = getOrCreate(this.#gauges, name, () => {
      const created = new Map<string, GaugeSeries>();
      new Gauge({
        ...this.#options(name, help, labels),
        collect() {
          for (const series of created.values()) {
            this.set(
              series.labels,
              [...series.readers].reduce((sum, reader) => sum + reader(), 0),
            );
          }
        },
      });
      return created;
    });
    const { readers } = getOrCreate(allSeries, JSON.stringify(labels), () => ({
      labels,
      readers: new Set<() => number>(),
    }));
    readers.add(read);
    return () => readers.delete(read);
  }

  #options(
    name: string,
    help: string,
    labels: MetricLabels,
  ): { name: string; help: string; labelNames: string[]; registers: Registry[] } {
    return { name, help, labelNames: Object.keys(labels), registers: [this.registry] };
  }
}
