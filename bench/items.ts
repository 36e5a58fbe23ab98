import { randomBytes } from "node:crypto";
import { createInformer, type Informer } from "../runtime/informer/informer.js";
import type { Client } from "../runtime/client/client.js";
import type { Kind } from "../runtime/resource/kind.js";
import { Namespace } from "../runtime/resource/kinds.generated.js";
import type { StoredObject } from "../runtime/resource/metadata.js";
import { startTestCluster, type TestCluster } from "../runtime/testing/cluster.js";
import { connectTo, type Endpoint } from "../runtime/testing/endpoint.js";
import { untilNothingPending } from "../runtime/testing/wait.js";

export const Item = {
  apiVersion: "bench.kubewright.dev/v1",
  kind: "Item",
  plural: "items",
  scope: "Namespaced",
} as Kind;

type StoredItem = StoredObject & { readonly status?: { readonly stamp: string; readonly revision: number } };

/** About 2 KB once stored. Its values are random, so that no contestant can share them between objects. */
export function newItem(name: string): { metadata: { name: string; labels: Record<string, string> }; spec: object } {
  const entries = Array.from({ length: 12 }, (_, weight) => ({
    name: `entry-${weight}`,
    value: randomBytes(32).toString("hex"),
    weight,
  }));
  return { metadata: { name, labels: { app: "bench" } }, spec: { revision: 1, entries } };
}

export async function withCluster(run: (cluster: TestCluster) => Promise<void>): Promise<void> {
  const cluster = await startTestCluster({ crds: ["bench/operator/item.yaml"] });
  try {
    await run(cluster);
  } finally {
    await cluster.stop();
  }
}

/** A namespace of Items, and a watch that tells when their statuses have been written. */
export class Items {
  readonly endpoint: Endpoint;
  readonly client: Client;
  readonly #informer: Informer<StoredItem>;
  readonly #stopping = new AbortController();
  readonly #waiters = new Map<string, (item: StoredItem) => void>();

  constructor(cluster: TestCluster) {
    this.endpoint = { ...cluster.controlPlane.endpoint, namespace: `bench-${randomBytes(3).toString("hex")}` };
    this.client = connectTo(this.endpoint);
    this.#informer = createInformer(this.client, Item, { namespace: this.endpoint.namespace });
    this.#informer.on({ update: (_, item) => this.#waiters.get(item.metadata.name)?.(item) });
  }

  async open(count: number): Promise<this> {
    await this.client.create(Namespace, { metadata: { name: this.endpoint.namespace } });
    let next = 0;
    const create = async (): Promise<void> => {
      while (next < count) {
        const item = newItem(`item-${next}`);
        next++;
        await this.client.create(Item, item);
      }
    };
    await Promise.all(Array.from({ length: 20 }, create));
    await this.#informer.run({ signal: this.#stopping.signal }).initialized;
    return this;
  }

  stamped(stamp: string): number {
    return this.#informer.store.list().filter(({ status }) => status?.stamp === stamp).length;
  }

  untilStamped(stamp: string, count: number): Promise<void> {
    const pending = (): string[] =>
      this.stamped(stamp) < count ? [`${this.stamped(stamp)} of ${count} have their status`] : [];
    return untilNothingPending("Not done", pending, { timeoutMs: 900_000, intervalMs: 200 });
  }

  /** The milliseconds from sending `write` until a watch shows the status for `revision`. */
  async timeToStatus(name: string, revision: number, write: () => Promise<unknown>): Promise<number> {
    const shown = new Promise<number>((resolve) =>
      this.#waiters.set(name, ({ status }) => status?.revision === revision && resolve(performance.now())),
    );
    const startedMs = performance.now();
    await write();
    const endedMs = await shown;
    this.#waiters.delete(name);
    return endedMs - startedMs;
  }

  async close(): Promise<void> {
    this.#stopping.abort();
    await this.client.close();
  }
}
