// The children that one resource's record lists for one cluster.
import { TerminalError } from "../../core/errors.js";
import { jsonEqual, own } from "../../core/json.js";
import type { ChildEntries } from "../records/child-entries.js";
import type { Entries } from "../records/format.js";
import type { ClusterInventory, ListedChild } from "../records/inventory.js";
import type { ResourceRecord } from "../records/resource-record.js";
import { MAX_CHILDREN } from "./manifests.js";

/** A ConfigMap holds 1 MiB, and the rest is for the record's other entries. */
const MAX_KIB = 640;

type Children = ClusterInventory["children"];
export type Listing = Pick<ListedChild, "version" | "account" | "declared">;

function assertRoom({ inventory }: Entries): void {
  const count = Object.values(inventory?.clusters ?? {}).reduce((sum, it) => sum + Object.keys(it.children).length, 0);
  // While a list is replaced by another, both are in the record.
  if (count <= 2 * MAX_CHILDREN && Buffer.byteLength(JSON.stringify(inventory)) <= MAX_KIB * 1024) return;
  const fix = "Spread them over several resources, or drop the old ones before you add the new.";
  throw new TerminalError(`The names of its children need over ${MAX_KIB} KiB of its record. ${fix}`, {
    reason: "TooManyChildren",
  });
}

export class ListedChildren {
  readonly #record: ResourceRecord;
  readonly #cluster: string;
  /** What waits for the next write, so that applies which go side by side share it. */
  #batch: { readonly listings: Map<string, Listing>; readonly stored: Promise<void> } | undefined;

  constructor(record: ResourceRecord, cluster: string) {
    this.#record = record;
    this.#cluster = cluster;
  }

  get all(): Children {
    return this.#in(this.#record.known());
  }

  /** Resolves once the record lists the child in this way. */
  add(key: string, listing: Listing): Promise<void> | undefined {
    const { version, account, declared } = own(this.all, key) ?? {};
    if (version === listing.version && account === listing.account && declared === listing.declared) return undefined;
    this.#batch ??= this.#newBatch();
    this.#batch.listings.set(key, listing);
    return this.#batch.stored;
  }

  async forget(keys: readonly string[]): Promise<void> {
    const forgotten = new Set(keys.filter((key) => own(this.all, key)));
    if (forgotten.size === 0) return;
    await this.#record.change((entries) => {
      const left = Object.entries(this.#in(entries)).filter(([key]) => !forgotten.has(key));
      return this.#with(entries, Object.fromEntries(left));
    });
  }

  /** A record that holds only what is known of this one child. */
  recordOf(key: string): ResourceRecord {
    const record = this.#record;
    const partOf = (entries: Entries): ChildEntries => {
      const { finishedJobs, replacements } = own(this.#in(entries), key) ?? {};
      return { finishedJobs, replacements };
    };
    const edited = (entries: Entries, edit: (part: Entries) => Entries): Entries => {
      const children = this.#in(entries);
      const listed = own(children, key);
      const { finishedJobs, replacements } = edit(partOf(entries));
      return listed ? this.#with(entries, { ...children, [key]: { ...listed, finishedJobs, replacements } }) : entries;
    };
    return {
      location: () => record.location(),
      known: () => partOf(record.known()),
      read: async () => partOf(await record.read()),
      async change(edit) {
        const part = partOf(record.known());
        if (!jsonEqual(part, edit(part))) await record.change((entries) => edited(entries, edit));
      },
    };
  }

  #newBatch(): { listings: Map<string, Listing>; stored: Promise<void> } {
    const listings = new Map<string, Listing>();
    const close = (): void => {
      if (this.#batch?.listings === listings) this.#batch = undefined;
    };
    const edit = (entries: Entries): Entries => {
      close();
      const children = { ...this.#in(entries) };
      for (const [key, listing] of listings) children[key] = { ...children[key], ...listing };
      const next = this.#with(entries, children);
      assertRoom(next);
      return next;
    };
    const stored = Promise.resolve().then(() => this.#record.change(edit));
    return { listings, stored: stored.finally(close) };
  }

  #in({ inventory }: Entries): Children {
    return own(inventory?.clusters, this.#cluster)?.children ?? {};
  }

  #with(entries: Entries, children: Children): Entries {
    const { clusters = {}, ...rest } = entries.inventory ?? {};
    const cluster = { ...own(clusters, this.#cluster), children };
    return { ...entries, inventory: { ...rest, clusters: { ...clusters, [this.#cluster]: cluster } } };
  }
}
