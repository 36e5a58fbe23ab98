// Promise: a Job that its TTL has removed is not made again until its body changes.
// Race: a Job can finish and be removed while no operator runs. So it is made with a TTL that never ends, and gets its
// own only once its outcome is in the resource's record. A TTL that another writer has set is not ours to hold back.
import { deepFreeze, digest, own } from "../../core/json.js";
import { isConflict, isNotFound } from "../../core/predicates.js";
import { type Kind, type ObjectId, objectId, sameKind, type Stored } from "../../resource/kind.js";
import { Job } from "../../resource/kinds.generated.js";
import type { StoredObject } from "../../resource/metadata.js";
import { rolloutStatus } from "../../workloads/rollout-status.js";
import type { FinishedJob } from "../records/child-entries.js";
import { type Entries, withEntry } from "../records/format.js";
import { APPLIED_HASH, type ChildBody, type DesiredChild } from "./desired-child.js";
import { haveRoom, jobsThatFit } from "./remove-from-record.js";
import { hasSameImmutablePart, IMMUTABLE_HASH, specOf, withAnnotation } from "./immutable-spec.js";
import { APPLIED_BY, isInventoried, ownershipOf } from "./child-owner.js";
import type { Child, Parent } from "./run-for-children.js";

/** `<seconds>:<digest>`: the Job's own TTL or `none`, and a digest of its body. */
export const JOB_TTL = "kubewright.dev/ttl";

const ENDLESS_TTL = 2 ** 31 - 1;

export type StoredJob = Stored<typeof Job>;
/** The children that a run wants. Undefined if it does not show which Jobs runs have stopped applying. */
type Wanted = ReadonlySet<ObjectId> | undefined;

export function ttlMarkOf({ metadata }: Pick<ChildBody, "metadata">): { seconds: number } | undefined {
  const [, seconds] = /^(\d+):\w+$/.exec(metadata.annotations?.[JOB_TTL] ?? "") ?? [];
  return seconds === undefined ? undefined : { seconds: Number(seconds) };
}

function markedDigest({ metadata }: Pick<ChildBody, "metadata">): string | undefined {
  return metadata.annotations?.[JOB_TTL]?.split(":")[1];
}

function hasFinished(job: StoredJob): boolean {
  return rolloutStatus(job).state !== "progressing";
}

/** It leaves out the resource's uid, version and namespace, which a restore or an upgrade may change. */
function digestOf({ body, once }: DesiredChild): string {
  const steady = once.without(body);
  const { [APPLIED_HASH]: _applied, [IMMUTABLE_HASH]: _immutable, ...annotations } = steady.metadata.annotations ?? {};
  const spec = { ...specOf(steady), ttlSecondsAfterFinished: undefined };
  return digest([spec, steady.metadata.labels, annotations], 22);
}

/** Every Job gets the mark, as another writer may give it a TTL. */
export function withTtlMark(kind: Kind, desired: DesiredChild): DesiredChild {
  if (!sameKind(kind, Job)) return desired;
  const ttl = specOf(desired.body)?.ttlSecondsAfterFinished;
  const seconds = typeof ttl === "number" && Number.isInteger(ttl) && ttl >= 0 ? ttl : "none";
  return { ...desired, body: withAnnotation(desired.body, JOB_TTL, `${seconds}:${digestOf(desired)}`) };
}

/** The body with a TTL that never ends, unless this very Job is in the record. */
export function withTtlHeld(parent: Parent, body: ChildBody, job: StoredObject | undefined): ChildBody {
  if (!ttlMarkOf(body)) return body;
  const recorded = job && own(parent.record.known().finishedJobs, objectId(Job, job.metadata));
  const isRecorded = job && recorded?.uid === job.metadata.uid && hasSameImmutablePart(body, job);
  return isRecorded ? body : { ...body, spec: { ...specOf(body), ttlSecondsAfterFinished: ENDLESS_TTL } };
}

