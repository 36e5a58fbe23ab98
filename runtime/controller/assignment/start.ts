// Starts the handovers of a controller whose resources are not all its own for good. No other loads this code.
import type { CacheSet } from "../../cache/cache-set.js";
import type { KindCache } from "../../cache/kind-cache.js";
import { onAbort } from "../../core/async.js";
import { keepsRecords } from "../records/resource-record.js";
import type { RunEnvironment } from "../run/run.js";
import type { BucketCaches } from "./bucket-caches.js";
import { BucketWork } from "./bucket-work.js";
import { Handover, type HandoverParts, type Part } from "./handover.js";
import { LeftRecords } from "./left-records.js";
import { findInLeftNamespaces, namespaceWork } from "./namespace-work.js";

export interface AssignmentHost extends Omit<HandoverParts, "covers"> {
  readonly env: RunEnvironment;
  readonly caches: CacheSet;
  readonly buckets: BucketCaches | undefined;
  readonly declared: readonly KindCache[];
  readonly signal: AbortSignal;
}

export function startAssignment(host: AssignmentHost): { handover: Handover; buckets: BucketWork | undefined } {
  const { caches, buckets, resources, declared, signal } = host;
  const covers: Part = ({ uid, namespace }) => resources.covers(namespace) && (buckets?.covers(uid) ?? true);
  const handover = new Handover({ ...host, covers });
  if (caches.isSelecting) {
    const { env, store } = host;
    const parts = { ...host, handover, leftRecords: new LeftRecords(env, store) };
    onAbort(signal, caches.onNamespaces(namespaceWork(parts)));
    void findInLeftNamespaces(parts);
    if (keepsRecords(env.definition) && env.definition.kind.scope === "Namespaced") {
      void parts.leftRecords.supervise(signal);
    }
  }
  return { handover, buckets: buckets && new BucketWork(buckets, handover, resources, declared) };
}
