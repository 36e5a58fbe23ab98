// Runs a command in a container.
// Promise: an exit code is one that the server reported, and a command is never sent twice. A connection that ends
// without a verdict is an error, since the command may or may not have run.
import type { Duplex } from "node:stream";
import { onAbort } from "../../core/async.js";
import type { Clock } from "../../core/clock.js";
import { findApiError, TerminalError } from "../../core/errors.js";
import { describe, type ObjectRef } from "../../resource/metadata.js";
import { type ExecResult, Session, type Upgrade, type Wire } from "./exec-session.js";
import { SPDY_UPGRADE } from "./exec-spdy.js";
import { POD } from "./logs-and-eviction.js";
import { objectPath, withQuery } from "../paths.js";
import type { Caller } from "../transport/requester.js";
import { type HttpRequest, NetworkError } from "../transport/transport.js";

export type { ExecResult };

/** Options of `exec`. */
export interface ExecOptions {
  /** Default: the pod's only one, or the one that its annotation `kubectl.kubernetes.io/default-container` names. */
  readonly container?: string | undefined;
  /** Sent whole, and then closed. */
  readonly stdin?: string | Uint8Array | undefined;
  /** Lets `stdin` pass a proxy that refuses SPDY. The API server then reports exit code 0 if it loses the node, so check the output. */
  readonly stdinOverWebSocket?: boolean | undefined;
  /** Cuts `stdout`, and `stderr`, there. Default: more than 1 MiB is an error. */
  readonly limitBytes?: number | undefined;
  /** How long to wait for the command's end. Default: no limit. The command itself is not stopped. */
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

export type EncodedExecOptions = ExecOptions & { readonly encoding?: "buffer" };

interface Connection {
  readonly socket: Duplex;
  readonly wire: Wire;
}

const STDIN_CHUNK_BYTES = 32 * 1024;
/** The API server ends a v5 connection that has been silent for a minute. */
const PING_MS = 5000;
const SILENCE_MS = 25_000;
/** A ping waits behind stdin that the command has yet to read. kubectl allows as long. */
const SILENCE_WITH_STDIN_MS = 60_000;

export function assertCommand(command: readonly string[]): void {
  const words: readonly unknown[] = Array.isArray(command) ? command : [];
  if (!words[0] || !words.every((word) => typeof word === "string")) {
    throw new TerminalError('exec takes the program and its arguments as a list of strings, such as ["ls", "-l"].');
  }
}

export async function execInPod(
  ref: ObjectRef,
  command: readonly string[],
  options: EncodedExecOptions,
  caller: Caller,
): Promise<ExecResult<string | Buffer>> {
  const { signal, stdin, timeoutMs } = options;
  const { clock } = caller.requester.settings;
  const pod = describe(POD, ref);
  const session = new Session(pod, options.limitBytes);
  const connection = await connect(caller, pathWith(ref, command, options), session, options);
  if (!connection) {
    throw new NetworkError("other", `exec in ${pod} needs a WebSocket, and something on the way did not pass it on`);
  }

  const { socket, wire } = connection;
  const giveUp = (why: string) => (): void => session.fail(new NetworkError("timeout", `exec in ${pod} ${why}`));
  const silenceMs = stdin === undefined ? SILENCE_MS : SILENCE_WITH_STDIN_MS;
  const unanswered = `had no answer for ${silenceMs / 1000} s, so the command may or may not have run`;
  const cleanups = [
    onAbort(signal, () => session.fail(signal?.reason)),
    caller.scope?.onCancel((reason) => session.fail(reason)),
    timeoutMs === undefined ? undefined : clock.setTimer(timeoutMs, giveUp(`did not end within ${timeoutMs} ms`)),
    keepPinging(clock, connection, silenceMs, giveUp(unanswered)),
  ];
  try {
    listen(connection, session);
    if (stdin !== undefined) void sendStdin(wire, Buffer.from(stdin));
    return await session.result(options.encoding ?? "utf8");
  } finally {
    for (const cleanup of cleanups) cleanup?.();
    wire.close();
    socket.destroy();
  }
}

function pathWith(pod: ObjectRef, command: readonly string[], { container, stdin }: ExecOptions): string {
  const query = { container, stdin: stdin !== undefined, stdout: true, stderr: true };
  return (
    withQuery(objectPath(POD, pod, "exec"), query) +
    command.map((word) => `&command=${encodeURIComponent(word)}`).join("")
  );
}

/** Some proxies pass on only WebSockets. Over SPDY a command starts once its streams are open, so a second try is safe. */
async function connect(
  { requester, scope, beforeWrite: beforeSend }: Caller,
  path: string,
  session: Session,
  { stdin, stdinOverWebSocket, signal }: ExecOptions,
): Promise<Connection | undefined> {
  const attempt = async (upgrade: Upgrade): Promise<Connection | undefined> => {
    const request: HttpRequest = {
      method: "GET",
      path,
      headers: { connection: "Upgrade", ...upgrade.headers },
      upgrade: true,
      beforeSend,
    };
    const { socket, headers } = await requester.run(request, { signal, maxRetries: 0 }, scope, (reply) => reply);
    const wire = socket && upgrade.accept(headers, socket, session);
    if (!wire) socket?.destroy();
    return wire && { socket, wire };
  };
  const { webSocketUpgrade } = await import("./exec-websocket.js");
  if (stdin === undefined) return attempt(webSocketUpgrade(false));
  const overSpdy = await attempt(SPDY_UPGRADE).catch((error: unknown) => {
    // A failure of the server or the node says nothing against SPDY.
    const code = findApiError(error)?.code;
    if (code === undefined || code === 429 || (code >= 500 && code !== 501)) throw error;
    if (!stdinOverWebSocket && isAboutPodOrRights(error)) throw error;
  });
  if (overSpdy) return overSpdy;
  if (!stdinOverWebSocket) throw session.needsSpdy();
  return attempt(webSocketUpgrade(true)).catch((error: unknown) => {
    throw refusesProtocol(error) ? session.cannotCloseStdin("The command did not run.", error) : error;
  });
}

/**
 * A proxy's refusal has no reason. If it drops the header instead, the API server says that an upgrade is required.
 * A node that has yet to learn of the pod answers with a bare 404.
 */
function isAboutPodOrRights(error: unknown): boolean {
  const refusal = findApiError(error);
  return refusal?.code === 404 || (Boolean(refusal?.reason) && !/upgrade/i.test(refusal?.message ?? ""));
}

/** A node answers a protocol that it lacks with a bare 403. What the API server refuses itself has a reason. */
function refusesProtocol(error: unknown): boolean {
  const refusal = findApiError(error);
  return refusal?.code === 403 && !refusal.reason;
}

function listen({ socket, wire }: Connection, session: Session): void {
  socket.on("end", () => session.conclude()).on("close", () => session.conclude());
  socket.on("data", (chunk: Buffer) => {
    try {
      wire.receive(chunk);
    } catch (error) {
      session.fail(error);
    }
  });
  if (socket.destroyed) session.conclude();
}

async function sendStdin(wire: Wire, stdin: Buffer): Promise<void> {
  for (let at = 0; at < stdin.length; at += STDIN_CHUNK_BYTES) {
    await wire.sendStdin(stdin.subarray(at, at + STDIN_CHUNK_BYTES));
  }
  await wire.endStdin();
}

/** Returns the function that stops it. It counts pings and not time, so a pause of our own process is no silence. */
function keepPinging(clock: Clock, { socket, wire }: Connection, silenceMs: number, onSilence: () => void): () => void {
  let unanswered = 0;
  socket.on("data", () => {
    unanswered = 0;
  });
  const ping = (): void => {
    if (++unanswered * PING_MS >= silenceMs) return onSilence();
    wire.ping();
    cancel = clock.setTimer(PING_MS, ping);
  };
  let cancel = clock.setTimer(PING_MS, ping);
  return () => cancel();
}
