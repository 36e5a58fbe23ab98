// Serves `/metrics` over TLS, to callers whom the API server knows and allows to get that path.
import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import type { Client } from "../client/client.js";
import { messageOf } from "../core/errors.js";
import { issueAuthority, issueLeaf } from "../core/x509/issue.js";
import { SubjectAccessReview, TokenReview } from "../resource/kinds.generated.js";
import type { ProbeServer } from "./probe-server.js";
import type { PrometheusMetrics } from "./prometheus.js";

const LIFETIME_MS = 3650 * 24 * 3_600_000;
/** Each scrape costs the API server two requests, and anyone can ask. */
const MAX_REVIEWS_AT_ONCE = 8;

type Answer = readonly [code: number, text: string];

/** Undefined if the caller may scrape. */
async function refusalOf(client: Client, token: string): Promise<Answer | undefined> {
  const { authenticated, user } = (await client.create(TokenReview, { spec: { token } })).status ?? {};
  if (!authenticated || !user) return [401, "The API server does not accept this token.\n"];
  const { username, uid, groups, extra } = user;
  const spec = { user: username, uid, groups, extra, nonResourceAttributes: { path: "/metrics", verb: "get" } };
  const { status } = await client.create(SubjectAccessReview, { spec });
  return status?.allowed
    ? undefined
    : [403, "This account may not get /metrics. Bind the metrics-reader ClusterRole to it.\n"];
}

export async function serveSecureMetrics(
  address: { readonly port: number; readonly host: string | undefined },
  metrics: PrometheusMetrics,
  client: Client,
): Promise<ProbeServer> {
  let reviewing = 0;
  async function answer(path: string | undefined, authorization = ""): Promise<Answer> {
    if (path !== "/metrics") return [404, "Try /metrics.\n"];
    const token = /^Bearer +(\S+)$/i.exec(authorization)?.[1];
    if (!token) return [401, "Send a bearer token.\n"];
    if (reviewing >= MAX_REVIEWS_AT_ONCE) return [429, "Too many scrapes at once.\n"];
    reviewing++;
    try {
      return (await refusalOf(client, token)) ?? [200, await metrics.render()];
    } catch (error) {
      client.logger.error("A scrape of /metrics could not be answered", { error: messageOf(error) });
      return [500, "The operator's log says what failed.\n"];
    } finally {
      reviewing--;
    }
  }

  const validity = { nowMs: client.clock.now(), lifetimeMs: LIFETIME_MS };
  const server = createServer(issueLeaf(issueAuthority(validity), ["localhost"], validity), (request, response) => {
    void answer(request.url?.split("?")[0], request.headers.authorization).then(([code, text]) =>
      response.writeHead(code, { "content-type": code === 200 ? metrics.contentType : "text/plain" }).end(text),
    );
  });
  await once(server.listen(address), "listening").catch((error: unknown) => {
    throw new Error(`Cannot serve metrics: ${messageOf(error)}. Choose another port.`, { cause: error });
  });
  return { port: (server.address() as AddressInfo).port, close: () => server.close().closeAllConnections() };
}
