// Who has each key: a ConfigMap beside the records, which names the record of its holder.
// Promise: of the resources that want one key, at most one holds it, whichever replica runs them.
// A claim counts only while that record lists the key, so a crash leaves none behind. The record is written first.
// Race: a holder can list the key again just as another finds the claim void. Both then write it, guarded by its version.
// A restore can bring the records back without the claims. A key with no claim is then held by the record that lists it.
import type { Client } from "../../client/client.js";
import { listAllPages } from "../../client/list-watch.js";
import { getOrCreate } from "../../core/collections.js";
import { TerminalError } from "../../core/errors.js";
import { digest } from "../../core/json.js";
import { isAlreadyExists, isConflict, isNotFound } from "../../core/predicates.js";
import type { Stored } from "../../resource/kind.js";
import { ConfigMap } from "../../resource/kinds.generated.js";
import { keyOf, type ObjectRef } from "../../resource/metadata.js";
import { Superseded } from "../define/early-exits.js";
import { CLAIM, mayListThing, RECORD, thingsIn } from "../records/format.js";
import { ownedBy, type RecordLocation } from "../records/resource-record.js";
import { describeThing, type Thing } from "../records/things.js";

const FORMAT = "v1";

type Keyed = Pick<Thing, "external" | "key">;

export interface Claimant {
  readonly record: RecordLocation;
  /** Such as `Postgres shop/orders`. */
  readonly resource: string;
}

/** The resources whose records list each thing, by the thing's description and then by the record's name. */
type Listers = Map<string, Map<string, string>>;

type RecordTest = (record: Stored<typeof ConfigMap>, thing: Keyed) => boolean;

function hasSeen(record: Stored<typeof ConfigMap>, { external, key }: Keyed): boolean {
  return (
    thingsIn(record)?.things.some((it) => it.external === external && it.key === key && it.stage === "seen") ?? true
  );
}

export function claimName({ external, key }: Keyed): string {
  return `kubewright-claim-${digest([external, key], 32)}`;
}

export class Claims {
  readonly #client: Client;
  readonly #namespace: string;
  /** It is listed once, as whatever is recorded later has its claim. */
  #listers: Promise<Listers> | undefined;

  constructor(client: Client, namespace: string) {
    this.#client = client;
    this.#namespace = namespace;
  }

  /** The other resource that holds the key, if one does. */
  async holderOf(thing: Keyed, claimant: Claimant): Promise<string | undefined> {
    const claim = await this.#read(thing);
    return claim ? this.#otherHolder(claim, thing, claimant) : this.#otherLister(thing, claimant, mayListThing);
  }

  /** The claimant's record must list the thing. Gives the other resource that holds the key, if one does. */
  async take(thing: Thing, claimant: Claimant): Promise<string | undefined> {
    const claim = await this.#read(thing);
    const { record, resource } = claimant;
    // A restored claim may name an owner that no longer exists, and would then be collected.
    const isOwned = claim?.metadata.ownerReferences?.[0]?.uid === record.uid;
    if (isOwned && claim?.data?.record === record.name && claim.data.mark === thing.mark) return undefined;
    // Of two records that list a key with no claim, the one that has seen its thing holds it.
    const mayYield = !claim && thing.stage !== "seen" && thing.stage !== "wanted";
    const holder = await (mayYield
      ? this.#otherLister(thing, claimant, hasSeen)
      : this.#otherHolder(claim, thing, claimant));
    if (holder !== undefined) return holder;
    const { resourceVersion, uid } = claim?.metadata ?? {};
    const metadata = { ...this.#refOf(thing), labels: { [CLAIM]: FORMAT }, ...ownedBy(record), resourceVersion, uid };
    const next = {
      metadata,
      data: { external: thing.external, key: thing.key, mark: thing.mark, record: record.name, resource },
    };
    try {
      await (claim ? this.#client.replace(ConfigMap, next) : this.#client.create(ConfigMap, next));
      return undefined;
    } catch (error) {
      if (!isAlreadyExists(error) && !isConflict(error) && !(claim && isNotFound(error))) throw error;
      throw new Superseded(`another resource has claimed ${describeThing(thing)}`);
    }
  }

  /** The claimant's record must no longer list the thing. */
  async release(thing: Keyed, { record }: Claimant): Promise<void> {
    const claim = await this.#read(thing);
    if (claim?.data?.record !== record.name) return;
    const { uid, resourceVersion } = claim.metadata;
    await this.#client
      .delete(ConfigMap, claim.metadata, { preconditions: { uid, resourceVersion } })
      .catch((error: unknown) => {
        if (!isConflict(error)) throw error;
      });
  }

  #refOf(thing: Keyed): ObjectRef {
    return { name: claimName(thing), namespace: this.#namespace };
  }

  #read(thing: Keyed): Promise<Stored<typeof ConfigMap> | undefined> {
    return this.#client.get(ConfigMap, this.#refOf(thing));
  }

  async #otherHolder(
    claim: Stored<typeof ConfigMap> | undefined,
    thing: Keyed,
    claimant: Claimant,
  ): Promise<string | undefined> {
    if (!claim) return undefined;
    const { record: name, resource } = claim.data ?? {};
    if (claim.metadata.labels?.[CLAIM] !== FORMAT || !name || !resource) {
      const why = "It was edited, or a later release wrote it. Run that release, or delete the ConfigMap.";
      throw new TerminalError(`The claim in ConfigMap ${keyOf(claim.metadata)} cannot be read. ${why}`);
    }
    if (name === claimant.record.name) return undefined;
    return (await this.#passes(name, thing, mayListThing)) ? resource : undefined;
  }

  async #otherLister(thing: Keyed, claimant: Claimant, test: RecordTest): Promise<string | undefined> {
    this.#listers ??= this.#findListers().catch((error: unknown) => {
      this.#listers = undefined;
      throw error;
    });
    for (const [name, resource] of (await this.#listers).get(describeThing(thing)) ?? []) {
      if (name !== claimant.record.name && (await this.#passes(name, thing, test))) return resource;
    }
    return undefined;
  }

  async #passes(name: string, thing: Keyed, test: RecordTest): Promise<boolean> {
    const record = await this.#client.get(ConfigMap, { name, namespace: this.#namespace });
    return record !== undefined && test(record, thing);
  }

  async #findListers(): Promise<Listers> {
    const listers: Listers = new Map();
    await listAllPages(this.#client, ConfigMap, { namespace: this.#namespace, labelSelector: RECORD }, (record) => {
      const { resource = "", things = [] } = thingsIn(record as Stored<typeof ConfigMap>) ?? {};
      for (const thing of things.filter(({ stage }) => stage !== "wanted")) {
        getOrCreate(listers, describeThing(thing), () => new Map<string, string>()).set(record.metadata.name, resource);
      }
    });
    return listers;
  }
}
