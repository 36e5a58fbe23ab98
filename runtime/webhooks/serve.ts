// One replica's webhooks in a cluster, from its start to the end of its drain.
import type { Client } from "../client/client.js";
import { settlesWithin, sleep } from "../core/clock.js";
import { type ServedWebhooks, type ServeOptions, type Webhook, WEBHOOK_PORT } from "../operator/webhooks.js";
import { Callers } from "./callers.js";
import { IssuedElsewhere } from "./certificates/issued-elsewhere.js";
import { SelfIssued } from "./certificates/self-issued.js";
import { definitionsOf, serviceNameOf } from "./definitions.js";
import { caBundleHoldersOf } from "./registration.js";
import { routesOf } from "./routes.js";
import { WebhookServer } from "./server.js";

export async function serveInCluster(
  webhooks: readonly Webhook[],
  client: Client,
  options: ServeOptions,
): Promise<ServedWebhooks> {
  const { logger, metrics, clock } = client;
  const definitions = definitionsOf(webhooks);
  const callers = new Callers(client);
  const isPod = (address: string): Promise<boolean> => callers.isPod(address);
  const server = new WebhookServer(
    routesOf(definitions, { reader: client, logger, checksIdempotence: false, isPod, traced: options.traced }),
    metrics,
  );
  const port = await server.listen(options.port ?? WEBHOOK_PORT, options.host);
  const stopped = new AbortController();
  let hasBeenServing = false;
  const Source = options.certificates === "cert-manager" ? IssuedElsewhere : SelfIssued;
  const certificateSource = new Source(client, {
    name: serviceNameOf(options.name),
    rotation: options.rotation,
    caBundleHolders: caBundleHoldersOf(definitions),
    onCertificate: (pair) => {
      server.useCertificate(pair);
      hasBeenServing = true;
    },
    signal: stopped.signal,
  });

  async function stop(): Promise<void> {
    // Requests keep coming for some seconds after SIGTERM, until every node has heard that this pod is going.
    const halfMs = options.gracePeriodMs / 2;
    server.beginDraining();
    if (hasBeenServing) await sleep(halfMs, undefined, clock);
    await settlesWithin(server.close(), halfMs, clock);
    server.halt();
    stopped.abort();
  }
  return { port, problems: () => certificateSource.problems(), stop };
}
