// What is owed to a resource that has left the cache with our finalizer.
// Promise: it is finalized, or someone is told why not. One that still exists is never finalized.
import { describe, keyOf, type StoredObject } from "../resource/metadata.js";
import { selectorMatcher } from "../resource/selector.js";
import { holdsOurFinalizer } from "./define/definition.js";
import type { RunEnvironment } from "./run/run.js";
import type { Departure } from "./tracking/departures.js";

/** How long `finalize` is retried where going on for ever would do harm. */
const PATIENCE_MS = 60_000;

/** Asks the server, since the watch reports a resource that only left the selector as deleted. */
export async function isFinalizeOwed(
  env: RunEnvironment,
  { lastState, byRestore }: Departure,
  isInOtherShard: (object: StoredObject) => boolean,
): Promise<boolean> {
  const { definition, cluster, logger } = env;
  const object = describe(lastState, lastState.metadata);
  const live = await cluster.client.get(definition.kind, lastState.metadata).catch((error: unknown) => {
    logger.warn("Cannot tell yet whether a resource with our finalizer has gone", { object, error });
    throw error;
  });
  if (live?.metadata.uid === lastState.metadata.uid) {
    const isSelected = selectorMatcher(cluster.resources.spec.labelSelector)(live.metadata.labels);
    if (!isSelected && holdsOurFinalizer(definition, live) && !isInOtherShard(live)) reportStranded(env, live);
    return false;
  }
  if (definition.finalize === undefined) return false;
  if (!byRestore) return true;
  const fix = "Create it again, or clean up after it by hand.";
  logger.warn("A restore has lost a resource. Nobody deleted it, so it is not finalized", { object, fix });
  return false;
}

/** Retries have no end, unless someone removed the finalizer to be rid of them, or a new resource waits for the name. */
export function patienceLeftMs({ cluster }: RunEnvironment, { lastState, atMs }: Departure): number {
  const wasForced = lastState.metadata.deletionTimestamp !== undefined;
  const hasSuccessor = cluster.resources.peek(lastState.metadata) !== undefined;
  return wasForced || hasSuccessor ? atMs + PATIENCE_MS - cluster.client.clock.elapsedMs() : Infinity;
}

export function reportGivingUp({ logger, events }: RunEnvironment, { lastState }: Departure): void {
  const message = "finalize has not finished for a resource that is gone, and is given up. Clean up after it by hand";
  logger.error(message, { object: describe(lastState, lastState.metadata), uid: lastState.metadata.uid });
  events.record(lastState, "Warning", "FinalizeAbandoned", `${message}.`);
}

function reportStranded({ definition, cluster, logger, events }: RunEnvironment, live: StoredObject): void {
  const { labelSelector } = cluster.resources.spec;
  const held = live.metadata.finalizers?.filter(
    (it) => it === definition.finalizer || definition.retiredFinalizers.includes(it),
  );
  const fix = `Give it labels that match "${labelSelector}" again, or clean up by hand and remove the finalizer ${held?.join(", ")} with kubectl edit.`;
  const problem = "has left the label selector with our finalizer, so deleting it will hang";
  logger.warn(`A resource ${problem}`, { object: describe(live, live.metadata), fix });
  events.record(live, "Warning", "LeftSelector", `${keyOf(live.metadata)} ${problem}. ${fix}`);
}
