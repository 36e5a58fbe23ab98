import { systemClock } from "../core/clock.js";
import { formatLine } from "../core/log-format.js";
import { type Logger, loggerFrom } from "../core/logger.js";
import { noMetrics } from "../core/metrics.js";
import { retryCeiling } from "../retry/retry-after.js";
import { Client } from "./client.js";
import { Connections } from "./transport/connections.js";
import type { ClusterAccess } from "./auth/credentials.js";
import { findCluster } from "./auth/find-cluster.js";
import { httpBackend } from "./http-backend.js";
import type { ClientOptions } from "./options.js";
import { Requester } from "./transport/requester.js";

/** Keeps problems from going unseen when the caller gives no logger. */
export const fallbackLogger: Logger = loggerFrom((level, message, fields) => {
  if (level === "warn" || level === "error") process.stderr.write(`kubewright: ${formatLine(message, fields)}\n`);
});

/** Finds the cluster and its credentials. The first request opens the connection. */
export async function createClient(options: ClientOptions = {}): Promise<Client> {
  return clientFor(await findCluster(options), options);
}

export function clientFor(access: ClusterAccess, options: ClientOptions = {}): Client {
  const { clock = systemClock, pingIntervalMs = 15_000, pingTimeoutMs = 10_000 } = options;
  const connections = new Connections(access, { clock, pingIntervalMs, pingTimeoutMs });
  const requester = new Requester({
    send: connections.send,
    host: access.server.host,
    clock,
    timeoutMs: options.timeoutMs ?? 60_000,
    maxRetries: retryCeiling(options.maxRetries),
    metrics: options.metrics ?? noMetrics,
    logger: options.logger ?? fallbackLogger,
    onWarning: options.onWarning,
  });
  const fieldManager = options.fieldManager ?? "kubewright";
  return new Client({ backend: httpBackend, connections, requester, namespace: access.namespace, fieldManager });
}
