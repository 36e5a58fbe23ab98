// A run's writes to objects that are not its children: the kinds in `writes` and in `workloads`.
import type { DeleteOptions } from "../../client/options.js";
import { cachedForm } from "../../informer/cached-form.js";
import { type Draft, type Kind, kindId, objectId, type ObjectInit } from "../../resource/kind.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import { type ReloadOptions, reloadWorkload } from "../../workloads/reload/reload.js";
import type { WorkloadStrategy } from "../../workloads/strategies/strategy.js";
import { updateWorkload, type UpdateWorkloadOptions } from "../../workloads/update.js";
import type { Run } from "./run.js";

type Change = (draft: Draft<StoredObject>) => boolean | void;
type Ref = string | ObjectRef;

export async function createObject(run: Run, kind: Kind, object: ObjectInit): Promise<StoredObject> {
  const { name = "", namespace: given } = object.metadata ?? {};
  const { namespace } = run.locate("writes", kind, { name, namespace: given });
  run.cluster.cache(kind).assertCovers(namespace);
  const created = await run.cluster.client.create(kind, { ...object, metadata: { ...object.metadata, namespace } });
  return cachedForm(kind, created);
}

export function updateObject(run: Run, kind: Kind, given: Ref, change: Change): Promise<StoredObject | undefined> {
  return journalled(run, "writes", kind, given, (ref) => run.cluster.client.update(kind, ref, change));
}

export function deleteObject(run: Run, kind: Kind, given: Ref, options?: DeleteOptions): Promise<boolean> {
  return journalled(run, "writes", kind, given, (ref) => run.cluster.client.delete(kind, ref, options));
}

export function updateDeclaredWorkload(
  run: Run,
  kind: Kind,
  given: Ref,
  change: Change,
  options?: UpdateWorkloadOptions,
): Promise<boolean> {
  return journalled(run, "workloads", kind, given, (ref) =>
    updateWorkload(run.cluster.client, kind, ref, change, { ...options, workload: strategyOf(run, kind) }),
  );
}

export function reloadDeclaredWorkload(run: Run, kind: Kind, given: Ref, options: ReloadOptions): Promise<boolean> {
  return journalled(run, "workloads", kind, given, (ref) =>
    reloadWorkload(run.cluster.client, kind, ref, { ...options, workload: strategyOf(run, kind) }),
  );
}

function strategyOf({ definition }: Run, kind: Kind): WorkloadStrategy | undefined {
  return definition.workloads.find((entry) => kindId(entry.kind) === kindId(kind))?.strategy;
}

/** Makes a write, and tells the journal if that rewrote the object. */
async function journalled<T>(
  run: Run,
  list: "writes" | "workloads",
  kind: Kind,
  given: Ref,
  write: (ref: ObjectRef) => Promise<T>,
): Promise<T> {
  const ref = run.locate(list, kind, given);
  const cache = run.cluster.cache(kind);
  const before = cache.peek(ref);
  const writesBefore = run.journal.writes.length;
  const result = await write(ref);
  if (run.journal.writes.length > writesBefore) {
    const id = objectId(kind, ref);
    run.journal.rewrote(id === objectId(run.object, run.object.metadata) ? "own-object" : id, before, cache.peek(ref));
  }
  return result;
}
