// A client for a second cluster, and who that cluster is.
// Promise: no error holds a part of the kubeconfig, or the text of a server that is no API server.
import type { Client } from "../../client/client.js";
import { clientFor } from "../../client/create-client.js";
import { NetworkError, type Send } from "../../client/transport/transport.js";
import type { Clock } from "../../core/clock.js";
import { findApiError, findCause, systemCodeOf } from "../../core/errors.js";
import { digest, valueAt } from "../../core/json.js";
import { loggerFrom } from "../../core/logger.js";
import type { Metrics } from "../../core/metrics.js";
import { isForbidden } from "../../core/predicates.js";
import type { ClusterIdentity } from "../records/inventory.js";
import { bounded } from "./bounded-replies.js";
import { confirmed, kindIn, noApiServer, PROBE } from "./confirmed-replies.js";
import type { Kubeconfig } from "./kubeconfig.js";

const TIMEOUT_MS = 30_000;
const PROBE_TIMEOUT_MS = 5000;

function withoutDetails(send: Send): Send {
  return async (request, cancellation) => {
    const refusals: unknown[] = [];
    const beforeSend = (): void => {
      try {
        request.beforeSend?.();
      } catch (error) {
        refusals.push(error);
        throw error;
      }
    };
    try {
      const reply = await send({ ...request, beforeSend }, cancellation);
      return reply.code < 300 || kindIn(reply) === "Status" ? reply : { ...reply, text: "" };
    } catch (error) {
      if (refusals.includes(error) || error === cancellation.reason) throw error;
      const fault = error instanceof NetworkError ? error.fault : "other";
      throw new NetworkError(fault, `the connection to the remote cluster failed (${systemCodeOf(error) ?? fault})`);
    }
  };
}

/** `wrap` sees each attempt at a request. A wait before a retry would hold a worker, so there is none. */
export function remoteClient(
  { server, proxyUrl, headers, tls }: Kubeconfig,
  options: { readonly clock: Clock; readonly metrics: Metrics },
  wrap: (send: Send) => Send,
): Client {
  const access = {
    server: new URL(server),
    proxyUrl,
    namespace: "default",
    load: () => Promise.resolve({ headers, tls }),
  };
  const direct = clientFor(access, {
    ...options,
    logger: loggerFrom(() => undefined),
    timeoutMs: TIMEOUT_MS,
    maxRetries: 0,
  });
  return direct.derive(
    {},
    { host: "remote", send: wrap(confirmed(withoutDetails(bounded(direct.parts.connections.send)))) },
  );
}

/** It is also the probe. Credentials that may not read `kube-system` still show that the server answers. */
export async function identify(client: Client, { server, tls }: Kubeconfig): Promise<ClusterIdentity> {
  const endpoint = digest([server, tls.ca], 22);
  try {
    const uid = valueAt(await client.fetch(PROBE, { timeoutMs: PROBE_TIMEOUT_MS }), ["metadata", "uid"]);
    if (typeof uid === "string" && uid.length <= 64) return { uid, endpoint };
  } catch (error) {
    if (isForbidden(error) && findApiError(error)?.reason === "Forbidden") return { endpoint };
    throw error;
  }
  throw noApiServer();
}

/** Why a request failed, in words for a condition. Those of a watch's own errors would name the server. */
export function whyFailed(error: unknown): string {
  const answer = findApiError(error);
  if (answer) return answer.code === 401 ? "it refuses the credentials" : answer.message;
  const { fault = "other", message = "" } = findCause<NetworkError>(error, "NetworkError") ?? {};
  if (fault === "timeout" || fault === "lost") return "it does not answer";
  return /^(the connection to the remote cluster|its server is)/.test(message) ? message : "the connection failed";
}
