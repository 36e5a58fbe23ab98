// Promise: a Job that its TTL has removed is not made again until its body changes.
// Race: a Job can finish and be removed while no operator runs. So it is made with a TTL that never ends, and gets its
// own only once its outcome is in the resource's record.
import { deepFreeze, digest, own } from "../../core/json.js";
import { isConflict, isNotFound } from "../../core/predicates.js";
import { type Kind, objectId, sameKind, type Stored } from "../../resource/kind.js";
import { Job } from "../../resource/kinds.generated.js";
import type { StoredObject } from "../../resource/metadata.js";
import { rolloutStatus } from "../../workloads/rollout-status.js";
import { type Entries, type FinishedJob, withEntry } from "../records/format.js";
import { APPLIED_HASH, type ChildBody, type Wish } from "./body.js";
import { hasSameImmutablePart, IMMUTABLE_HASH, specOf, withAnnotation } from "./immutable.js";
import { APPLIED_BY } from "./kinship.js";
import type { Child, Parent } from "./parent.js";

/** `<seconds>:<digest>`: the Job's own TTL, and a digest of its body. */
export const JOB_TTL = "kubewright.dev/ttl";

const ENDLESS_TTL = 2 ** 31 - 1;

type StoredJob = Stored<typeof Job>;

export function ttlMarkOf({ metadata }: Pick<ChildBody, "metadata">): { seconds: number; body: string } | undefined {
  const [, seconds, body] = /^(\d+):(\w+)$/.exec(metadata.annotations?.[JOB_TTL] ?? "") ?? [];
  return body === undefined ? undefined : { seconds: Number(seconds), body };
}

function hasFinished(job: StoredJob): boolean {
  return rolloutStatus(job).state !== "progressing";
}

/** It leaves out the resource's uid, version and namespace, which a restore or an upgrade may change. */
function digestOf({ body, once }: Wish): string {
  const steady = once.without(body);
  const { [APPLIED_HASH]: _applied, [IMMUTABLE_HASH]: _immutable, ...annotations } = steady.metadata.annotations ?? {};
  const spec = { ...specOf(steady), ttlSecondsAfterFinished: undefined };
  return digest([spec, steady.metadata.labels, annotations], 22);
}

export function withTtlMark(kind: Kind, wish: Wish): Wish {
  const seconds = sameKind(kind, Job) ? specOf(wish.body)?.ttlSecondsAfterFinished : undefined;
  if (typeof seconds !== "number" || !Number.isInteger(seconds) || seconds < 0) return wish;
  return { ...wish, body: withAnnotation(wish.body, JOB_TTL, `${seconds}:${digestOf(wish)}`) };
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
  { record }: Parent,
  { ref }: Child,
  body: ChildBody,
  current: StoredObject | undefined,
): Promise<StoredObject | undefined> {
  const mark = ttlMarkOf(body);
  if (!mark || (current && !current.metadata.deletionTimestamp)) return undefined;
  const find = ({ finishedJobs }: Entries): FinishedJob | undefined => {
    const job = own(finishedJobs, objectId(Job, ref));
    return job?.body === mark.body ? job : undefined;
  };
  const finished = find(record.known()) ?? find(await record.read());
  if (!finished || (current && current.metadata.uid !== finished.uid)) return undefined;
  const { uid, creationTimestamp, status } = finished;
  const metadata = { ...body.metadata, ...ref, uid, creationTimestamp, resourceVersion: "" };
  return deepFreeze({ ...body, apiVersion: Job.apiVersion, kind: Job.kind, metadata, status });
}

/** The Job's change starts another run. */
function unlessChanged(error: unknown): void {
  if (!isConflict(error) && !isNotFound(error)) throw error;
}

/** Records each Job that has finished, and then lets its TTL count. The run need not have applied it. */
export async function recordFinishedJobs(parent: Parent): Promise<void> {
  const { cluster, definition, object, record } = parent;
  const kind = definition.owns.find((owned) => sameKind(owned, Job));
  if (!kind) return;
  const cache = cluster.cache(kind);
  for (const { metadata: ref } of cache.controlledBy(object.metadata.uid)) {
    const job = (await cache.load(ref)) as StoredJob | undefined;
    const mark = job && ttlMarkOf(job);
    if (!job || !mark || job.metadata.annotations?.[APPLIED_BY] !== definition.name || !hasFinished(job)) continue;
    const { uid, creationTimestamp, resourceVersion } = job.metadata;
    const finished = { body: mark.body, uid, creationTimestamp, status: job.status };
    await record.change((entries) => {
      const earlier = own(entries.finishedJobs, objectId(Job, ref));
      if (earlier?.uid === uid && earlier.body === mark.body) return entries;
      return { ...entries, finishedJobs: withEntry(entries.finishedJobs, objectId(Job, ref), finished) };
    });
    if (job.spec.ttlSecondsAfterFinished !== ENDLESS_TTL || mark.seconds === ENDLESS_TTL) continue;
    const body = { metadata: { resourceVersion }, spec: { ttlSecondsAfterFinished: mark.seconds } };
    await cluster.client.patch(kind, ref, { type: "merge", body }).catch(unlessChanged);
  }
}
