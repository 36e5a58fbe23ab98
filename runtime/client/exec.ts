// Runs a command in a container, over Kubernetes' channel protocol.
// Promise: an exit code is one that the server reported, and a command is never sent twice. A connection that ends
// without a verdict is an error, since the command may or may not have run.
import { randomBytes } from "node:crypto";
import type { Duplex } from "node:stream";
import { deferred, onAbort } from "../core/async.js";
import { type StatusCause, TerminalError } from "../core/errors.js";
import { CappedOutput, outputLimit } from "./capped-output.js";
import type { Client } from "./client.js";
import { withQuery } from "./paths.js";
import { type HttpRequest, NetworkError } from "./transport.js";
import { acceptKeyFor, encodeFrame, type Frame, FrameReader, OPCODE } from "./websocket.js";

/** Options of `exec`. */
export interface ExecOptions {
  /** Needed if the pod has several. */
  readonly container?: string | undefined;
  /**
   * Sent whole, and then closed, which takes Kubernetes 1.30 or later. With stdin, the API server reports success if it
   * loses the node during the command, so check the output too.
   */
  readonly stdin?: string | Uint8Array | undefined;
  /** The most to keep of `stdout`, and of `stderr`. Default: 1 MiB. */
  readonly limitBytes?: number | undefined;
  /** How long to wait for the command's end. Default: no limit. The command itself is not stopped. */
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** How a command ended. A code other than 0 is no error. */
export interface ExecResult {
  readonly stdout: string;
  readonly stderr: string;
  readonly exitCode: number;
  /** Present if there was more output than `limitBytes`. */
  readonly truncated?: true;
}

/** The first byte of each message. */
export const CHANNEL = { stdin: 0, stdout: 1, stderr: 2, verdict: 3, close: 255 } as const;
export const PROTOCOL = { v4: "v4.channel.k8s.io", v5: "v5.channel.k8s.io" } as const;

const STDIN_CHUNK_BYTES = 32 * 1024;
const VERDICT_LIMIT_BYTES = 64 * 1024;
const NORMAL_CLOSURE = Buffer.from([0x03, 0xe8]);
/** The API server ends a v5 connection that has been silent for a minute. */
const PING_MS = 5000;

/** `path` is that of the pod's `exec` subresource, and `pod` names the pod in errors. */
export async function execInPod(
  client: Client,
  path: string,
  pod: string,
  command: readonly string[],
  options: ExecOptions,
): Promise<ExecResult> {
  const { signal, stdin, timeoutMs } = options;
  const { requester, scope } = client.parts;
  const session = new Session(pod, outputLimit(options.limitBytes));
  const key = randomBytes(16).toString("base64");
  const request = { ...handshake(path, command, options, key), beforeSend: client.parts.beforeWrite };
  const { socket, headers } = await requester.run(request, { signal, maxRetries: 0 }, scope, (reply) => reply);
  if (!socket || headers["sec-websocket-accept"] !== acceptKeyFor(key)) {
    socket?.destroy();
    throw new NetworkError("other", `exec in ${pod} needs a WebSocket, and something on the way did not pass it on`);
  }

  const timedOut = (): void =>
    session.fail(new NetworkError("timeout", `exec in ${pod} did not end within ${timeoutMs} ms`));
  const cleanups = [
    onAbort(signal, () => session.fail(signal?.reason)),
    scope?.onCancel((reason) => session.fail(reason)),
    timeoutMs === undefined ? undefined : client.clock.setTimer(timeoutMs, timedOut),
    keepPinging(client, socket),
  ];
  try {
    session.listenTo(socket);
    if (stdin !== undefined) sendStdin(socket, Buffer.from(stdin), headers["sec-websocket-protocol"] === PROTOCOL.v5);
    const result = await session.result;
    if (result.truncated) client.logger.warn("A command's output was cut at limitBytes", { pod });
    return result;
  } finally {
    for (const cleanup of cleanups) cleanup?.();
    send(socket, { opcode: OPCODE.close, payload: NORMAL_CLOSURE });
    socket.destroy();
  }
}

function handshake(
  path: string,
  command: readonly string[],
  { container, stdin }: ExecOptions,
  key: string,
): HttpRequest {
  const words: readonly unknown[] = Array.isArray(command) ? command : [];
  if (!words[0] || !words.every((word) => typeof word === "string")) {
    throw new TerminalError('exec takes the program and its arguments as a list of strings, such as ["ls", "-l"].');
  }
  const query = { container, stdin: stdin !== undefined, stdout: true, stderr: true };
  return {
    method: "GET",
    path: withQuery(path, query) + words.map((word) => `&command=${encodeURIComponent(word)}`).join(""),
    headers: {
      connection: "Upgrade",
      upgrade: "websocket",
      "sec-websocket-version": "13",
      "sec-websocket-key": key,
      // Only v5 can close stdin. The API server must translate it, and passes v4 on as it is.
      "sec-websocket-protocol": stdin === undefined ? PROTOCOL.v4 : `${PROTOCOL.v5}, ${PROTOCOL.v4}`,
    },
    upgrade: true,
  };
}

function send(socket: Duplex, frame: Frame): void {
  if (socket.writable) socket.write(encodeFrame(frame, "client"));
}

function sendStdin(socket: Duplex, stdin: Buffer, canClose: boolean): void {
  for (let at = 0; at < stdin.length; at += STDIN_CHUNK_BYTES) {
    const payload = Buffer.concat([Buffer.of(CHANNEL.stdin), stdin.subarray(at, at + STDIN_CHUNK_BYTES)]);
    send(socket, { opcode: OPCODE.binary, payload });
  }
  if (canClose) send(socket, { opcode: OPCODE.binary, payload: Buffer.of(CHANNEL.close, CHANNEL.stdin) });
}

/** Returns the function that stops it. */
function keepPinging({ clock }: Client, socket: Duplex): () => void {
  const ping = (): void => {
    send(socket, { opcode: OPCODE.ping, payload: Buffer.alloc(0) });
    cancel = clock.setTimer(PING_MS, ping);
  };
  let cancel = clock.setTimer(PING_MS, ping);
  return () => cancel();
}

interface Verdict {
  readonly status?: string;
  readonly message?: string;
  readonly details?: { readonly causes?: readonly StatusCause[] };
}

/** Gathers one command's output until the connection ends. */
class Session {
  readonly #pod: string;
  readonly #stdout: CappedOutput;
  readonly #stderr: CappedOutput;
  readonly #verdict = new CappedOutput(VERDICT_LIMIT_BYTES);
  readonly #ended = deferred<ExecResult>();
  /** That of the message that is arriving, which may come in several frames. */
  #channel: number | undefined;

