// What must hold whenever a sandbox has settled, whatever came before.
import { APPLIED_HASH } from "../../runtime/controller/children/desired-child.js";
import type { Controller } from "../../runtime/controller/define/definition.js";
import { finalizersOf } from "../../runtime/controller/define/finalizer-names.js";
import { firstDifference, formatPath } from "../../runtime/core/json.js";
import { describe, type StoredObject } from "../../runtime/resource/metadata.js";
import type { Sandbox } from "../sandbox.js";

export function stuckFinalizers(objects: Iterable<StoredObject>, controllers: readonly Controller[]): string[] {
  const ours = controllers.flatMap(({ definition }) => finalizersOf(definition));
  return [...objects].flatMap((object) => {
    const stuck = object.metadata.deletionTimestamp && object.metadata.finalizers?.find((name) => ours.includes(name));
    return stuck ? `${describe(object, object.metadata)} is stuck on the finalizer ${stuck}` : [];
  });
}

/** Runs every resource once more. A write that changes nothing is no fault. */
export async function writesAtRest(sandbox: Sandbox, before: ReadonlyMap<string, StoredObject>): Promise<string[]> {
  const count = sandbox.writes.length;
  for (const hosted of sandbox.operators) hosted.rerunAll();
  await sandbox.waitFor(
    () => sandbox.writes.length > count || sandbox.operators.every((hosted) => hosted.activity().length === 0),
  );
  if (sandbox.writes.length === count) return [];
  await sandbox.settle().catch(() => undefined);
  const after = await sandbox.objects();
  const plain = (object: StoredObject): object => ({
    ...object,
    metadata: {
      ...object.metadata,
      resourceVersion: 0,
      generation: 0,
      managedFields: 0,
      annotations: { ...object.metadata.annotations, [APPLIED_HASH]: 0 },
    },
  });
  return [...new Map([...before, ...after])].flatMap(([path, object]) => {
    const [old, now] = [before.get(path), after.get(path)];
    const changed = old && now && firstDifference(plain(old), plain(now));
    if (old && now && !changed) return [];
    const what = changed ? `changed ${formatPath(changed)} of` : now ? "created" : "deleted";
    return `a write at rest: with no change of input, another run ${what} ${describe(object, object.metadata)}`;
  });
}
