// Keeps the Role that lists which entries of the configurations the API server may call.
import type { Client } from "../../client/client.js";
import { sleep } from "../../core/clock.js";
import { jsonEqual, valueAt } from "../../core/json.js";
import {
  CustomResourceDefinition,
  Deployment,
  MutatingWebhookConfiguration,
  Role,
  type ValidatingWebhook,
  ValidatingWebhookConfiguration,
} from "../../resource/kinds.generated.js";
import { awaitsRollout, entriesIn, rulesListing, trustedRoleName } from "../trusted-role.js";
import type { Bundles } from "./bundles.js";
import { NamedWatch } from "./named-watch.js";

/** Time for every API server to learn of a bundle, and for the requests that began without it to pass the entry. */
const SETTLE_MS = 1000;

function entriesOf(configurations: readonly unknown[]): ValidatingWebhook[] {
  return configurations.flatMap((it) => (valueAt(it, ["webhooks"]) ?? []) as ValidatingWebhook[]);
}

export class TrustedEntries {
  readonly #client: Client;
  readonly #service: string;
  readonly #bundles: Bundles;
  readonly #role: NamedWatch<typeof Role>;
  readonly #deployment: NamedWatch<typeof Deployment>;
  #hasBeenComplete = false;

  constructor(client: Client, service: string, bundles: Bundles, onChange: () => void, signal: AbortSignal) {
    this.#client = client;
    this.#service = service;
    this.#bundles = bundles;
    this.#role = new NamedWatch(client, Role, trustedRoleName(service), onChange, signal);
    this.#deployment = new NamedWatch(client, Deployment, service, onChange, signal);
  }

  /** A rollout must not end while one of its webhooks is skipped, but a replica that serves the others stays ready. */
  problems(): string[] {
    return this.#hasBeenComplete ? [] : this.#pending();
  }

  isCalled(entry: string): boolean {
    return entriesIn(this.#role.object?.rules)?.includes(entry) ?? !awaitsRollout(entry);
  }

  async update(signal: AbortSignal): Promise<void> {
    if (this.#pending().length === 0) this.#hasBeenComplete = true;
    const role = this.#role.object;
    if (!role) return;
    const listed = entriesIn(role.rules) ?? [];
    // An entry that loses its bundle stays, so that its failure policy holds.
    const rulesFor = (entries: readonly ValidatingWebhook[]): ReturnType<typeof rulesListing> =>
      rulesListing(
        entries
          .filter(({ name, clientConfig }) => listed.includes(name) || (clientConfig.caBundle && !this.#mustWait(name)))
          .map(({ name }) => name),
      );
    if (jsonEqual(role.rules, rulesFor(entriesOf(this.#configurations())))) return;
    // Our watches may be behind the replica that wrote the list.
    const ref = { name: this.#service };
    const live = await Promise.all([
      this.#client.get(MutatingWebhookConfiguration, ref, { signal }),
      this.#client.get(ValidatingWebhookConfiguration, ref, { signal }),
    ]);
    // With a configuration gone, the list is emptied, so that every entry is called when it is back.
    const rules = live.includes(undefined) ? undefined : rulesFor(entriesOf(live));
    if (jsonEqual(role.rules ?? undefined, rules)) return;
    const startsCalls = entriesIn(rules)?.some((name) => !this.isCalled(name));
    if (startsCalls) await sleep(SETTLE_MS, signal, this.#client.clock);
    await this.#client.replace(Role, { ...role, rules }, { signal });
  }

  #pending(): string[] {
    const { object: role, name } = this.#role;
    if (!role || this.#configurations().length < 2) return this.#role.problems();
    const listed = entriesIn(role.rules) ?? [];
    const unlisted = entriesOf(this.#configurations())
      .filter((entry) => !listed.includes(entry.name) && !this.#mustWait(entry.name))
      .map((entry) => `The Role ${name} does not list ${entry.name} yet.`);
    return [...this.#deployment.problems(), ...unlisted];
  }

  /** Whether a pod that cannot answer for this entry may still be running. */
  #mustWait(entry: string): boolean {
    if (!awaitsRollout(entry)) return false;
    const deployment = this.#deployment.object;
    if (!deployment) return this.#deployment.problems().length > 0;
    const { observedGeneration, replicas = 0, updatedReplicas = 0, terminatingReplicas = 0 } = deployment.status ?? {};
    return observedGeneration !== deployment.metadata.generation || replicas + terminatingReplicas > updatedReplicas;
  }

  #configurations(): object[] {
    return this.#bundles.callers().flatMap(({ kind, object }) => (kind === CustomResourceDefinition ? [] : object));
  }
}
