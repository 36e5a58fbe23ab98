import type { Client } from "../../client/client.js";
import { Secret } from "../../resource/kinds.generated.js";
import { expiryOf, textIn, usablePair } from "./authorities.js";
import { type CertificateSource, type CertificateSourceOptions, reportExpiry } from "./certificate-source.js";
import { NamedWatch } from "./named-watch.js";

/** Serves what cert-manager puts in the Secret. It watches, since a mounted Secret lags by a minute or more. */
export class IssuedElsewhere implements CertificateSource {
  readonly #client: Client;
  readonly #options: CertificateSourceOptions;
  readonly #secret: NamedWatch<typeof Secret>;
  #expiryMs: number | undefined;

  constructor(client: Client, options: CertificateSourceOptions) {
    this.#client = client;
    this.#options = options;
    this.#secret = new NamedWatch(client, Secret, options.name, () => this.#secretChanged(), options.signal);
    reportExpiry(client, () => this.#expiryMs);
  }

  problems(): string[] {
    if ((this.#expiryMs ?? 0) > this.#client.clock.now()) return [];
    const { name } = this.#options;
    return [
      ...this.#secret.problems(),
      `The Secret ${name} has no valid certificate. Look at: kubectl describe certificate ${name}`,
    ];
  }

  /** The last good certificate is served until there is another. */
  #secretChanged(): void {
    const data = this.#secret.object?.data;
    const pair = usablePair(textIn(data, "tls.crt"), textIn(data, "tls.key"), this.#client.clock.now());
    if (!pair) return;
    this.#options.onCertificate(pair);
    this.#expiryMs = expiryOf(pair.cert);
  }
}
