// The HTTPS server of one replica. The API server speaks HTTP/1.1 to a Service.
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import { messageOf } from "../core/errors.js";
import type { Metrics } from "../core/metrics.js";
import type { KeyPair } from "../core/x509/issue.js";
import { Bodies, type Body, MAX_BODY_BYTES } from "./bodies.js";
import { fallbackPathOf } from "./definitions.js";
import { RouteMetrics } from "./route-metrics.js";
import type { Answer, Route } from "./routes.js";

/** How long a sender may take over its handshake, and again over its request. */
const SEND_TIMEOUT_MS = 10_000;
/** Longer than Go keeps an idle connection, so that we never close one that it is about to use. */
const KEEP_ALIVE_MS = 120_000;

const UNREAD: Readonly<Record<Exclude<Body["was"], "read">, Answer>> = {
  "too large": { code: 413, text: `The body is larger than the limit of ${MAX_BODY_BYTES / 2 ** 20} MiB.` },
  "crowded out": { code: 503, text: "Too many large requests are arriving at once." },
  "cut off": { code: 408, text: "The body did not arrive." },
};

/** Makes the signal on first use. It aborts if the connection ends before the answer has. */
function lazySignal(response: ServerResponse): () => AbortSignal {
  let controller: AbortController | undefined;
  const abort = (): void => {
    if (!response.writableEnded) controller?.abort(new Error("The API server has stopped waiting for this webhook."));
  };
  return () => {
    if (controller) return controller.signal;
    controller = new AbortController();
    if (response.destroyed) abort();
    else response.once("close", abort);
    return controller.signal;
  };
}

export class WebhookServer {
  readonly #server: Server;
  readonly #routes: ReadonlyMap<string, { readonly route: Route; readonly metrics: RouteMetrics }>;
  readonly #bodies = new Bodies();
  #isDraining = false;

  /** It refuses every handshake until it has a certificate. */
  constructor(routes: ReadonlyMap<string, Route>, metrics: Metrics, sendTimeoutMs = SEND_TIMEOUT_MS) {
    this.#routes = new Map(
      [...routes].map(([path, route]) => [path, { route, metrics: new RouteMetrics(metrics, path) }]),
    );
    this.#server = createServer(
      {
        handshakeTimeout: sendTimeoutMs,
        headersTimeout: sendTimeoutMs,
        requestTimeout: sendTimeoutMs,
        connectionsCheckingInterval: sendTimeoutMs / 10,
        keepAliveTimeout: KEEP_ALIVE_MS,
      },
      (request, response) => void this.#handle(request, response),
    );
  }

  /** Returns the port. */
  async listen(port: number, host: string | undefined): Promise<number> {
    await once(this.#server.listen({ port, host }), "listening").catch((error: unknown) => {
      throw new Error(`Cannot serve webhooks: ${messageOf(error)}. Choose another port.`, { cause: error });
    });
    return (this.#server.address() as AddressInfo).port;
  }

  /** For new connections. Those that are open go on. */
  useCertificate({ cert, key }: KeyPair): void {
    this.#server.setSecureContext({ cert, key });
  }

  /** From now on each answer ends its connection, so that the client opens its next one to another replica. */
  beginDraining(): void {
    this.#isDraining = true;
  }

  /** Takes no new connection, and resolves when the requests in progress have been answered. */
  close(): Promise<void> {
    this.beginDraining();
    return new Promise((resolve) => this.#server.close(() => resolve()));
  }

  /** Ends the requests in progress too. */
  halt(): void {
    void this.close();
    this.#server.closeAllConnections();
  }

  async #handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const [path = ""] = request.url?.split("?", 1) ?? [];
    const found = this.#routes.get(path) ?? this.#routes.get(fallbackPathOf(path.split("/")[1] ?? ""));
    if (!found) return this.#send(response, { code: 404, text: "This release has no webhook at that path." });
    if (request.method !== "POST") return this.#send(response, { code: 405, text: "Use POST." });
    // The proxy of a service mesh connects from this pod's own address.
    const { remoteAddress = "", localAddress } = request.socket;
    const caller = remoteAddress === localAddress ? undefined : remoteAddress;
    const startedMs = performance.now();
    found.metrics.began();
    const body = await this.#bodies.read(request);
    const answer = body.was === "read" ? await found.route(body.text, lazySignal(response), caller) : UNREAD[body.was];
    found.metrics.ended(answer.hasFailed ? 500 : answer.code, performance.now() - startedMs);
    this.#send(response, answer);
  }

  #send(response: ServerResponse, { code, text }: Answer): void {
    // What is left of an unread body is not worth waiting for.
    if (this.#isDraining || !response.req.readableEnded) response.shouldKeepAlive = false;
    const type = code === 200 ? "application/json" : "text/plain; charset=utf-8";
    response.writeHead(code, { "content-type": type, "content-length": Buffer.byteLength(text) }).end(text);
  }
}
