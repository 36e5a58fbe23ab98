// Keeps one replica's certificate valid and trusted.
import type { Client } from "../../client/client.js";
import type { KeyPair } from "../server.js";

/** What must trust the certificate. */
export interface Trusters {
  /** Whether there is a MutatingWebhookConfiguration of the service's name. */
  readonly mutating: boolean;
  /** The same, for a ValidatingWebhookConfiguration. */
  readonly validating: boolean;
  /** The names of the CRDs that are converted. */
  readonly crds: readonly string[];
}

export interface KeeperOptions {
  /** Of the Service and the Secret, which lie in the client's namespace, and of both configurations. */
  readonly name: string;
  readonly issuer: "self" | "cert-manager";
  readonly trusters: Trusters;
  /** Gets each certificate that is to be served from then on. */
  readonly onCertificate: (pair: KeyPair) => void;
  readonly signal: AbortSignal;
}

export interface CertificateKeeper {
  /** What keeps this replica from being ready. */
  problems(): string[];
}

/** Works in the background until the signal aborts. The clock, logger and metrics are the client's. */
export function keepCertificates(_client: Client, _options: KeeperOptions): CertificateKeeper {
  return { problems: () => ["There is no certificate."] };
}
