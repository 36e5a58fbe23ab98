// Keeps one replica's certificate valid and trusted.
import type { Client } from "../../client/client.js";
import type { KeyPair } from "../../core/x509/issue.js";
import type { ServeOptions } from "../../operator/webhooks.js";
import type { CaBundleHolders } from "../registration.js";

export interface CertificateSourceOptions extends Pick<ServeOptions, "rotation"> {
  /** Of the Service and the Secret, which lie in the client's namespace, and of both configurations. */
  readonly name: string;
  readonly caBundleHolders: CaBundleHolders;
  /** Gets each certificate that is to be served from then on. */
  readonly onCertificate: (pair: KeyPair) => void;
  readonly signal: AbortSignal;
}

/** It works in the background, from its construction until the signal aborts. */
export interface CertificateSource {
  /** What keeps this replica from being ready. */
  problems(): string[];
}

export function reportExpiry({ metrics }: Client, readExpiryMs: () => number | undefined): void {
  const help = "When the webhooks' CA expires, or with cert-manager their certificate. 0 if there is none.";
  metrics.gauge("kubewright_webhook_ca_expiry_timestamp_seconds", help, {}, () => (readExpiryMs() ?? 0) / 1000);
}
