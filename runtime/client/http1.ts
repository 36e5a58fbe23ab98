import http from "node:http";
import https from "node:https";
import type { Duplex } from "node:stream";
import { text as readText } from "node:stream/consumers";
import { finished } from "node:stream/promises";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import type { TlsSettings } from "./credentials.js";
import { type Cancellation, type HttpReply, type HttpRequest, isStream, NetworkError } from "./transport.js";

const KEEP_ALIVE_MS = 15_000;

/** Keep-alive HTTP/1.1, for exec, for `kubectl proxy`, for proxies, and for servers that do not offer HTTP/2. */
export class Http1Pool {
  readonly #server: URL;
  readonly #agent: http.Agent;
  readonly #upgraded = new Set<Duplex>();

  private constructor(server: URL, agent: http.Agent) {
    this.#server = server;
    this.#agent = agent;
  }

  static async open(server: URL, proxyUrl: string | undefined): Promise<Http1Pool> {
    const options = { keepAlive: true };
    if (!proxyUrl) return new Http1Pool(server, new (server.protocol === "https:" ? https : http).Agent(options));
    // The URL may hold a password, so it stays out of the message.
    if (!/^https?:\/\//.test(proxyUrl)) throw new Error("The proxy's URL must start with http:// or https://.");
    const { HttpsProxyAgent } = await import("https-proxy-agent");
    return new Http1Pool(server, new HttpsProxyAgent(proxyUrl, options));
  }

  send(
    request: HttpRequest,
    headers: Record<string, string>,
    tls: TlsSettings,
    cancellation: Cancellation,
  ): Promise<HttpReply> {
    return new Promise((resolve, reject) => {
      const { method, path, body } = request;
      if (body !== undefined) headers["content-length"] = String(Buffer.byteLength(body));
      const secure = this.#server.protocol === "https:";
      const name = tls.servername ?? this.#server.hostname.replace(/^\[|\]$/g, "");
      // Through a proxy, Node would check the certificate of an IP address against "localhost".
      const verify = (_host: string, cert: PeerCertificate): Error | undefined => checkServerIdentity(name, cert);
      const options = {
        method,
        path,
        headers,
        agent: this.#agent,
        ...(secure && { ...tls, checkServerIdentity: verify }),
      };
      const outgoing = (secure ? https : http).request(this.#server, options);
      const fail = (error: unknown): void => reject(NetworkError.from(error, this.#server.host));
      outgoing.on("response", (incoming) => {
        const head = { code: incoming.statusCode ?? 0, headers: incoming.headers };
        if (isStream(request, head.code)) resolve({ ...head, text: "", stream: incoming.on("error", () => undefined) });
        else if (request.receive && head.code === 200) {
          finished(incoming.on("data", request.receive())).then(() => resolve({ ...head, text: "" }), fail);
        } else readText(incoming).then((text) => resolve({ ...head, text }), fail);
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
          outgoing.end(body);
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
    this.#agent.destroy();
    for (const socket of this.#upgraded) socket.destroy();
  }
}
