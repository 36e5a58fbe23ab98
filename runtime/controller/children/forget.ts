// Takes children out of the resource's record. An apply then makes them as new ones.
import type { ObjectId } from "../../resource/kind.js";
import type { Entries } from "../records/format.js";
import type { Parent } from "./parent.js";

/** A controller that never prunes would otherwise fill its record. */
const MAX_UNWANTED_JOBS = 100;

type Test = (id: ObjectId) => boolean;

function without<T>(map: Readonly<Record<string, T>> = {}, isForgotten: Test): Record<string, T> | undefined {
  const left = Object.entries(map).filter(([id]) => !isForgotten(id as ObjectId));
  return left.length > 0 ? Object.fromEntries(left) : undefined;
}

/** For children that the user's code has deleted or pruned. */
export async function forgetChildren({ record }: Parent, isForgotten: Test): Promise<void> {
  const { finishedJobs, replacements } = record.known();
  if (!Object.keys({ ...finishedJobs, ...replacements }).some((id) => isForgotten(id as ObjectId))) return;
  await record.change((entries: Entries) => ({
    ...entries,
    finishedJobs: without(entries.finishedJobs, isForgotten),
    replacements: without(entries.replacements, isForgotten),
  }));
}

/** Spares the newest, since a run that returned early may want them yet. */
export async function forgetOldJobs(parent: Parent, isUnwanted: Test): Promise<void> {
  const unwanted = (Object.keys(parent.record.known().finishedJobs ?? {}) as ObjectId[]).filter(isUnwanted);
  const oldest = new Set(unwanted.slice(0, -MAX_UNWANTED_JOBS));
  await forgetChildren(parent, (id) => oldest.has(id));
}
