import { onAbort } from "../../core/async.js";
import type { Clock } from "../../core/clock.js";
import { getOrCreate, InProgressSet } from "../../core/collections.js";
import { ApiError, type StatusCause } from "../../core/errors.js";
import { isObject } from "../../core/json.js";
import type { Logger } from "../../core/logger.js";
import type { Metrics } from "../../core/metrics.js";
import { httpRetryDelayMs } from "./http-retry.js";
import { TimeLimit } from "./time-limit.js";
import { Cancellation, type HttpReply, type HttpRequest, NetworkError, type Send } from "./transport.js";

/** What every request accepts. */
export interface RequestOptions {
  /** Ends the request, which then rejects with the signal's reason. */
  readonly signal?: AbortSignal | undefined;
  /** The limit for all attempts together. Default: the client's. */
  readonly timeoutMs?: number | undefined;
  /** The most HTTP-level retries. Default: the client's. */
  readonly maxRetries?: number | undefined;
}

/** Ends requests as an `AbortSignal` would, without the cost of making one. */
export interface CancelScope {
  /** Calls `cancel` when the scope ends, or now if it has. Returns the function that stops listening. */
  onCancel(cancel: (reason: Error) => void): () => void;
}

/** A scope that ends when `signal` aborts. A set of requests is far cheaper than a listener on the signal for every request. */
export function cancelScopeOf(signal: AbortSignal): CancelScope {
  const cancels = new InProgressSet<(reason: Error) => void>();
  onAbort(signal, () => cancels.forEach((cancel) => cancel(signal.reason as Error)));
  return {
    onCancel(cancel) {
      if (signal.aborted) cancel(signal.reason as Error);
      return cancels.add(cancel);
    },
  };
}

export interface RequesterSettings {
  readonly send: Send;
  readonly host: string;
  readonly clock: Clock;
  readonly timeoutMs: number;
  readonly maxRetries: number;
  readonly metrics: Metrics;
  readonly logger: Logger;
  readonly onWarning?: ((text: string) => void) | undefined;
}

/** The client on whose behalf a request is made. */
export interface Caller {
  readonly requester: Requester;
  readonly scope?: CancelScope | undefined;
  /** Throws to keep a write from leaving the process. */
  readonly beforeWrite?: (() => void) | undefined;
}

interface Status {
  readonly code?: number;
  readonly reason?: string;
  readonly message?: string;
  readonly details?: { readonly causes?: readonly StatusCause[] };
}

export function errorFromStatus(status: Status, retryAfter?: string): ApiError {
  const { code = 500, reason, message, details } = status;
  return new ApiError({ code, reason, message, causes: details?.causes, retryAfter });
}

function errorFromReply({ code, headers, text }: HttpReply): ApiError {
  let status: Status = { message: `the API server answered ${code}: ${text.trim().slice(0, 200)}` };
  try {
    const parsed: unknown = JSON.parse(text);
    if (isObject(parsed) && parsed.kind === "Status") status = parsed;
  } catch {
    // A proxy or load balancer answers in plain text.
  }
  return errorFromStatus({ ...status, code }, headers["retry-after"]);
}

const MAX_REMEMBERED_WARNINGS = 1000;

/** Turns single attempts into requests with a timeout, client-go's retries, and errors. */
export class Requester {
  readonly settings: RequesterSettings;
  readonly #counters = new Map<string, () => void>();
  readonly #warned = new Set<string>();

  constructor(settings: RequesterSettings) {
    this.settings = settings;
  }

  /** The parsed reply. */
  json(
    request: HttpRequest,
    options: RequestOptions,
    scope?: CancelScope,
    parse: (text: string) => unknown = JSON.parse,
  ): Promise<unknown> {
    return this.run(request, options, scope, ({ text }) => {
      try {
        return text ? parse(text) : undefined;
      } catch {
        // The parser's message would quote the body, which may be a Secret.
        throw new NetworkError("other", `the reply from ${this.settings.host} is not JSON`);
      }
    });
  }

  /** Hands the first successful reply to `accept`. */
  async run<T>(
    request: HttpRequest,
    options: RequestOptions,
    scope: CancelScope | undefined,
    accept: (reply: HttpReply) => T,
  ): Promise<T> {
    const { clock, send } = this.settings;
    const { signal, timeoutMs = this.settings.timeoutMs, maxRetries = this.settings.maxRetries } = options;
    let lastError: unknown;
    const limit = new TimeLimit(clock, timeoutMs, () => {
      const what = `${request.method} ${request.path.split("?")[0]}`;
      cancellation.cancel(new NetworkError("timeout", `${what} got no answer within ${timeoutMs} ms`, lastError));
    });
    // A request's own limit, such as that of a Lease's renewal, holds even during a login.
    const cancellation: Cancellation = new Cancellation(options.timeoutMs === undefined ? limit : undefined);
    const unlinkSignal = signal && onAbort(signal, () => cancellation.cancel(asError(signal.reason)));
    const unlinkScope = scope?.onCancel((reason) => cancellation.cancel(reason));
    try {
      for (let retries = 0; ; retries++) {
        let reply: HttpReply | undefined;
        try {
          if (cancellation.reason) throw cancellation.reason;
          reply = await send(request, cancellation);
          this.#note(request, reply);
          if ((reply.code >= 200 && reply.code < 300) || reply.socket) return accept(reply);
          throw errorFromReply(reply);
        } catch (error) {
          if (cancellation.reason) throw cancellation.reason;
          if (!reply && error instanceof NetworkError) this.#count(request, "<error>");
          const delayMs = retries < maxRetries ? httpRetryDelayMs(request, error) : undefined;
          if (delayMs === undefined) throw error;
          lastError = error;
          await new Promise<void>((resolve) => {
            const cancelWait = clock.setTimer(delayMs, resolve);
            cancellation.onCancel(() => resolve(cancelWait()));
          });
        }
      }
    } finally {
      limit.cancel();
      unlinkSignal?.();
      unlinkScope?.();
    }
  }

  #note(request: HttpRequest, { code, headers }: HttpReply): void {
    this.#count(request, String(code));
    if (headers.warning === undefined) return;
    for (const [, quoted = ""] of String(headers.warning).matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g)) {
      const text = quoted.replace(/\\(.)/g, "$1");
      if (this.settings.onWarning) this.settings.onWarning(text);
      else if (!this.#warned.has(text)) {
        if (this.#warned.size >= MAX_REMEMBERED_WARNINGS) this.#warned.clear();
        this.#warned.add(text);
        this.settings.logger.warn("The API server sent a warning", { warning: text });
      }
    }
  }

  #count({ method }: HttpRequest, code: string): void {
    const { metrics, host } = this.settings;
    getOrCreate(this.#counters, method + code, () =>
      metrics.counter("rest_client_requests_total", "HTTP requests to the API server.", { code, method, host }),
    )();
  }
}

function asError(reason: unknown): Error {
  return reason instanceof Error ? reason : new Error(`aborted: ${String(reason)}`);
}