/** The Job as it ended, if it ran with this body and has been removed, or is being removed. */
export async function removedJob(
  { record, owner }: Parent,
  { kind, ref }: Child,
  body: ChildBody,
  current: StoredObject | undefined,
): Promise<StoredObject | undefined> {
  if (!sameKind(kind, Job)) return undefined;
  const id = objectId(Job, ref);
  // The apply may delete this Job, which is all that shows that the recorded one was not the last to run.
  if (current && ownershipOf(current, owner) === "child") {
    await record.change((entries) =>
      isOvertaken(entries, current)
        ? { ...entries, finishedJobs: withEntry(entries.finishedJobs, id, undefined) }
        : entries,
    );
  }
  if (current && !current.metadata.deletionTimestamp) return undefined;
  const mark = ttlMarkOf(body);
  const find = ({ finishedJobs }: Entries): FinishedJob | undefined => {
    const job = own(finishedJobs, id);
    return job && [markedDigest(body), body.metadata.annotations?.[APPLIED_HASH]].includes(job.body) ? job : undefined;
  };
  const finished = find(record.known()) ?? (mark && find(await record.read()));
  if (!finished || (current && current.metadata.uid !== finished.uid)) return undefined;
  const { uid, creationTimestamp, status } = finished;
  const metadata = { ...body.metadata, ...ref, uid, creationTimestamp, resourceVersion: "" };
  return deepFreeze({ ...body, apiVersion: Job.apiVersion, kind: Job.kind, metadata, status });
}

/** Whether the record tells of an earlier Job of this one's name. */
function isOvertaken({ finishedJobs }: Entries, { metadata }: StoredObject): boolean {
  const recorded = own(finishedJobs, objectId(Job, metadata));
  return recorded !== undefined && recorded.uid !== metadata.uid;
}

/** Undefined unless the Job has finished and has a TTL. One from before 0.3 has only its applied hash. */
function outcomeOf(job: StoredJob): FinishedJob | undefined {
  const { uid, creationTimestamp, annotations } = job.metadata;
  const hasTtl = job.spec.ttlSecondsAfterFinished !== undefined;
  const body = markedDigest(job) ?? annotations?.[APPLIED_HASH];
  if (body === undefined || !(hasTtl || ttlMarkOf(job)) || !hasFinished(job)) return undefined;
  return { body, uid, creationTimestamp, status: job.status };
}

/** Undefined if there is no room, and the run may make none. */
function withOutcomes(entries: Entries, jobs: readonly StoredJob[], wanted: Wanted): Entries | undefined {
  const news = jobs.flatMap((job) => {
    const id = objectId(Job, job.metadata);
    const outcome = outcomeOf(job);
    const isNews = isOvertaken(entries, job) || (outcome && outcome.body !== own(entries.finishedJobs, id)?.body);
    return isNews ? [{ id, outcome }] : [];
  });
  if (news.length === 0) return entries;
  const finishedJobs = new Map(Object.entries(entries.finishedJobs ?? {}));
  for (const { id, outcome } of news) {
    finishedJobs.delete(id);
    if (outcome) finishedJobs.set(id, outcome);
  }
  const all = Object.fromEntries(finishedJobs);
  if (!wanted && !haveRoom(all)) return undefined;
  return { ...entries, finishedJobs: jobsThatFit(all, (id) => wanted?.has(id) ?? false) };
}

/** The Job's change starts another run. */
function unlessChanged(error: unknown): void {
  if (!isConflict(error) && !isNotFound(error)) throw error;
}

/** For the Jobs that have the resource as their controller. The run need not have applied them. */
export async function recordFinishedJobs(parent: Parent, wanted: Wanted): Promise<void> {
  const { cluster, definition, object } = parent;
  const kind = definition.owns.find((owned) => sameKind(owned, Job));
  if (!kind) return;
  const cache = cluster.cache(kind);
  const jobs: StoredJob[] = [];
  for (const { metadata: ref } of cache.controlledBy(object.metadata.uid)) {
    const job = (await cache.load(ref)) as StoredJob | undefined;
    if (job?.metadata.annotations?.[APPLIED_BY] === definition.name && !isInventoried(job)) jobs.push(job);
  }
  if (jobs.length > 0) await recordIfFinished(parent, jobs, wanted);
}

/** Records those that have finished in one write, and then lets their TTLs count. */
export async function recordIfFinished(parent: Parent, jobs: readonly StoredJob[], wanted?: Wanted): Promise<void> {
  const { cluster, record } = parent;
  let recorded: Entries | undefined;
  await record.change((entries) => {
    recorded = withOutcomes(entries, jobs, wanted);
    return recorded ?? entries;
  });
  // A Job whose TTL is held stays, and so cannot be made again.
  if (!recorded) return;
  for (const job of jobs.filter(hasFinished)) {
    const seconds = ttlMarkOf(job)?.seconds ?? ENDLESS_TTL;
    if (job.spec.ttlSecondsAfterFinished !== ENDLESS_TTL || seconds === ENDLESS_TTL) continue;
    const { resourceVersion } = job.metadata;
    const body = { metadata: { resourceVersion }, spec: { ttlSecondsAfterFinished: seconds } };
    await cluster.client.patch(Job, job.metadata, { type: "merge", body }).catch(unlessChanged);
  }
}
