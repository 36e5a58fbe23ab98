import { getOrCreate } from "../core/collections.js";

const CACHE_SIZE = 4096;
const AGGREGATE_FROM = 10;
const AGGREGATE_GAP_MS = 600_000;
const BURST = 25;
const REFILL_MS = 300_000;

export interface Occurrence {
  /** The reporter, the object and the type. */
  readonly subject: string;
  readonly reason: string;
  readonly message: string;
  readonly atMs: number;
}

/** One Event object and the occurrences that it stands for. */
export interface Series {
  /** Empty until the recorder names it. */
  name: string;
  message: string;
  count: number;
  readonly firstMs: number;
}

/** Finds or makes an entry, and forgets the one least recently used. */
function touch<V>(cache: Map<string, V>, key: string, create: () => V): V {
  const value = getOrCreate(cache, key, create);
  cache.delete(key);
  cache.set(key, value);
  if (cache.size > CACHE_SIZE) cache.delete(cache.keys().next().value as string);
  return value;
}

/** client-go's rules for counting repeats, folding similar events together, and dropping a flood. */
export class Correlator {
  readonly #similar = new Map<string, { readonly messages: Set<string>; lastMs: number }>();
  readonly #series = new Map<string, Series>();
  readonly #buckets = new Map<string, { tokens: number; filledMs: number }>();

  /** The series to write, or undefined if the rate limit drops this occurrence. It is counted either way. */
  observe({ subject, reason, message, atMs }: Occurrence): Series | undefined {
    const group = JSON.stringify([subject, reason]);
    const similar = touch(this.#similar, group, () => ({ messages: new Set<string>(), lastMs: atMs }));
    if (atMs - similar.lastMs > AGGREGATE_GAP_MS) similar.messages.clear();
    similar.lastMs = atMs;
    const folded = similar.messages.add(message).size >= AGGREGATE_FROM;
    if (folded) similar.messages.delete(similar.messages.values().next().value as string);

    const key = folded ? group : `${group}:${message}`;
    const series = touch(this.#series, key, () => ({ name: "", message, count: 0, firstMs: atMs }));
    series.count++;
    if (folded) series.message = `(combined from similar events): ${message}`;

    const bucket = touch(this.#buckets, subject, () => ({ tokens: BURST, filledMs: atMs }));
    bucket.tokens = Math.min(BURST, bucket.tokens + Math.max(0, atMs - bucket.filledMs) / REFILL_MS);
    bucket.filledMs = atMs;
    if (bucket.tokens < 1) return undefined;
    bucket.tokens--;
    return series;
  }
}
