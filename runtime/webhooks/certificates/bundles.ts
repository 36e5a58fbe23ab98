// The `caBundle` of everything that calls our webhooks.
import type { Client } from "../../client/client.js";
import { valueAt } from "../../core/json.js";
import type { Kind } from "../../resource/kind.js";
import {
  CustomResourceDefinition,
  MutatingWebhookConfiguration,
  ValidatingWebhookConfiguration,
} from "../../resource/kinds.generated.js";
import type { StoredObject } from "../../resource/metadata.js";
import type { ClientConfig, CaBundleHolders } from "../registration.js";
import { bundleHolds } from "./authorities.js";
import { NamedWatch } from "./named-watch.js";

interface Slot {
  readonly pointer: string;
  /** The name of its entry in a configuration. Undefined in a CRD. */
  readonly entry: string | undefined;
  readonly bundle: string | undefined;
}

/** One version of an object that calls us. */
export interface Caller {
  readonly kind: Kind;
  readonly object: StoredObject;
  readonly slots: readonly Slot[];
}

function clientConfigPaths(object: StoredObject): (string | number)[][] {
  if (object.kind === CustomResourceDefinition.kind) return [["spec", "conversion", "webhook", "clientConfig"]];
  const entries = (valueAt(object, ["webhooks"]) ?? []) as unknown[];
  return entries.map((_, index) => ["webhooks", index, "clientConfig"]);
}

export class Bundles {
  readonly #client: Client;
  readonly #service: string;
  readonly #watches: readonly NamedWatch<Kind>[];
  /** The versions of CRDs that need no second look. */
  readonly #disowned = new WeakSet<StoredObject>();

  constructor(
    client: Client,
    service: string,
    caBundleHolders: CaBundleHolders,
    onChange: () => void,
    signal: AbortSignal,
  ) {
    const watch = (kind: Kind, name: string): NamedWatch<Kind> => new NamedWatch(client, kind, name, onChange, signal);
    this.#client = client;
    this.#service = service;
    this.#watches = [
      // The next release may add the first entry to either, and that must trust this replica too.
      watch(MutatingWebhookConfiguration, service),
      watch(ValidatingWebhookConfiguration, service),
      ...caBundleHolders.crds.map((name) => watch(CustomResourceDefinition, name)),
    ];
  }

  /** A configuration that was deleted, as the way out of an outage, calls nobody and is not among them. */
  callers(): Caller[] {
    return this.#watches.flatMap(({ kind, object }) => (object ? { kind, object, slots: this.#slotsIn(object) } : []));
  }

  unread(): string[] {
    return this.#watches.flatMap((watch) => watch.problems());
  }

  /** Why a leaf of this authority could be refused. An entry that is not called refuses none. */
  distrustOf(cert: string, isCalled: (entry: string) => boolean = () => true): string[] {
    const refuses = ({ entry, bundle }: Slot): boolean =>
      (entry === undefined || isCalled(entry)) && !bundleHolds(bundle, cert);
    const lacking = this.callers().filter(({ slots }) => slots.some(refuses));
    return [
      ...this.unread(),
      ...lacking.map(({ kind, object }) => `The ${kind.kind} ${object.metadata.name} does not trust our CA yet.`),
    ];
  }

  /** A JSON patch, as an apply would make us an owner of the entry, and a release could then not remove it. */
  async inject({ kind, object: { metadata }, slots }: Caller, bundle: string, signal: AbortSignal): Promise<void> {
    // Another version fails the patch as a conflict, so the indexes are the ones that we saw.
    const guard = { op: "replace", path: "/metadata/resourceVersion", value: metadata.resourceVersion };
    const body = [guard, ...slots.map(({ pointer }) => ({ op: "add", path: pointer, value: bundle }))];
    await this.#client.patch(kind, metadata, { type: "json", body, signal });
  }

  /** While anyone owns a CRD's bundle, an apply that drops the conversion leaves that behind, and is refused. */
  async disownInCrds(signal: AbortSignal): Promise<void> {
    for (const { kind, object, slots } of this.callers()) {
      if (kind !== CustomResourceDefinition || slots.length === 0 || this.#disowned.has(object)) continue;
      await this.#disown(object.metadata.name, signal);
      this.#disowned.add(object);
    }
  }

  async #disown(name: string, signal: AbortSignal): Promise<void> {
    // A watch keeps no `managedFields`.
    const live = await this.#client.get(CustomResourceDefinition, { name }, { signal });
    const { managedFields = [], resourceVersion } = live?.metadata ?? {};
    const others = managedFields.filter(
      ({ manager, operation }) => manager !== this.#client.parts.fieldManager || operation !== "Update",
    );
    if (others.length === managedFields.length || others.length === 0) return;
    const body = { metadata: { resourceVersion, managedFields: others } };
    await this.#client.patch(CustomResourceDefinition, { name }, { type: "merge", body, signal });
  }

  #slotsIn(object: StoredObject): Slot[] {
    return clientConfigPaths(object).flatMap((path) => {
      const config = valueAt(object, path) as ClientConfig | undefined;
      const isOurs = config?.service?.name === this.#service && config.service.namespace === this.#client.namespace;
      const entry = valueAt(object, [...path.slice(0, -1), "name"]) as string | undefined;
      return isOurs ? { pointer: `/${path.join("/")}/caBundle`, entry, bundle: config.caBundle } : [];
    });
  }
}