  constructor(pod: string, limitBytes: number) {
    this.#pod = pod;
    this.#stdout = new CappedOutput(limitBytes);
    this.#stderr = new CappedOutput(limitBytes);
  }

  get result(): Promise<ExecResult> {
    return this.#ended.promise;
  }

  listenTo(socket: Duplex): void {
    const frames = new FrameReader();
    socket.on("end", () => this.#conclude()).on("close", () => this.#conclude());
    socket.on("data", (chunk: Buffer) => {
      try {
        for (const frame of frames.push(chunk)) this.#take(frame, socket);
      } catch (error) {
        this.fail(error);
      }
    });
    if (socket.destroyed) this.#conclude();
  }

  fail(error: unknown): void {
    this.#ended.reject(error);
  }

  #take({ opcode, payload }: Frame, socket: Duplex): void {
    if (opcode === OPCODE.close) return this.#conclude();
    if (opcode === OPCODE.ping) return send(socket, { opcode: OPCODE.pong, payload });
    if (opcode === OPCODE.pong) return;
    if (opcode !== OPCODE.continuation) this.#channel = payload[0];
    const data = opcode === OPCODE.continuation ? payload : payload.subarray(1);
    if (this.#channel === CHANNEL.stdout) this.#stdout.push(data);
    if (this.#channel === CHANNEL.stderr) this.#stderr.push(data);
    if (this.#channel === CHANNEL.verdict) this.#verdict.push(data);
  }

  #conclude(): void {
    const verdict = parseVerdict(this.#verdict.text);
    if (!verdict) {
      const why = `the connection to ${this.#pod} ended before the command had, so it may or may not have run`;
      return this.fail(new NetworkError("reset", why));
    }
    const code = verdict.details?.causes?.find(({ reason }) => reason === "ExitCode")?.message;
    const exitCode = verdict.status === "Success" ? 0 : Number(code);
    if (Number.isNaN(exitCode)) return this.fail(new Error(`exec in ${this.#pod} failed: ${verdict.message}`));
    const isCut = this.#stdout.isCut || this.#stderr.isCut;
    this.#ended.resolve({
      stdout: this.#stdout.text,
      stderr: this.#stderr.text,
      exitCode,
      ...(isCut && { truncated: true }),
    });
  }
}

function parseVerdict(text: string): Verdict | undefined {
  try {
    return JSON.parse(text) as Verdict;
  } catch {
    return undefined;
  }
}
