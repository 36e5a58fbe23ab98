// Takes children out of the resource's record. An apply then makes them as new ones.
import { TerminalError } from "../../core/errors.js";
import type { ObjectId } from "../../resource/kind.js";
import type { FinishedJob } from "../records/child-entries.js";
import type { Entries } from "../records/format.js";
import type { Parent } from "./run-for-children.js";

/** A ConfigMap holds 1 MiB, and the rest is for the record's other entries. */
const MAX_JOBS_BYTES = 768 * 1024;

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

const bytesOf = (job: [string, FinishedJob]): number => Buffer.byteLength(JSON.stringify(job));

export function haveRoom(jobs: Readonly<Record<string, FinishedJob>>): boolean {
  return Object.entries(jobs).reduce((bytes, job) => bytes + bytesOf(job), 0) <= MAX_JOBS_BYTES;
}

/**
 * As many of the Jobs as a record has room for. A run that returned early may want any of them yet, so those that it
 * wants move to the end, and only lack of room takes any from the front.
 */
export function jobsThatFit(jobs: Readonly<Record<string, FinishedJob>>, isWanted: Test): Entries["finishedJobs"] {
  const all = Object.entries(jobs) as [ObjectId, FinishedJob][];
  const ordered = [...all.filter(([id]) => !isWanted(id)), ...all.filter(([id]) => isWanted(id))];
  let bytes = 0;
  const lastTooMany = ordered.findLastIndex((job) => {
    bytes += bytesOf(job);
    return bytes > MAX_JOBS_BYTES;
  });
  const [id] = ordered[lastTooMany] ?? [];
  if (id !== undefined && isWanted(id)) {
    const fix = "Spread them over several resources, or give them no ttlSecondsAfterFinished.";
    throw new TerminalError(`The run applies more finished Jobs than the resource's record has room for. ${fix}`);
  }
  return ordered.length > 0 ? Object.fromEntries(ordered.slice(lastTooMany + 1)) : undefined;
}
