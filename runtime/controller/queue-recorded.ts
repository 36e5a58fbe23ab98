// Queues the resources that have a record, whether or not they still exist.
import type { KindCache } from "../cache/kind-cache.js";
import { BACKLOG_PRIORITY, type WorkQueue } from "../queue/work-queue.js";
import type { Part } from "./assignment/handover.js";
import type { FinalizeRecords } from "./finalize/finalize-records.js";
import type { Subject } from "./records/format.js";
import { loadRecords } from "./records/load-records.js";
import type { RecordStore } from "./records/record-store.js";
import { keepsRecords } from "./records/resource-record.js";
import type { RunEnvironment } from "./run/run.js";

interface Host {
  readonly env: RunEnvironment;
  readonly resources: KindCache;
  readonly store: RecordStore;
  readonly finalizeRecords: FinalizeRecords;
  readonly queue: WorkQueue<string>;
  readonly signal: AbortSignal;
}

export async function queueRecorded(host: Host, part: Part): Promise<void> {
  const { env, resources, store, finalizeRecords, queue, signal } = host;
  if (!keepsRecords(env.definition)) return;
  // A restored record has the uid that its resource once had.
  const isServed = (resource: Subject): boolean =>
    resources.covers(resource.namespace) && [resource, resources.peek(resource)?.metadata].some((it) => it && part(it));
  const load = async (): Promise<void> => {
    for (const key of await store.load(isServed, signal)) {
      if (store.peek(key)?.entries.finalize?.owed === "if-gone") finalizeRecords.raceBegan(key);
      queue.add(key, { priority: BACKLOG_PRIORITY });
    }
  };
  await loadRecords(load, { logger: env.logger, clock: env.cluster.client.clock, signal });
}
