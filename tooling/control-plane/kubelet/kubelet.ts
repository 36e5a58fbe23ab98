// Answers exec and log requests on loopback, as a Node's kubelet would. The API server checks and forwards them as ever.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import type { Duplex } from "node:stream";
import type { Client } from "../../../runtime/client/client.js";
import { PROTOCOL } from "../../../runtime/client/pods/exec-session.js";
import { acceptKeyFor } from "../../../runtime/client/pods/websocket.js";
import { Node } from "../../../runtime/resource/kinds.generated.js";
import type { ClusterHandle } from "../cluster.js";
import { commandFor, type ExecHandler } from "./exec-handler.js";
import { tailOf } from "./logs.js";
import { serveOverSpdy } from "./spdy-exec.js";
import { serveOverWebSocket } from "./websocket-exec.js";

/** What the test has said of its pods. */
export interface Containers {
  readonly exec: ExecHandler;
  logsOf(pod: string): string;
}

/** `/exec/<namespace>/<pod>/<container>`, and the same for logs. */
function targetOf({ url = "" }: IncomingMessage): {
  namespace: string;
  pod: string;
  container: string;
  query: URLSearchParams;
} {
  const { pathname, searchParams: query } = new URL(url, "https://kubelet.invalid");
  const [namespace = "", pod = "", container = ""] = pathname.split("/").slice(2);
  return { namespace, pod, container, query };
}

export class Kubelet {
  readonly #admin: Client;
  readonly #containers: Containers;
  readonly #server: Server;
  readonly #sockets = new Set<Duplex>();

  /** The API server does not check a kubelet's certificate, so its own will do. */
  constructor(admin: Client, { kubeconfig }: ClusterHandle, containers: Containers) {
    const [cert, key] = ["crt", "key"].map((ending) =>
      readFileSync(join(dirname(kubeconfig), `certs/apiserver.${ending}`)),
    );
    this.#admin = admin;
    this.#containers = containers;
    this.#server = createServer({ cert, key }, (request, response) => this.#answerLogs(request, response))
      .on("upgrade", (request, socket) => this.#answerExec(request, socket))
      .on("secureConnection", (socket) => {
        this.#sockets.add(socket);
        socket.on("error", () => undefined).on("close", () => this.#sockets.delete(socket));
      });
  }

  /** Named after the sandbox. */
  get nodeName(): string {
    return this.#admin.namespace;
  }

  async start(): Promise<void> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    const { port } = this.#server.address() as AddressInfo;
    await this.#admin.create(Node, {
      metadata: { name: this.nodeName },
      // The taint keeps other tests' DaemonSets away.
      spec: { taints: [{ key: "kubewright.dev/sandbox", effect: "NoSchedule" }] },
      status: {
        addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
        daemonEndpoints: { kubeletEndpoint: { Port: port } },
      },
    });
  }

  /** Ends every connection, as a node that dies would. */
  cut(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  async stop(): Promise<void> {
    this.#server.close();
    this.cut();
    await this.#admin.delete(Node, { name: this.nodeName });
  }

  #answerLogs(request: IncomingMessage, response: ServerResponse): void {
    const { pod, query } = targetOf(request);
    const log = Buffer.from(tailOf(this.#containers.logsOf(pod), Number(query.get("tailLines") ?? Infinity)));
    response
      .writeHead(200, { "content-type": "text/plain" })
      .end(log.subarray(0, Number(query.get("limitBytes") ?? Infinity)));
  }

  #answerExec(request: IncomingMessage, socket: Duplex): void {
    const { query, ...target } = targetOf(request);
    const command = commandFor((call) => this.#containers.exec(call), { ...target, command: query.getAll("command") });
    const key = request.headers["sec-websocket-key"];
    const headers = key
      ? ["Upgrade: websocket", `Sec-WebSocket-Accept: ${acceptKeyFor(key)}`, `Sec-WebSocket-Protocol: ${PROTOCOL.v4}`]
      : ["Upgrade: SPDY/3.1", `X-Stream-Protocol-Version: ${PROTOCOL.v4}`];
    socket.write(["HTTP/1.1 101 Switching Protocols", "Connection: Upgrade", ...headers, "\r\n"].join("\r\n"));
    void (key ? serveOverWebSocket : serveOverSpdy)(socket, command, { hasStdin: query.get("input") === "1" });
  }
}
