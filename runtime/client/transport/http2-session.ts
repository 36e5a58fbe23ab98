import { type ClientHttp2Session, connect, constants, type Settings } from "node:http2";
import { Readable } from "node:stream";
import type { TLSSocket } from "node:tls";
import type { Clock } from "../../core/clock.js";
import {
  type Cancellation,
  type HttpReply,
  type HttpRequest,
  isStream,
  NetworkError,
  receiverOf,
} from "./transport.js";

/** kube-apiserver's limit, assumed until a server states a lower one. */
const MAX_STREAMS = 100;
/** The default of 64 KB would stall a large list once per round trip. */
const WINDOW_BYTES = 4 * 1024 * 1024;

/**
 * Our callers often run inside one of nghttp2's own callbacks. Ending a stream or a session from there frees memory
 * that it is still using, and crashes Node. So nothing is ended but from a fresh turn of the event loop.
 */
function later(end: () => unknown): void {
  setImmediate(end);
}

/** Not written inline, where it would keep the scope of its request alive. */
const ignore = (): void => undefined;

export interface Liveness {
  readonly pingIntervalMs: number;
  readonly pingTimeoutMs: number;
  readonly clock: Clock;
}

/** One HTTP/2 connection that notices when its peer has gone silent. While idle it does not hold the process. */
export class Http2Session {
  readonly #session: ClientHttp2Session;
  readonly #socket: TLSSocket;
  readonly #host: string;
  readonly #liveness: Liveness;
  readonly #watches = new Set<Readable>();
  #streams = 0;
  #maxStreams = MAX_STREAMS;
  #retired = false;
  /** After a graceful GOAWAY: the last stream that the server will act on. */
  #lastStreamId: number | undefined;
  #failure: NetworkError | undefined;
  #cancelPing: (() => void) | undefined;

