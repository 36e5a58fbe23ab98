// Only the authority is shared, in a Secret. Each replica signs its own leaf in memory, so none waits for a leader.
// Any replica may take any step. Each write is guarded by a version, so the first wins and the others read its result.
import type { Client } from "../../client/client.js";
import { deferred } from "../../core/async.js";
import { settlesWithin } from "../../core/clock.js";
import { messageOf } from "../../core/errors.js";
import { isConflict } from "../../core/predicates.js";
import { issueAuthority, issueLeaf } from "../../core/x509/issue.js";
import type { Stored } from "../../resource/kind.js";
import { Secret } from "../../resource/kinds.generated.js";
import {
  type Authorities,
  bundleHolds,
  bundleOf,
  expiryOf,
  firstAuthorityIn,
  readAuthorities,
  withAuthorities,
} from "./authorities.js";
import { Bundles } from "./bundles.js";
import { type CertificateSource, type CertificateSourceOptions, reportExpiry } from "./certificate-source.js";
import { NamedWatch } from "./named-watch.js";
import { TrustedEntries } from "./trusted-entries.js";

const DAY_MS = 24 * 3_600_000;
const AUTHORITY_LIFETIME_MS = 3650 * DAY_MS;
const ROTATE_BEFORE_MS = 365 * DAY_MS;
const LEAF_LIFETIME_MS = 30 * DAY_MS;
const ROTATION = { trustMs: 10 * 60_000, overlapMs: DAY_MS };
const RETRY_MS = 2000;

/** On the Secret, it starts a rotation. */
const ROTATE = "kubewright.dev/rotate-ca";

export class SelfIssued implements CertificateSource {
  readonly #client: Client;
  readonly #options: CertificateSourceOptions;
  readonly #rotation: typeof ROTATION;
  readonly #secret: NamedWatch<typeof Secret>;
  readonly #bundles: Bundles;
  readonly #entries: TrustedEntries;
  /** As last read. They are written back if the Secret is emptied. */
  #authorities: Authorities | undefined;
  #leaf: { readonly authority: string; readonly issuedMs: number } | undefined;
  /** Since when every bundle has held the next authority. */
  #trusted: { readonly authority: string; readonly sinceMs: number } | undefined;
  #failure: string | undefined;
  #changed = deferred();

