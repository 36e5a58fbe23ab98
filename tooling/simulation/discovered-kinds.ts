// The kinds of a real cluster, for a preview. Each version of a group is asked for once.
import type { Client } from "../../runtime/client/client.js";
import { type DiscoveredKind, discoverKinds } from "../../runtime/client/discovery.js";
import { findAnyVersion } from "../../runtime/controller/inventory/watch-registry.js";
import { getOrCreate } from "../../runtime/core/collections.js";
import type { Kind } from "../../runtime/resource/kind.js";

export class DiscoveredKinds {
  readonly #client: Client;
  readonly #byApiVersion = new Map<string, Promise<DiscoveredKind[]>>();

  constructor(client: Client) {
    this.#client = client;
  }

  async findKind(apiVersion: string, kind: string): Promise<Kind | undefined> {
    const served = await getOrCreate(this.#byApiVersion, apiVersion, () => discoverKinds(this.#client, apiVersion));
    return served.find((it) => it.kind === kind);
  }

  findAnyVersion(group: string, kind: string): Promise<Kind | undefined> {
    return findAnyVersion(this.#client, group, kind);
  }
}
