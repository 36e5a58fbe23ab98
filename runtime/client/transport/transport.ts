import type { IncomingHttpHeaders } from "node:http";
import type { Duplex, Readable } from "node:stream";
import { messageOf, systemCodeOf } from "../../core/errors.js";
import type { TimeLimit } from "./time-limit.js";

export type Method = "GET" | "HEAD" | "POST" | "PUT" | "PATCH" | "DELETE";

export interface HttpRequest {
  readonly method: Method;
  /** The encoded path, with its query. */
  readonly path: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | undefined;
  /** Whether the reply is an endless stream. */
  readonly watch?: boolean | undefined;
  /** Whether it asks to switch protocols. It then gets a connection of its own. */
  readonly upgrade?: boolean | undefined;
  /**
   * Called when a 200 begins, once for each attempt. What it returns gets the body as it arrives, and must not throw.
   * The reply's `text` is then empty.
   */
  readonly receive?: ((code: number) => (chunk: Buffer) => void) | undefined;
  /** Whether `receive` is called for any other reply too. */
  readonly receivesAll?: boolean | undefined;
  /** Runs with no await between it and the first byte sent. A throw keeps the request from leaving. */
  readonly beforeSend?: (() => void) | undefined;
}

export interface HttpReply {
  readonly code: number;
  readonly headers: IncomingHttpHeaders;
  /** The whole body, unless there is a `stream`. */
  readonly text: string;
  /** The body of an accepted watch. Destroy it to end the watch. */
  readonly stream?: Readable | undefined;
  /** The connection, after a 101. Destroy it when done. */
  readonly socket?: Duplex | undefined;
}

/** Lets the caller end one attempt. Cheaper than an `AbortSignal`, which counts per request. */
export class Cancellation {
  reason: Error | undefined;
  readonly #limit: TimeLimit | undefined;
  #handler: ((reason: Error) => void) | undefined;

  /** `limit` is one that a login may hold up. */
  constructor(limit?: TimeLimit) {
    this.#limit = limit;
  }

  /** Replaces the earlier handler. */
  onCancel(handler: (reason: Error) => void): void {
    if (this.reason) handler(this.reason);
    else this.#handler = handler;
  }

  cancel(reason: Error): void {
    if (this.reason) return;
    this.reason = reason;
    this.#handler?.(reason);
  }

  /** Settles as `work` does, or rejects when cancelled. */
  race<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.onCancel(reject);
      work.then(resolve, reject);
    });
  }

  /** As `race`, for credentials, which may wait for a person. */
  raceLogin<T>(login: Promise<T>): Promise<T> {
    return this.#limit ? this.#limit.excluding(this.race(login)) : this.race(login);
  }
}

/** Makes one attempt at a request, with no retry. */
export type Send = (request: HttpRequest, cancellation: Cancellation) => Promise<HttpReply>;

/**
 * `unsent`: the server is known not to have acted. `lost`: a PING went unanswered. `moved`: a watch has to go on over
 * another connection, since the server is retiring this one.
 */
export type NetworkFault = "refused" | "reset" | "timeout" | "lost" | "unsent" | "moved" | "other";

const FAULTS: Readonly<Record<string, NetworkFault>> = {
  ECONNREFUSED: "refused",
  ECONNRESET: "reset",
  EPIPE: "reset",
  ERR_STREAM_PREMATURE_CLOSE: "reset",
  ERR_HTTP2_STREAM_ERROR: "reset",
  ERR_HTTP2_STREAM_CANCEL: "reset",
  ERR_HTTP2_SESSION_ERROR: "reset",
  ERR_HTTP2_GOAWAY_SESSION: "unsent",
  ERR_HTTP2_INVALID_SESSION: "unsent",
  ETIMEDOUT: "timeout",
};

/** A request got no whole answer. */
export class NetworkError extends Error {
  override readonly name = "NetworkError";
  readonly fault: NetworkFault;
  /** The system's code, such as `ECONNRESET`. */
  readonly code: string | undefined;

  constructor(fault: NetworkFault, message: string, cause?: unknown) {
    super(message, { cause });
    this.fault = fault;
    this.code = systemCodeOf(cause);
  }

  static from(error: unknown, host: string): NetworkError {
    if (error instanceof NetworkError) return error;
    const fault = FAULTS[systemCodeOf(error) ?? ""] ?? "other";
    return new NetworkError(fault, `the connection to the API server at ${host} failed: ${messageOf(error)}`, error);
  }
}

/** What takes the body, unless that is to be the reply's `text`. */
export function receiverOf(request: HttpRequest, code: number): ((chunk: Buffer) => void) | undefined {
  return code === 200 || request.receivesAll ? request.receive?.(code) : undefined;
}

export function isStream(request: HttpRequest, code: number): boolean {
  return request.watch === true && code === 200;
}