  constructor(client: Client, options: CertificateSourceOptions) {
    const { name, caBundleHolders, signal } = options;
    const wake = (): void => this.#changed.resolve();
    this.#client = client;
    this.#options = options;
    this.#rotation = options.rotation ?? ROTATION;
    this.#secret = new NamedWatch(client, Secret, name, wake, signal);
    this.#bundles = new Bundles(client, name, caBundleHolders, wake, signal);
    this.#entries = new TrustedEntries(client, name, this.#bundles, wake, signal);
    signal.addEventListener("abort", wake);
    reportExpiry(client, () => this.#authorities && expiryOf(this.#authorities.current.cert));
    void this.#run();
  }

  problems(): string[] {
    const found = this.#leaf
      ? [
          ...this.#bundles.distrustOf(this.#leaf.authority, (entry) => this.#entries.isCalled(entry)),
          ...this.#entries.problems(),
        ]
      : ["There is no certificate yet.", ...this.#secret.problems(), ...this.#bundles.unread()];
    return found.length > 0 && this.#failure ? [...found, this.#failure] : found;
  }

  async #run(): Promise<void> {
    const { clock, logger } = this.#client;
    const { signal } = this.#options;
    while (!signal.aborted) {
      this.#changed = deferred();
      const failure = await this.#step().then(
        () => undefined,
        // The winner's write is about to wake us.
        (error: unknown) => (isConflict(error) || signal.aborted ? undefined : messageOf(error)),
      );
      if (failure && failure !== this.#failure) {
        logger.error("The webhooks' certificate cannot be kept up", { error: failure });
      }
      this.#failure = failure;
      await settlesWithin(this.#changed.promise, failure ? RETRY_MS : this.#rotation.trustMs / 10, clock);
    }
  }

  async #step(): Promise<void> {
    if (this.#secret.problems().length + this.#bundles.unread().length > 0) return;
    const secret = this.#secret.object;
    const stored = readAuthorities(secret?.data, this.#client.clock.now());
    this.#authorities = stored ?? this.#authorities;
    this.#renewLeaf();
    if (!secret) {
      await this.#repairBundles();
      await this.#entries.update(this.#options.signal);
      throw new Error(`The Secret ${this.#options.name} does not exist. Apply the manifests again.`);
    }
    if (!stored) return this.#save(secret, this.#stillValid() ?? this.#firstAuthorities(), "Wrote the webhooks' CA");
    const serving = this.#leaf?.authority;
    if (serving && !bundleHolds(bundleOf(stored), serving) && !stored.previous) {
      return this.#save(
        secret,
        { ...stored, previous: this.#briefly(serving) },
        "Kept trusting the CA that was replaced",
      );
    }
    await this.#repairBundles();
    await this.#rotate(secret, stored);
    await this.#entries.update(this.#options.signal);
    await this.#bundles.disownInCrds(this.#options.signal);
  }

  /** Other replicas may still be serving under a CA that the Secret has lost. */
  #firstAuthorities(): Authorities {
    const [bundle] = this.#bundles.callers().flatMap(({ slots }) => slots.flatMap((slot) => slot.bundle ?? []));
    const lost = firstAuthorityIn(bundle);
    return { current: this.#newAuthority(), previous: lost === undefined ? undefined : this.#briefly(lost) };
  }

  #briefly(cert: string): Authorities["previous"] {
    return { cert, untilMs: this.#client.clock.now() + this.#rotation.trustMs };
  }

  #stillValid(): Authorities | undefined {
    return this.#authorities && expiryOf(this.#authorities.current.cert) > this.#client.clock.now()
      ? this.#authorities
      : undefined;
  }

  #renewLeaf(): void {
    const authority = this.#authorities?.current;
    const nowMs = this.#client.clock.now();
    if (
      !authority ||
      (this.#leaf?.authority === authority.cert && nowMs - this.#leaf.issuedMs < LEAF_LIFETIME_MS / 2)
    ) {
      return;
    }
    const wouldLoseTrust =
      this.#leaf && this.#leaf.authority !== authority.cert && this.#bundles.distrustOf(authority.cert).length > 0;
    if (wouldLoseTrust) return;
    const host = `${this.#options.name}.${this.#client.namespace}.svc`;
    this.#options.onCertificate(issueLeaf(authority, [host], { nowMs, lifetimeMs: LEAF_LIFETIME_MS }));
    this.#leaf = { authority: authority.cert, issuedMs: nowMs };
  }

  async #repairBundles(): Promise<void> {
    if (!this.#authorities) return;
    const { name, signal } = this.#options;
    const bundle = bundleOf(this.#authorities);
    const outdated = this.#bundles.callers().filter(({ slots }) => slots.some((slot) => slot.bundle !== bundle));
    if (outdated.length === 0) return;
    // Our watch of the Secret may be behind the replica that wrote those bundles.
    const live = await this.#client.get(Secret, { name }, { signal });
    const latest = readAuthorities(live?.data, this.#client.clock.now());
    if (latest && bundleOf(latest) !== bundle) return;
    await Promise.all(outdated.map((caller) => this.#bundles.inject(caller, bundle, signal)));
  }

  async #rotate(secret: Stored<typeof Secret>, { current, next, previous }: Authorities): Promise<void> {
    const { clock } = this.#client;
    const nowMs = clock.now();
    if (previous && nowMs >= previous.untilMs) return this.#save(secret, { current, next }, "Dropped the old CA");
    if (!next) {
      const isDue =
        secret.metadata.annotations?.[ROTATE] !== undefined || expiryOf(current.cert) - nowMs < ROTATE_BEFORE_MS;
      if (!isDue) return;
      const { [ROTATE]: _asked, ...annotations } = secret.metadata.annotations ?? {};
      const metadata = { ...secret.metadata, annotations };
      return this.#save({ ...secret, metadata }, { current, next: this.#newAuthority(), previous }, "Added a new CA");
    }
    if (this.#bundles.distrustOf(next.cert).length > 0) this.#trusted = undefined;
    else if (this.#trusted?.authority !== next.cert) {
      this.#trusted = { authority: next.cert, sinceMs: clock.elapsedMs() };
    } else if (clock.elapsedMs() - this.#trusted.sinceMs >= this.#rotation.trustMs) {
      const retired = { cert: current.cert, untilMs: nowMs + this.#rotation.overlapMs };
      await this.#save(secret, { current: next, previous: retired }, "Began to sign with the new CA");
    }
  }

  #newAuthority(): Authorities["current"] {
    return issueAuthority({ nowMs: this.#client.clock.now(), lifetimeMs: AUTHORITY_LIFETIME_MS });
  }

  async #save(secret: Stored<typeof Secret>, authorities: Authorities, message: string): Promise<void> {
    const { signal } = this.#options;
    await this.#client.replace(Secret, { ...secret, data: withAuthorities(secret.data, authorities) }, { signal });
    this.#client.logger.info(message, { secret: secret.metadata.name });
  }
}
