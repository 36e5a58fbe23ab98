// Serves webhooks from this process to a control plane on the same machine, with a throwaway authority.
import { randomBytes } from "node:crypto";
import type { Client } from "../../../runtime/client/client.js";
import type { Logger } from "../../../runtime/core/logger.js";
import { noMetrics } from "../../../runtime/core/metrics.js";
import { issueAuthority, issueLeaf } from "../../../runtime/core/x509/issue.js";
import type { Definitions } from "../../../runtime/webhooks/definitions.js";
import type { Placement } from "../../../runtime/webhooks/registration.js";
import { routesOf } from "../../../runtime/webhooks/routes.js";
import { WebhookServer } from "../../../runtime/webhooks/server.js";
import { Canary } from "./canary.js";
import { registerAdmissions, registerConversion, unregisterAdmissions } from "./register.js";

const HOST = "127.0.0.1";
const LIFETIME_MS = 30 * 24 * 3_600_000;

export interface LocalOptions {
  /** Of both configurations. Those of an earlier server of this name are replaced. */
  readonly name: string;
  /** Registers the webhooks. Its namespace must exist. */
  readonly admin: Client;
  /** What `ctx.get` and `ctx.list` use. */
  readonly reader: Client;
  readonly logger: Logger;
  readonly scope: Omit<Placement, "clientConfigFor">;
}

export interface LocalWebhooks {
  /** Removes the admission webhooks. A CRD goes on naming its converter, as its objects cannot do without one. */
  stop(): Promise<void>;
}

/** Resolves once the API server is known to call them. */
export async function serveLocally(
  definitions: Definitions,
  { name, admin, reader, logger, scope }: LocalOptions,
): Promise<LocalWebhooks> {
  const canary = new Canary(randomBytes(6).toString("hex"));
  const routes = routesOf(definitions, { reader, logger, checksIdempotence: true });
  const server = new WebhookServer(new Map([...routes, ...canary.routes]), noMetrics);
  const validity = { nowMs: Date.now(), lifetimeMs: LIFETIME_MS };
  const authority = issueAuthority(validity);
  server.useCertificate(issueLeaf(authority, [HOST], validity));
  const port = await server.listen(0, HOST);
  const caBundle = Buffer.from(authority.cert).toString("base64");
  const placement: Placement = {
    ...scope,
    clientConfigFor: (path) => ({ url: `https://${HOST}:${port}${path}`, caBundle }),
  };
  const stop = (): Promise<void> => unregisterAdmissions(admin, name).finally(() => server.halt());
  try {
    for (const conversion of definitions.conversions) await registerConversion(admin, conversion, placement, canary.id);
    if (definitions.admissions.length + definitions.conversions.length === 0) await unregisterAdmissions(admin, name);
    else await registerAdmissions(admin, name, definitions, placement, canary);
  } catch (error) {
    await stop();
    throw error;
  }
  return { stop };
}
