// Tells of resources that hold our finalizer and are outside the label selector, since deleting one will hang.
import { listAllPages } from "../../client/list-watch.js";
import { describe, keyOf, type StoredObject } from "../../resource/metadata.js";
import { selectorMatcher } from "../../resource/selector.js";
import { holdsOurFinalizer, ourFinalizersOn } from "../define/definition.js";
import type { RunEnvironment } from "../run/run.js";

/** They may all be another installation's. */
const MAX_NAMED = 10;

type Test = (object: StoredObject) => boolean;

/** Whether the resource holds our finalizer, and no shard of ours will see its deletion. */
export function outsideSelectorTest({ definition, cluster }: RunEnvironment, isInOtherShard: Test): Test {
  const selects = selectorMatcher(cluster.resources.spec.labelSelector);
  return (object) =>
    !selects(object.metadata.labels) && holdsOurFinalizer(definition, object) && !isInOtherShard(object);
}

function fixFor({ definition, cluster }: RunEnvironment, object: StoredObject): string {
  const { labelSelector } = cluster.resources.spec;
  const held = ourFinalizersOn(definition, object).join(", ");
  return `Give it labels that match "${labelSelector}" again, or clean up by hand and remove the finalizer ${held} with kubectl edit.`;
}

export function reportLeftSelector(env: RunEnvironment, live: StoredObject): void {
  const fix = fixFor(env, live);
  const problem = "has left the label selector with our finalizer, so deleting it will hang";
  env.logger.warn(`A resource ${problem}`, { object: describe(live, live.metadata), fix });
  env.events.record(live, "Warning", "LeftSelector", `${keyOf(live.metadata)} ${problem}. ${fix}`);
}

/** No watch shows those that left while no operator ran, so the kind's metadata is listed once, with no selector. */
export async function findLeftSelector(
  env: RunEnvironment,
  isOutsideSelector: Test,
  { namespaces, signal }: { readonly namespaces: readonly string[]; readonly signal: AbortSignal },
): Promise<void> {
  const { definition, cluster, logger, events } = env;
  if (definition.finalizer === undefined || !cluster.resources.spec.labelSelector) return;
  const scopes = definition.kind.scope === "Namespaced" && namespaces.length > 0 ? namespaces : [undefined];
  const found: StoredObject[] = [];
  for (const namespace of scopes) {
    try {
      const source = { namespace, metadataOnly: true, signal };
      const { items } = await listAllPages(
        cluster.client,
        definition.kind,
        source,
        (it) => isOutsideSelector(it) && it,
      );
      for (const object of items) if (object) found.push(object);
    } catch (error) {
      if (!signal.aborted) logger.warn("Cannot tell whether resources have left the label selector", { error });
    }
  }
  const isDeleted = ({ metadata }: StoredObject): number => Number(metadata.deletionTimestamp !== undefined);
  const named = found.sort((a, b) => isDeleted(b) - isDeleted(a)).slice(0, MAX_NAMED);
  if (!named[0]) return;
  const problem = "outside the label selector with our finalizer. Unless another installation serves";
  logger.warn(`Some resources are ${problem} them, deleting them will hang`, {
    count: found.length,
    objects: named.map((object) => describe(object, object.metadata)).join(", "),
    fix: fixFor(env, named[0]),
  });
  for (const object of named) {
    const message = `${keyOf(object.metadata)} is ${problem} it, deleting it will hang. ${fixFor(env, object)}`;
    events.record(object, "Warning", "LeftSelector", message);
  }
}
