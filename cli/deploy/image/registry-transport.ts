import { proxiedFetch } from "../../../tooling/net/proxied-fetch.js";
import { type Clock, sleep, systemClock } from "../../../runtime/core/clock.js";
import { messageOf, systemCodeOf } from "../../../runtime/core/errors.js";
import { InputError } from "../../../tooling/manifest/input-error.js";
import { isLocal, isNamed } from "./insecure-hosts.js";
import { DOCKER_HUB } from "./reference.js";

const MAX_REDIRECTS = 10;
const TIMEOUT_MS = 600_000;
const PROBE_TIMEOUT_MS = 15_000;
const MAX_TRIES = 3;
const MAX_THROTTLED_TRIES = 6;
const FIRST_BACKOFF_MS = 300;
const MAX_RETRY_AFTER_MS = 300_000;

export interface RegistryOptions {
  readonly env?: NodeJS.ProcessEnv | undefined;
  /** The hosts of `--insecure-registry`. */
  readonly insecure?: readonly string[] | undefined;
  readonly clock?: Clock | undefined;
  /** Is told of each wait. */
  readonly progress?: ((message: string) => void) | undefined;
}

export interface RegistryRequest {
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: Buffer | URLSearchParams;
  /** The server may have kept a part of it, so it is sent again only if it was turned away unread. */
  readonly isUpload?: boolean;
}

export interface RegistryReply {
  readonly code: number;
  readonly headers: Headers;
  readonly body: Buffer;
  /** Where the reply came from, after redirects. */
  readonly url: URL;
}

/** No whole reply came. */
export class UnreachableError extends InputError {}

export type Outcome = RegistryReply | UnreachableError;

export function keepUnreachable(error: unknown): UnreachableError {
  if (error instanceof UnreachableError) return error;
  throw error;
}

/** `Retry-After` is whole seconds or a date. */
function askedWaitMs({ headers }: RegistryReply, nowMs: number): number {
  const header = headers.get("retry-after") ?? "";
  return (/^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - nowMs) || 0;
}

/** Carries the requests of one registry, and of the hosts that it points to: schemes, redirects and waits. */
export class RegistryTransport {
  readonly #host: string;
  readonly #secureUrl: URL;
  readonly #options: RegistryOptions;
  readonly #insecure: readonly string[];

  constructor(host: string, options: RegistryOptions) {
    this.#host = host;
    this.#secureUrl = new URL(`https://${host === DOCKER_HUB ? "registry-1.docker.io" : host}/v2/`);
    this.#options = options;
    this.#insecure = options.insecure ?? [];
  }

  /** Only a registry on this machine can waive the checks for another server on it. */
  mayBeInsecure(url: URL): boolean {
    return isNamed(url, this.#insecure) || (isLocal(url) && isLocal(this.#secureUrl));
  }

  /** As Docker does, it tries TLS first even where plain HTTP is allowed. */
  async findOrigin(): Promise<string> {
    if (!this.mayBeInsecure(this.#secureUrl)) return this.#secureUrl.origin;
    const probed = await this.#fetch(this.#secureUrl, {}, PROBE_TIMEOUT_MS).catch(keepUnreachable);
    // With no port given, 443 may belong to another server than 80.
    const isElsewhere = probed instanceof UnreachableError || (probed.code === 404 && !/:\d+$/.test(this.#host));
    return isElsewhere ? new URL(`http://${this.#host}`).origin : this.#secureUrl.origin;
  }

  /** Follows redirects. `authorization`, and a body that is a credential, go to `trusted` and nowhere else. */
  async send(
    start: URL,
    request: RegistryRequest,
    trusted: string,
    authorization: string | undefined,
  ): Promise<RegistryReply> {
    let url = start;
    for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
      const home = url.origin === trusted;
      if (!home && request.body instanceof URLSearchParams) {
        throw new InputError(`${start.host} redirected a login to ${url.host}, which was not followed.`);
      }
      this.#refuseUnvouched(url);
      const headers = { ...request.headers, ...(home && authorization && { authorization }) };
      const reply = await this.#fetchPatiently(url, { ...request, headers });
      const location = reply.headers.get("location");
      if (![301, 302, 303, 307, 308].includes(reply.code) || !location) return reply;
      url = new URL(location, url);
    }
    throw new InputError(`${start.host} redirected more than ${MAX_REDIRECTS} times.`);
  }

  /** Waits before another try. Returns false at once if the server asks for longer than a build should hang. */
  async waitToRetry(outcome: Outcome, tries: number): Promise<boolean> {
    const { clock = systemClock, progress } = this.#options;
    const askedMs = outcome instanceof UnreachableError ? 0 : askedWaitMs(outcome, clock.now());
    if (askedMs > MAX_RETRY_AFTER_MS) return false;
    const waitMs = Math.max(askedMs, FIRST_BACKOFF_MS * 3 ** (tries - 1));
    const why = outcome instanceof UnreachableError ? outcome.message : `${outcome.url.host} answered ${outcome.code}.`;
    progress?.(`${why} Trying again in ${Math.ceil(waitMs / 1000)} s`);
    await sleep(waitMs, undefined, clock);
    return true;
  }

  /** A registry that proved who it is may keep its blobs on plain HTTP. One that did not cannot extend its waiver. */
  #refuseUnvouched(url: URL): void {
    const isUnproven = isNamed(this.#secureUrl, this.#insecure) && !isLocal(this.#secureUrl);
    if (url.protocol === "https:" || !isUnproven || this.mayBeInsecure(url)) return;
    throw new InputError(
      `${this.#host} points to ${url.origin}, which is not HTTPS. To allow that, add --insecure-registry ${url.host}`,
    );
  }

  async #fetchPatiently(url: URL, { isUpload, ...request }: RegistryRequest): Promise<RegistryReply> {
    const triesFor = (outcome: Outcome): number => {
      if (outcome instanceof UnreachableError || outcome.code >= 500) return isUpload ? 1 : MAX_TRIES;
      return outcome.code === 429 ? MAX_THROTTLED_TRIES : 1;
    };
    for (let tries = 1; ; tries++) {
      const outcome = await this.#fetch(url, request, TIMEOUT_MS).catch(keepUnreachable);
      if (tries < triesFor(outcome) && (await this.waitToRetry(outcome, tries))) continue;
      if (outcome instanceof UnreachableError) throw outcome;
      return outcome;
    }
  }

  async #fetch(url: URL, request: RegistryRequest, timeoutMs: number): Promise<RegistryReply> {
    const insecure = this.mayBeInsecure(url);
    const init = { ...request, insecure, redirect: "manual", signal: AbortSignal.timeout(timeoutMs) } as const;
    try {
      const response = url.hostname.endsWith(".localhost")
        ? await (await import("./localhost-fetch.js")).localhostFetch(url, init)
        : await proxiedFetch(url, init, this.#options.env);
      return { code: response.status, headers: response.headers, body: Buffer.from(await response.arrayBuffer()), url };
    } catch (error) {
      const cause = (error as Error).cause ?? error;
      const code = systemCodeOf(cause) ?? "";
      const why = code.startsWith("ERR_SSL_") ? `TLS failed with ${code}` : messageOf(cause) || code;
      const fix =
        !insecure && /CERT|ERR_SSL_|UNABLE_TO_VERIFY/.test(code)
          ? ` Name its CA's file in NODE_EXTRA_CA_CERTS, or add --insecure-registry ${url.host}`
          : "";
      // The query of a signed URL is a credential, so only the host is named.
      throw new UnreachableError(`Cannot reach ${url.host}: ${why}.${fix}`);
    }
  }
}
