import { randomBytes } from "node:crypto";
import { createInformer, type Informer } from "../runtime/informer/informer.js";
import type { Client } from "../runtime/client/client.js";
import type { Kind } from "../runtime/resource/kind.js";
import { ConfigMap, Namespace } from "../runtime/resource/kinds.generated.js";
import type { StoredObject } from "../runtime/resource/metadata.js";
import { startTestCluster, type TestCluster } from "../tooling/control-plane/cluster.js";
import { connectTo, type Endpoint } from "../tooling/control-plane/endpoint.js";
import { untilNothingPending } from "../tooling/control-plane/wait.js";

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

/** For suites that delete no owner, where the controller manager would only take CPU. */
export function withBareCluster(run: (cluster: TestCluster) => Promise<void>): Promise<void> {
  return withCluster(async (cluster) => {
    await cluster.controlPlane.processes.kill("kube-controller-manager");
    await run(cluster);
  });
}

/** Twenty at a time. */
export async function forEachIndex(count: number, act: (index: number) => Promise<unknown>): Promise<void> {
  const indexes = Array.from({ length: count }).keys();
  const work = async (): Promise<void> => {
    for (const index of indexes) await act(index);
  };
  await Promise.all(Array.from({ length: 20 }, work));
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
    await forEachIndex(count, (index) => this.client.create(Item, newItem(`item-${index}`)));
    await this.#informer.run({ signal: this.#stopping.signal }).initialized;
    return this;
  }

  /** Gives each of the first `count` Items a small ConfigMap, which has its name both in a label and in its own. */
  addInputs(count: number): Promise<void> {
    return forEachIndex(count, (index) => {
      const metadata = { name: `item-${index}-input`, labels: { app: "bench", item: `item-${index}` } };
      return this.client.create(ConfigMap, { metadata, data: { value: `${index}` } });
    });
  }

  /** ConfigMaps that belong to no Item, each with its own random text. */
  addUnrelated(count: number, bytes: number): Promise<void> {
    return forEachIndex(count, (index) => {
      const data = { text: randomBytes(bytes / 2).toString("hex") };
      return this.client.create(ConfigMap, { metadata: { name: `unrelated-${index}` }, data });
    });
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