  constructor(server: URL, socket: TLSSocket, liveness: Liveness, onClose: () => void) {
    this.#socket = socket;
    this.#host = server.host;
    this.#liveness = liveness;
    this.#session = connect(server.origin, {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: WINDOW_BYTES },
      maxSessionMemory: 256,
    })
      .on("connect", () => this.#session.destroyed || this.#session.setLocalWindowSize(4 * WINDOW_BYTES))
      .on("remoteSettings", ({ maxConcurrentStreams = MAX_STREAMS }: Settings) => {
        this.#maxStreams = Math.max(1, Math.min(MAX_STREAMS, maxConcurrentStreams));
      })
      .on("goaway", (code: number, lastStreamId: number) => {
        this.#retired = true;
        if (code === constants.NGHTTP2_NO_ERROR) this.#lastStreamId = lastStreamId;
      })
      .on("error", (error) => {
        this.#failure ??= NetworkError.from(error, this.#host);
      })
      .on("close", () => {
        this.#cancelPing?.();
        onClose();
      });
    socket.prependListener("close", () => {
      this.#failure ??= new NetworkError("reset", `the API server at ${this.#host} hung up`);
    });
    this.#session.unref();
  }

  get hasRoom(): boolean {
    return !this.#retired && !this.#session.closed && !this.#session.destroyed && this.#streams < this.#maxStreams;
  }

  send(
    request: HttpRequest,
    headers: Record<string, string | string[]>,
    cancellation: Cancellation,
  ): Promise<HttpReply> {
    return new Promise((resolve, reject) => {
      headers[":method"] = request.method;
      headers[":path"] = request.path;
      const stream = this.#session.request(headers, { endStream: request.body === undefined });
      this.#opened();
      const abandon = (): void =>
        later(() => {
          if (stream.destroyed) return;
          stream.close(constants.NGHTTP2_CANCEL);
          stream.destroy();
        });
      const chunks: Buffer[] = [];
      let receive = (chunk: Buffer): void => void chunks.push(chunk);
      let head: Pick<HttpReply, "code" | "headers"> | undefined;
      let watch: Readable | undefined;
      let whole = false;
      let streamError: unknown;
      stream.on("response", (received) => {
        head = { code: received[":status"] ?? 0, headers: received };
        receive = receiverOf(request, head.code) ?? receive;
        // Not sooner: Node tells of the head a tick late, and may by then have passed on the first bytes.
        stream.on("data", (chunk: Buffer) => void (watch ? watch.destroyed || watch.push(chunk) : receive(chunk)));
        if (!isStream(request, head.code)) return;
        watch = new Readable({ read: ignore }).on("error", ignore).on("close", abandon);
        this.#watches.add(watch);
        resolve({ ...head, text: "", stream: watch });
      });
      stream.on("end", () => {
        // Node also ends a stream that was reset, or whose socket has closed.
        if (!head || this.#failure || stream.rstCode || (watch && this.#isDraining)) return;
        whole = true;
        if (watch) watch.push(null);
        else {
          resolve({
            code: head.code,
            headers: head.headers,
            text: (chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)).toString(),
          });
        }
      });
      stream.on("error", (error: unknown) => {
        streamError = error;
      });
      stream.on("close", () => {
        this.#closed();
        // Node keeps a closed stream until a full collection, and through our listeners the whole reply.
        stream.removeAllListeners().on("error", ignore);
        if (watch) this.#watches.delete(watch);
        if (whole) return;
        const isUnseen = !head && (stream.id ?? 0) > (this.#lastStreamId ?? Infinity);
        const resetCode = isUnseen ? constants.NGHTTP2_REFUSED_STREAM : stream.rstCode;
        const error = watch && this.#isDraining ? this.#moved() : this.#explain(resetCode, streamError);
        reject(error);
        watch?.destroy(error);
      });
      const bytesBefore = this.#socket.bytesRead;
      cancellation.onCancel((reason) => {
        // Short timeouts would each end before a PING could judge a connection that has gone silent.
        if (reason instanceof NetworkError && this.#socket.bytesRead === bytesBefore) this.retire();
        reject(reason);
        abandon();
      });
      if (request.body !== undefined) stream.end(request.body);
    });
  }

  /** Takes no more requests, and closes once the open ones end. */
  retire(): void {
    this.#retired = true;
    if (this.#streams === 0) later(() => this.#session.close());
  }

  destroy(reason: NetworkError): void {
    this.#failure ??= reason;
    this.#retired = true;
    this.#cancelPing?.();
    later(() => {
      this.#session.destroy();
      // On a dead connection the session would wait for ever to say goodbye.
      later(() => this.#socket.destroy());
    });
  }

  get #isDraining(): boolean {
    return this.#lastStreamId !== undefined;
  }

  #moved(): NetworkError {
    return new NetworkError("moved", `the API server at ${this.#host} is retiring the connection`);
  }

  #explain(resetCode: number, error: unknown): NetworkError {
    if (resetCode === constants.NGHTTP2_REFUSED_STREAM) {
      return new NetworkError("unsent", `the API server at ${this.#host} refused the stream`);
    }
    if (this.#failure) return this.#failure;
    return error
      ? NetworkError.from(error, this.#host)
      : new NetworkError("reset", `the API server at ${this.#host} cut its reply short`);
  }

  #opened(): void {
    this.#streams++;
    if (this.#streams > 1) return;
    this.#session.ref();
    this.#schedulePing();
  }

  #closed(): void {
    this.#streams--;
    if (this.#streams > 0) return;
    this.#cancelPing?.();
    this.#cancelPing = undefined;
    if (this.#retired) this.retire();
    else if (!this.#session.destroyed) this.#session.unref();
  }

  #schedulePing(): void {
    const { clock, pingIntervalMs, pingTimeoutMs } = this.#liveness;
    this.#cancelPing = clock.setTimer(pingIntervalMs, () => {
      if (this.#session.destroyed) return;
      if (this.#isDraining) {
        // Node cannot ping after GOAWAY, so watches must leave. Other requests have their timeouts. Leaving at once
        // would let the new watches draw the next GOAWAY, without end.
        for (const watch of this.#watches) watch.destroy(this.#moved());
        return this.#schedulePing();
      }
      const bytesBefore = this.#socket.bytesRead;
      // Any byte proves life.
      const judge = (): void => {
        if (this.#cancelPing !== cancelWait) return;
        if (this.#socket.bytesRead > bytesBefore) return this.#schedulePing();
        this.destroy(new NetworkError("lost", `the API server at ${this.#host} did not answer a PING`));
      };
      // After a pause of this process, timers fire before the answer that has long since arrived is read.
      const cancelWait = clock.setTimer(pingTimeoutMs, () => setImmediate(judge));
      this.#cancelPing = cancelWait;
      this.#session.ping((error) => {
        if (error || this.#cancelPing !== cancelWait) return;
        cancelWait();
        this.#schedulePing();
      });
    });
  }
}
