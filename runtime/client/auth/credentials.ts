import { type Clock, settlesWithin } from "../../core/clock.js";

export interface TlsSettings {
  readonly ca?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  readonly servername?: string | undefined;
  readonly rejectUnauthorized?: boolean | undefined;
}

export interface Credentials {
  readonly headers: Readonly<Record<string, string | string[]>>;
  readonly tls: TlsSettings;
}

/** Where a cluster is and how to get into it. */
export interface ClusterAccess {
  readonly server: URL;
  readonly proxyUrl?: string | undefined;
  /** For a reference that names none. */
  readonly namespace: string;
  /** `rejected` says that the last credentials got a 401, so no cache may serve them again. `signal` ends a plugin. */
  load(rejected: boolean, signal?: AbortSignal): Promise<Credentials>;
}

/** client-go re-reads a token file this often. */
const FRESH_MS = 60_000;
/** Long enough for a login in a browser. A plugin that hangs must not hold every later request. */
const LOAD_TIMEOUT_MS = 180_000;
/** However many requests are refused, a plugin is not spawned more often than this. */
const REJECTION_INTERVAL_MS = 1000;

/** Keeps credentials fresh, with one load at a time however many requests wait. */
export class CredentialCache {
  readonly #access: ClusterAccess;
  readonly #clock: Clock;
  #current: Credentials | undefined;
  #loading: Promise<Credentials> | undefined;
  #loadEnder: AbortController | undefined;
  #freshUntilMs = 0;
  #rejectedAtMs = -Infinity;

  constructor(access: ClusterAccess, clock: Clock) {
    this.#access = access;
    this.#clock = clock;
  }

  get(): Credentials | Promise<Credentials> {
    if (this.#loading) return this.#loading;
    return this.#current && this.#clock.elapsedMs() < this.#freshUntilMs ? this.#current : this.#load(false);
  }

  /** Makes the next request read the files again, for a CA that may have rotated. */
  expire(): void {
    this.#freshUntilMs = 0;
  }

  /** Ends a login that is still waiting. */
  close(): void {
    this.#loadEnder?.abort();
  }

  /** After a 401 for `refused`: whether there are now other credentials to try. */
  async replace(refused: Credentials): Promise<boolean> {
    const nowMs = this.#clock.elapsedMs();
    if (!this.#loading && this.#current === refused && nowMs - this.#rejectedAtMs >= REJECTION_INTERVAL_MS) {
      this.#rejectedAtMs = nowMs;
      return (await this.#load(true)) !== refused;
    }
    return (await this.get()) !== refused;
  }

  /** Unchanged parts keep their identity, so that open connections stay in use. */
  #load(rejected: boolean): Promise<Credentials> {
    const same = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);
    const keep = (loaded: Credentials): Credentials => {
      const old = this.#current;
      this.#freshUntilMs = this.#clock.elapsedMs() + FRESH_MS;
      if (old && same(old, loaded)) return old;
      this.#current = old && same(old.tls, loaded.tls) ? { ...loaded, tls: old.tls } : loaded;
      return this.#current;
    };
    const fallBack = (error: unknown): Credentials => {
      // A file that is being swapped must not fail a request that the old token would serve.
      if (rejected || !this.#current) throw error;
      this.#freshUntilMs = this.#clock.elapsedMs() + REJECTION_INTERVAL_MS;
      return this.#current;
    };
    this.#loadEnder = new AbortController();
    const loading = this.#access.load(rejected, this.#loadEnder.signal);
    const inTime = settlesWithin(loading, LOAD_TIMEOUT_MS, this.#clock).then((settled) => {
      if (settled) return loading;
      this.#loadEnder?.abort();
      throw new Error(`Getting credentials took over ${LOAD_TIMEOUT_MS / 1000} s. Check the kubeconfig's exec plugin.`);
    });
    this.#loading = inTime.then(keep, fallBack).finally(() => {
      this.#loading = undefined;
    });
    return this.#loading;
  }
}
