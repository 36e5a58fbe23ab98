import { isIP } from "node:net";
import { connect, type TLSSocket } from "node:tls";
import { type ClusterAccess, CredentialCache, type Credentials, type TlsSettings } from "../auth/credentials.js";
import type { Http1Pool } from "./http1.js";
import { Http2Session, type Liveness } from "./http2-session.js";
import { hostOf, portOf, proxyFor } from "./proxy.js";
import { type Cancellation, type HttpReply, type HttpRequest, NetworkError, type Send } from "./transport.js";

interface Dialing {
  readonly socket: TLSSocket;
  readonly done: Promise<void>;
}

const CONNECT_TIMEOUT_MS = 10_000;
/** A stream refused at GOAWAY was never acted on, so any verb may go again. */
const MAX_RESENDS = 10;

/** A request that is made as someone else must not get the groups that a kubeconfig impersonates. */
function ownHeaders({ headers }: Credentials, request: HttpRequest): Credentials["headers"] {
  if (request.headers["impersonate-user"] === undefined) return headers;
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !name.startsWith("impersonate-")));
}

/** The authenticated connections to one API server. */
export class Connections {
  readonly #server: URL;
  readonly #proxyUrl: string | undefined;
  readonly #credentials: CredentialCache;
  readonly #liveness: Liveness;
  readonly #sessions = new Set<Http2Session>();
  #sessionTls: TlsSettings | undefined;
  #dialing: Dialing | undefined;
  #http1: Promise<Http1Pool> | undefined;
  #usesHttp2: boolean;
  #closed = false;

  constructor(access: ClusterAccess, liveness: Liveness) {
    this.#server = access.server;
    this.#proxyUrl = proxyFor(access);
    this.#credentials = new CredentialCache(access, liveness.clock);
    this.#liveness = liveness;
    this.#usesHttp2 = access.server.protocol === "https:" && !this.#proxyUrl;
  }

  /** HTTP/1.1 has no PING, so a watch must find a dead connection by its own timeout. */
  get hasPing(): boolean {
    return this.#usesHttp2;
  }

  readonly send: Send = async (request, cancellation) => {
    const prefix = this.#server.pathname.replace(/\/$/, "");
    if (prefix) request = { ...request, path: prefix + request.path };
    for (let resends = 0, refreshed = false; ;) {
      if (this.#closed) throw new Error("The client is closed.");
      const loaded = this.#credentials.get();
      const credentials = loaded instanceof Promise ? await cancellation.raceLogin(loaded) : loaded;
      let reply: HttpReply;
      try {
        reply = await this.#attempt(request, credentials, cancellation);
      } catch (error) {
        if (!(error instanceof NetworkError)) throw error;
        if (error.fault === "other") this.#credentials.expire();
        if (error.fault !== "unsent" || resends >= MAX_RESENDS) throw error;
        resends++;
        continue;
      }
      if (reply.code !== 401 || refreshed) return reply;
      refreshed = true;
      if (!(await cancellation.raceLogin(this.#credentials.replace(credentials)))) return reply;
    }
  };

  async close(): Promise<void> {
    this.#closed = true;
    this.#credentials.close();
    const reason = new NetworkError("other", "the client is closed");
    this.#dialing?.socket.destroy(reason);
    for (const session of this.#sessions) session.destroy(reason);
    (await this.#http1?.catch(() => undefined))?.close();
  }

  async #attempt(request: HttpRequest, credentials: Credentials, cancellation: Cancellation): Promise<HttpReply> {
    const headers = { "user-agent": "kubewright", ...ownHeaders(credentials, request), ...request.headers };
    for (;;) {
      if (this.#closed) throw new Error("The client is closed.");
      if (cancellation.reason) throw cancellation.reason;
      if (!this.#usesHttp2 || request.upgrade) break;
      const session = this.#sessionWithRoom(credentials.tls);
      if (session) {
        request.beforeSend?.();
        return session.send(request, headers, cancellation);
      }
      await cancellation.race((this.#dialing ?? this.#dial(credentials.tls)).done);
    }
    this.#http1 ??= import("./http1.js").then(({ Http1Pool }) => new Http1Pool(this.#server, this.#proxyUrl));
    return (await this.#http1).send(request, headers, credentials.tls, cancellation);
  }

  #sessionWithRoom(tls: TlsSettings): Http2Session | undefined {
    if (tls !== this.#sessionTls) {
      // A client certificate is checked once per connection, so a new one needs new connections.
      if (tls.cert !== this.#sessionTls?.cert) for (const session of this.#sessions) session.retire();
      this.#sessionTls = tls;
    }
    for (const session of this.#sessions) if (session.hasRoom) return session;
    return undefined;
  }

  #dial(tls: TlsSettings): Dialing {
    const host = hostOf(this.#server);
    const socket = connect({
      host,
      port: portOf(this.#server),
      ALPNProtocols: ["h2", "http/1.1"],
      ...tls,
      // Go trusts a CA that is an intermediate. OpenSSL would look for its root.
      allowPartialTrustChain: true,
      servername: tls.servername ?? (isIP(host) ? "" : host),
      rejectUnauthorized: tls.rejectUnauthorized ?? true,
    }).setNoDelay();
    const cancelTimeout = this.#liveness.clock.setTimer(CONNECT_TIMEOUT_MS, () =>
      socket.destroy(new NetworkError("timeout", `connecting to the API server at ${this.#server.host} timed out`)),
    );
    const done = new Promise<void>((resolve, reject) => {
      socket.on("error", (error) => reject(NetworkError.from(error, this.#server.host)));
      socket.once("secureConnect", () => {
        if (socket.alpnProtocol === "h2") {
          const session = new Http2Session(this.#server, socket, this.#liveness, () => this.#sessions.delete(session));
          this.#sessions.add(session);
        } else {
          this.#usesHttp2 = false;
          socket.destroy();
        }
        resolve();
      });
    }).finally(() => {
      cancelTimeout();
      this.#dialing = undefined;
    });
    this.#dialing = { socket, done };
    return this.#dialing;
  }
}
