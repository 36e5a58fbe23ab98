// What a command has sent back so far, whichever protocol carries it.
import type { Duplex } from "node:stream";
import { deferred } from "../../core/async.js";
import { type StatusCause, TerminalError } from "../../core/errors.js";
import { CappedOutput } from "./capped-output.js";
import { type HttpReply, NetworkError } from "../transport/transport.js";

/** The streams of an exec, by the numbers that they have on a WebSocket. */
export const CHANNEL = { stdin: 0, stdout: 1, stderr: 2, verdict: 3, close: 255 } as const;
export const PROTOCOL = { v4: "v4.channel.k8s.io", v5: "v5.channel.k8s.io" } as const;

const STATUS_LIMIT_BYTES = 64 * 1024;

/** How a command ended. A code other than 0 is no error. */
export interface ExecResult<Output = string> {
  readonly stdout: Output;
  readonly stderr: Output;
  readonly exitCode: number;
  /** Present if there was more output than the `limitBytes` that you gave. */
  readonly truncated?: true;
}

/** One protocol's end of an open connection. */
export interface Wire {
  /** Takes the next bytes from the server. */
  receive(chunk: Buffer): void;
  /** Resolves once the piece has left, so that a ping never waits behind all of stdin. */
  sendStdin(piece: Buffer): Promise<void>;
  endStdin(): Promise<void>;
  ping(): void;
  close(): void;
}

/** One protocol's handshake. */
export interface Upgrade {
  readonly headers: Readonly<Record<string, string>>;
  /** Undefined if the reply is not this protocol's. */
  accept(headers: HttpReply["headers"], socket: Duplex, session: Session): Wire | undefined;
}

/** It never rejects, as the session hears of a broken connection by itself. */
export function write(socket: Duplex, bytes: Buffer): Promise<void> {
  return new Promise((resolve) => (socket.writable ? socket.write(bytes, () => resolve()) : resolve()));
}

interface ExecStatus {
  readonly status?: string;
  readonly message?: string;
  readonly details?: { readonly causes?: readonly StatusCause[] };
}

/** Gathers one command's output until the connection ends. */
export class Session {
  readonly #pod: string;
  readonly #stdout: CappedOutput;
  readonly #stderr: CappedOutput;
  readonly #status = new CappedOutput(STATUS_LIMIT_BYTES);
  readonly #exitCode = deferred<number>();

  constructor(pod: string, limitBytes: number | undefined) {
    this.#pod = pod;
    this.#stdout = new CappedOutput(limitBytes);
    this.#stderr = new CappedOutput(limitBytes);
  }

  take(channel: number | undefined, data: Buffer): void {
    if (channel === CHANNEL.stdout) this.#stdout.push(data);
    if (channel === CHANNEL.stderr) this.#stderr.push(data);
    if (channel === CHANNEL.verdict) this.#status.push(data);
  }

  fail(error: unknown): void {
    this.#exitCode.reject(error);
  }

  needsSpdy(): TerminalError {
    const why = "Over a WebSocket, the API server would report success if it lost the node.";
    const fix =
      "Have the proxy pass on SPDY, or check the command's output yourself and give stdinOverWebSocket: true.";
    return new TerminalError(`exec in ${this.#pod} with stdin needs SPDY, so the command did not run. ${why} ${fix}`);
  }

  /** No retry can mend it, so it is terminal. */
  cannotCloseStdin(outcome: string, cause?: unknown): TerminalError {
    const needs = `SPDY, or the WebSocket protocol ${PROTOCOL.v5} of Kubernetes 1.30 and later`;
    const fix = "Have the proxy in front of the API server pass on one of them, or give no stdin.";
    return new TerminalError(`exec in ${this.#pod} with stdin needs ${needs}, and got neither. ${outcome} ${fix}`, {
      cause,
    });
  }

  conclude(): void {
    const verdict = parseStatus(this.#status.text);
    if (!verdict) {
      const why = `the connection to ${this.#pod} ended before the command had, so it may or may not have run`;
      return this.fail(new NetworkError("reset", why));
    }
    const code = verdict.details?.causes?.find(({ reason }) => reason === "ExitCode")?.message;
    const exitCode = verdict.status === "Success" ? 0 : Number(code);
    if (Number.isNaN(exitCode)) return this.fail(new Error(`exec in ${this.#pod} failed: ${verdict.message}`));
    this.#exitCode.resolve(exitCode);
  }

  /** Output that cannot be given as it was is a `TerminalError`, since a retry would run the command again. */
  async result(encoding: "utf8" | "buffer"): Promise<ExecResult<string | Buffer>> {
    const exitCode = await this.#exitCode.promise;
    const [stdout, stderr] = [this.#stdout, this.#stderr];
    const ended = `The command in ${this.#pod} ended with code ${exitCode}, but its`;
    stdout.assertWithinDefault(`${ended} stdout`);
    stderr.assertWithinDefault(`${ended} stderr`);
    const rest = { exitCode, ...((stdout.isCut || stderr.isCut) && { truncated: true as const }) };
    if (encoding === "buffer") return { stdout: stdout.bytes, stderr: stderr.bytes, ...rest };
    if (!stdout.isText) throw new TerminalError(`${ended} stdout is not UTF-8. For bytes, give encoding: "buffer".`);
    return { stdout: stdout.text, stderr: stderr.text, ...rest };
  }
}

function parseStatus(text: string): ExecStatus | undefined {
  try {
    return JSON.parse(text) as ExecStatus;
  } catch {
    return undefined;
  }
}
