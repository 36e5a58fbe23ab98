import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf } from "../core/errors.js";
import type { PrometheusMetrics } from "./prometheus.js";

export interface ProbeServer {
  readonly port: number;
  close(): void;
}

/** Serves `/healthz`, `/readyz`, and `/metrics` if given them. `problems` lists what keeps the operator from being ready. */
export async function serveProbes(
  address: { readonly port: number; readonly host?: string | undefined },
  metrics: PrometheusMetrics | undefined,
  problems: () => string[],
): Promise<ProbeServer> {
  const server = createServer((request, response) => {
    const answer = (code: number, text: string, type = "text/plain; charset=utf-8"): void =>
      void response.writeHead(code, { "content-type": type }).end(text);
    const path = request.url?.split("?")[0];
    if (path === "/metrics" && metrics) {
      metrics.render().then(
        (text) => answer(200, text, metrics.contentType),
        (error) => answer(500, messageOf(error)),
      );
    } else if (path === "/healthz" || path === "/readyz") {
      const found = path === "/readyz" ? problems() : [];
      answer(found.length > 0 ? 503 : 200, `${found.join("\n") || "ok"}\n`);
    } else {
      answer(
        404,
        metrics ? "Try /healthz, /readyz or /metrics.\n" : "Try /healthz or /readyz. Metrics are on the secure port.\n",
      );
    }
  });
  await once(server.listen({ port: address.port, host: address.host }), "listening").catch((error: unknown) => {
    throw new Error(`Cannot serve probes and metrics: ${messageOf(error)}. Choose another port.`, { cause: error });
  });
  return { port: (server.address() as AddressInfo).port, close: () => server.close().closeAllConnections() };
}
