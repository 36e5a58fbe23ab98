import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import type { Duplex } from "node:stream";
import { text as readText } from "node:stream/consumers";
import { finished } from "node:stream/promises";
import { checkServerIdentity, connect, type ConnectionOptions, type PeerCertificate } from "node:tls";
import { sharedAbortController } from "../../core/async.js";
import type { TlsSettings } from "../auth/credentials.js";
import { hostOf } from "./proxy.js";
import {
  type Cancellation,
  type HttpReply,
  type HttpRequest,
  isStream,
  NetworkError,
  receiverOf,
} from "./transport.js";
import { openTunnel, parseProxy } from "./tunnel.js";

const KEEP_ALIVE_MS = 15_000;
const HANDSHAKE_TIMEOUT_MS = 10_000;

/** Keep-alive HTTP/1.1, for exec, for `kubectl proxy`, for proxies, and for servers that do not offer HTTP/2. */
export class Http1Pool {
  readonly #server: URL;
  readonly #agent: http.Agent;
  readonly #upgraded = new Set<Duplex>();
  readonly #closing = sharedAbortController();

  constructor(server: URL, proxyUrl: string | undefined) {
    this.#server = server;
    this.#agent = new (server.protocol === "https:" ? https : http).Agent({ keepAlive: true });
    if (proxyUrl) {
      const proxy = parseProxy(proxyUrl);
      const createConnection = (options: ConnectionOptions, done: (error: unknown, socket?: Duplex) => void): void =>
        void this.#tunnel(proxy, options).then((socket) => done(null, socket), done);
      Object.assign(this.#agent, { createConnection });
    }
  }

  send(
    request: HttpRequest,
    headers: Record<string, string | string[]>,
    tls: TlsSettings,
    cancellation: Cancellation,
  ): Promise<HttpReply> {
    return new Promise((resolve, reject) => {
      const { method, path, body } = request;
      if (body !== undefined) headers["content-length"] = String(Buffer.byteLength(body));
      const secure = this.#server.protocol === "https:";
      const name = tls.servername ?? hostOf(this.#server);
      // Through a proxy, Node would check the certificate of an IP address against "localhost".
      const verify = (_host: string, cert: PeerCertificate): Error | undefined => checkServerIdentity(name, cert);
      const options = {
        method,
        path,
        headers,
        agent: this.#agent,
        ...(secure && { ...tls, allowPartialTrustChain: true, checkServerIdentity: verify }),
      };
      const outgoing = (secure ? https : http).request(this.#server, options);
      const fail = (error: unknown): void => reject(NetworkError.from(error, this.#server.host));
      outgoing.on("response", (incoming) => {
        const head = { code: incoming.statusCode ?? 0, headers: incoming.headers };
        const receive = receiverOf(request, head.code);
        if (isStream(request, head.code)) resolve({ ...head, text: "", stream: incoming.on("error", () => undefined) });
        else if (receive) finished(incoming.on("data", receive)).then(() => resolve({ ...head, text: "" }), fail);
        else readText(incoming).then((text) => resolve({ ...head, text }), fail);
      });
      outgoing.on("upgrade", (incoming, socket, early) => {
        // The agent has let go of it, and it may be quiet for as long as a command takes.
        this.#upgraded.add(socket);
        socket.setKeepAlive(true, KEEP_ALIVE_MS).unshift(early);
        socket.on("error", () => undefined).on("close", () => this.#upgraded.delete(socket));
        resolve({ code: incoming.statusCode ?? 0, headers: incoming.headers, text: "", socket });
      });
      outgoing.on("error", fail);
      cancellation.onCancel((reason) => {
        reject(reason);
        outgoing.destroy();
      });
      const leave = (): void => {
        try {
          request.beforeSend?.();
          // With a string, Node would encode the headers as UTF-8 too.
          outgoing.end(body === undefined ? undefined : Buffer.from(body));
        } catch (refusal) {
          cancellation.cancel(refusal as Error);
        }
      };
      outgoing.on("socket", (socket) => {
        if (socket.connecting) socket.once(secure ? "secureConnect" : "connect", leave);
        else leave();
      });
    });
  }

  close(): void {
    this.#closing.abort();
    this.#agent.destroy();
    for (const socket of this.#upgraded) socket.destroy();
  }

  /** Resolves after any handshake, so that nothing waits between `beforeSend` and the first byte. */
  async #tunnel(proxy: URL, options: ConnectionOptions): Promise<Duplex> {
    const { signal } = this.#closing;
    const socket = await openTunnel(proxy, this.#server, { ca: options.ca as string | undefined, signal });
    if (this.#server.protocol !== "https:") return socket;
    const secured = connect({ ...options, socket }).on("error", () => undefined);
    const giveUp = (): void =>
      void secured.destroy(
        new NetworkError("timeout", `connecting to the API server at ${this.#server.host} timed out`),
      );
    try {
      await once(secured.setTimeout(HANDSHAKE_TIMEOUT_MS, giveUp), "secureConnect", { signal });
      return secured.setTimeout(0, giveUp);
    } catch (error) {
      secured.destroy();
      throw error;
    }
  }
}
