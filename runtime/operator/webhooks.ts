// What an operator knows of webhooks. Each brings the code that serves it, so an image without one holds none.
import type { Client } from "../client/client.js";
import type { Traced } from "../core/spans.js";
import type { Kind } from "../resource/kind.js";

export const WEBHOOK_PORT = 9443;
/** Stands for all of a project's webhooks among the names of its controllers. */
export const WEBHOOKS = "webhooks";

/** Where `startOperator` serves webhooks. It matches what `kubewright manifests` writes for a project. */
export interface WebhookServerOptions {
  /** The project's name. The Service, the Secret and both configurations are called `<name>-webhooks`. */
  readonly name: string;
  /** Default: `self`. */
  readonly certificates?: "self" | "cert-manager" | undefined;
  /** Default: 9443. */
  readonly port?: number | undefined;
  /** @internal How long a new CA is trusted before it signs, and how long the old one is afterwards. */
  readonly rotation?: { readonly trustMs: number; readonly overlapMs: number } | undefined;
}

export interface ServeOptions extends WebhookServerOptions {
  readonly host: string | undefined;
  readonly gracePeriodMs: number;
  readonly traced: Traced | undefined;
}

export interface ServedWebhooks {
  readonly port: number;
  /** What keeps it from being ready. */
  problems(): string[];
  /** Goes on answering while its address is withdrawn, and ends within the grace period. */
  stop(): Promise<void>;
}

/** What `defineAdmission` and `defineConversion` return. */
export interface Webhook {
  readonly name: string;
  readonly kind: Kind;
  /** @internal Serves all of these, and not only itself. */
  serve(webhooks: readonly Webhook[], client: Client, options: ServeOptions): Promise<ServedWebhooks>;
}
