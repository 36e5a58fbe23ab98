// The records of resources in namespaces outside the selector. They are kept, as a namespace may match again.
// Promise: one goes once its resource has gone and its namespace has been deleted, so that it holds no key for ever.
// One by which `finalize` can still run stays, and the log names it. Another installation may serve that namespace.
import { findCause } from "../../core/errors.js";
import { Done, requeueAfter, type Result } from "../../queue/result.js";
import { createWorkQueue, type WorkQueue } from "../../queue/work-queue.js";
import { runWorkers } from "../../queue/workers.js";
import { Namespace } from "../../resource/kinds.generated.js";
import { describe, refOf } from "../../resource/metadata.js";
import { dropRecord } from "../records/drop-record.js";
import { mayPrecedeResource, risksPrecious, type StoredRecord } from "../records/format.js";
import { loadRecords } from "../records/load-records.js";
import type { RecordStore } from "../records/record-store.js";
import type { RunEnvironment } from "../run/run.js";

const MIN_WAIT_MS = 1000;
const MAX_WAIT_MS = 300_000;

export class LeftRecords {
  readonly #env: RunEnvironment;
  readonly #store: RecordStore;
  /** Of namespaces. */
  readonly #queue: WorkQueue<string>;
  readonly #left = new Map<string, { readonly keys: Set<string>; readonly sinceMs: number }>();

  constructor(env: RunEnvironment, store: RecordStore) {
    this.#env = env;
    this.#store = store;
    this.#queue = createWorkQueue({ name: "left-namespaces", clock: env.cluster.client.clock });
  }

  add(keys: readonly string[]): void {
    for (const key of keys) {
      const { namespace = "" } = refOf(key);
      const left = this.#left.get(namespace) ?? { keys: new Set(), sinceMs: this.#queue.clock.elapsedMs() };
      left.keys.add(key);
      this.#left.set(namespace, left);
      this.#queue.add(namespace);
    }
  }

  /** Finds those that an earlier process left, and looks after all until `signal` aborts. */
  async supervise(signal: AbortSignal): Promise<void> {
    const { logger, cluster } = this.#env;
    const isLeft = ({ resource }: StoredRecord): boolean => !cluster.resources.covers(resource.namespace);
    const load = async (): Promise<void> => this.add(await this.#store.listKeys(isLeft, signal));
    await loadRecords(load, { logger, clock: this.#queue.clock, signal });
    await runWorkers(this.#queue, (namespace) => this.#look(namespace), { concurrency: 1, logger, signal });
  }

  /** No watch shows a namespace outside the selector, so it is polled, ever more rarely. */
  async #look(namespace: string): Promise<Result> {
    const { client, resources } = this.#env.cluster;
    const left = this.#left.get(namespace);
    if (left && !resources.covers(namespace)) {
      const { items } = await client.list(Namespace, { fieldSelector: `metadata.name=${namespace}` });
      const isDeleted = items.every(({ metadata }) => metadata.deletionTimestamp);
      for (const key of isDeleted ? left.keys : []) if (await this.#dropIfGone(key)) left.keys.delete(key);
      const waitMs = (this.#queue.clock.elapsedMs() - left.sinceMs) / 2;
      if (left.keys.size > 0) return requeueAfter(Math.min(Math.max(waitMs, MIN_WAIT_MS), MAX_WAIT_MS));
    }
    this.#left.delete(namespace);
    return Done;
  }

  /** True once there is no more to do. The record is read first, and its delete is guarded. So a new resource of that name never loses its own. */
  async #dropIfGone(key: string): Promise<boolean> {
    const { definition, cluster, logger } = this.#env;
    try {
      const record = await this.#store.read(key);
      if (!record) return true;
      if (mayPrecedeResource(record, cluster.client.clock.now())) return false;
      if (await cluster.client.get(definition.kind, record.resource)) return false;
      const object = describe(definition.kind, record.resource);
      if (record.entries.finalize && !record.wasRestored && !risksPrecious(record.entries)) {
        const fix = `Unless another installation serves it, clean up by hand and run: ${this.#store.deleteCommand(record.resource)}`;
        logger.error("finalize has not run for a resource in a deleted namespace outside the selector", {
          object,
          fix,
        });
        // Its marker would hold up the namespace.
        if (record.entries.inventory) await this.#env.inventories?.resourceGone?.(record.resource);
        return true;
      }
      if (record.entries.finalize) {
        logger.error("finalize is given up, as the resource's namespace has gone. Clean up by hand", { object });
      }
      await dropRecord(this.#env, this.#store, record);
      return true;
    } catch (error) {
      if (findCause(error, "Superseded")) return false;
      throw error;
    } finally {
      if (!cluster.resources.covers(refOf(key).namespace)) this.#store.forgetKey(key);
    }
  }
}
