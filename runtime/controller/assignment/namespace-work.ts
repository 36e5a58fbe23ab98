// Starts and ends one controller's work in the namespaces that a selector picks.
// Promise: a resource that keeps our finalizer where we no longer work is named in the log, and in an Event.
import type { NamespaceListener } from "../../cache/cache-set.js";
import type { KindCache } from "../../cache/kind-cache.js";
import { listAllPages } from "../../client/list-watch.js";
import { pause } from "../../core/clock.js";
import { describe, keyOf, type StoredObject } from "../../resource/metadata.js";
import { selectorMatcher } from "../../resource/selector.js";
import { holdsOurFinalizer, ourFinalizersOn } from "../define/definition.js";
import type { RecordStore } from "../records/record-store.js";
import type { RunEnvironment } from "../run/run.js";
import type { Triggers } from "../tracking/triggers.js";
import type { Handover, Part } from "./handover.js";
import type { LeftRecords } from "./left-records.js";

const MAX_NAMED = 10;
const MAX_EVENTS = 100;
const DRAIN_MS = 25_000;

function partIn(namespaces: readonly string[]): Part {
  const set = new Set<string | undefined>(namespaces);
  return ({ namespace }) => set.has(namespace);
}

function reportStranded({ definition, logger, events }: RunEnvironment, found: readonly StoredObject[]): void {
  const isDeleted = ({ metadata }: StoredObject): number => Number(metadata.deletionTimestamp !== undefined);
  const objects = found.toSorted((a, b) => isDeleted(b) - isDeleted(a));
  const fixFor = (object: StoredObject): string =>
    `Label its namespace to match again, or clean up by hand and remove the finalizer ${ourFinalizersOn(definition, object).join(", ")}.`;
  const problem = "in a namespace outside namespaceSelector, with our finalizer. Unless another installation serves";
  if (!objects[0]) return;
  logger.warn(`Some resources are ${problem} them, deleting them will hang`, {
    count: objects.length,
    objects: objects
      .slice(0, MAX_NAMED)
      .map((object) => describe(object, object.metadata))
      .join(", "),
    fix: fixFor(objects[0]),
  });
  for (const object of objects.slice(0, MAX_EVENTS)) {
    const message = `${keyOf(object.metadata)} is ${problem} it, deleting it will hang. ${fixFor(object)}`;
    events.record(object, "Warning", "LeftSelector", message);
  }
}

export interface NamespaceWorkParts {
  readonly env: RunEnvironment;
  readonly handover: Handover;
  readonly resources: KindCache;
  readonly triggers: Triggers;
  readonly store: RecordStore;
  readonly leftRecords: LeftRecords;
  readonly signal: AbortSignal;
}

export function namespaceWork(parts: NamespaceWorkParts): NamespaceListener {
  const { env, handover, resources, triggers, store, leftRecords, signal } = parts;
  return {
    joined(namespaces) {
      triggers.namespacesChanged("a namespace has joined");
      void handover.join(partIn(namespaces), () => Promise.resolve());
    },
    async leaving(namespaces) {
      const part = partIn(namespaces);
      const waiting = new AbortController();
      // A run that is still on by then can read nothing more there, and has been asked to finish.
      await handover.drain(part, pause(DRAIN_MS, AbortSignal.any([signal, waiting.signal]), env.cluster.client.clock));
      waiting.abort();
      return () => {
        reportStranded(
          env,
          resources.all().filter((it) => part(it.metadata) && holdsOurFinalizer(env.definition, it)),
        );
        leftRecords.add(store.keysWhere(({ resource }) => part(resource)));
        handover.forget(part);
        triggers.namespacesChanged("a namespace has left");
      };
    },
  };
}

/** No watch shows the namespaces that left while no operator ran, so the kind's metadata is listed once, in all of them. */
export async function findInLeftNamespaces({ env, resources, signal }: NamespaceWorkParts): Promise<void> {
  const { definition, cluster, logger } = env;
  if (definition.finalizer === undefined || definition.kind.scope === "Cluster") return;
  const selects = selectorMatcher(resources.spec.labelSelector);
  const isStranded = (it: StoredObject): boolean =>
    holdsOurFinalizer(definition, it) && selects(it.metadata.labels) && !resources.covers(it.metadata.namespace);
  try {
    const source = { metadataOnly: true, signal };
    const { items } = await listAllPages(cluster.client, definition.kind, source, (it) => (isStranded(it) ? [it] : []));
    reportStranded(env, items.flat());
  } catch (error) {
    if (!signal.aborted) {
      logger.warn("Cannot tell whether resources are in namespaces that have left the selector", { error });
    }
  }
}
