import type { Client } from "../../runtime/client/client.js";
import { clientFor } from "../../runtime/client/create-client.js";
import type { TlsSettings } from "../../runtime/client/auth/credentials.js";
import type { ClientOptions } from "../../runtime/client/options.js";

/** A server and a token, as plain data that can pass to another process. */
export interface Endpoint {
  readonly server: string;
  readonly proxyUrl?: string | undefined;
  readonly tls: TlsSettings;
  readonly token: string;
  readonly namespace: string;
}

/** Needs no kubeconfig, and so spares the import of client-node. */
export function connectTo({ server, proxyUrl, tls, token, namespace }: Endpoint, options?: ClientOptions): Client {
  const credentials = { headers: { authorization: `Bearer ${token}` }, tls };
  return clientFor({ server: new URL(server), proxyUrl, namespace, load: () => Promise.resolve(credentials) }, options);
}

export function kubeconfigFor({ server, tls, token, namespace }: Endpoint): string {
  const name = "kubewright";
  const cluster = { server, "certificate-authority-data": Buffer.from(tls.ca ?? "").toString("base64") };
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    "current-context": name,
  };
  return `${JSON.stringify(config, undefined, 2)}\n`;
}
