// Starts a Job from a CronJob's changed template, as its `concurrencyPolicy` allows.
//
// Under `Forbid` and `Replace` it promises that the Job runs beside no other. The CronJob controller judges that by
// `status.active`, so the Job is entered there, and the controller takes it out when it ends. The race: two writers both
// find that list empty. They pick the same name, whatever their changes are, so only one creates a Job.
import type { Client } from "../../client/client.js";
import { digest } from "../../core/json.js";
import { isAlreadyExists } from "../../core/predicates.js";
import { findCondition } from "../../resource/conditions.js";
import type { Stored } from "../../resource/kind.js";
import { CronJob, Job } from "../../resource/kinds.generated.js";
import { controllerReference, type ObjectRef } from "../../resource/metadata.js";
import { LAST_CHANGE } from "../annotations.js";
import { conflict } from "./difference.js";

export type Scheduled = Stored<typeof CronJob>;

/** The nth change to start a Job. */
export interface Change {
  readonly number: number;
  readonly id: string;
  readonly jobTemplate: Scheduled["spec"]["jobTemplate"];
}

/** A Job's name becomes a label value, of at most 63 characters. */
const MAX_PREFIX_LENGTH = 52;

export const recordOf = ({ number, id }: Change): string => `${number}:${id}`;

export function runsAlone({ spec }: Scheduled): boolean {
  return (spec.concurrencyPolicy ?? "Allow") !== "Allow";
}

function jobRef(cronJob: Scheduled, { number, id }: Change): ObjectRef {
  const { name, namespace, uid } = cronJob.metadata;
  const suffix = digest(runsAlone(cronJob) ? [uid, number] : [uid, number, id], 10);
  return { name: `${name.slice(0, MAX_PREFIX_LENGTH).replace(/[.-]+$/, "")}-${suffix}`, namespace };
}

/** Safe to repeat, since the Job's name follows from the change. Undefined if that name is taken. */
export function createJob(
  client: Client,
  cronJob: Scheduled,
  change: Change,
  signal: AbortSignal | undefined,
): Promise<Stored<typeof Job> | undefined> {
  const { metadata: given, spec } = change.jobTemplate;
  const metadata = {
    ...jobRef(cronJob, change),
    labels: given?.labels,
    annotations: {
      "cronjob.kubernetes.io/instantiate": "manual",
      ...given?.annotations,
      [LAST_CHANGE]: recordOf(change),
    },
    ownerReferences: [controllerReference(cronJob)],
  };
  return client.create(Job, { metadata, spec }, { signal }).catch((error: unknown) => {
    if (!isAlreadyExists(error)) throw error;
    return undefined;
  });
}

/** The Job that has this change's turn, which may be another writer's. Undefined while an earlier one is running. */
export async function takeTurn(
  client: Client,
  cronJob: Scheduled,
  change: Change,
  signal: AbortSignal | undefined,
): Promise<Stored<typeof Job> | undefined> {
  const find = (): Promise<Stored<typeof Job> | undefined> => client.get(Job, jobRef(cronJob, change), { signal });
  const existing = await find();
  if (existing || cronJob.status?.active?.length) return existing;
  const job = (await createJob(client, cronJob, change, signal)) ?? (await find());
  if (!job) throw conflict(cronJob, "has been modified");
  return job;
}

/** Returns the CronJob's version afterwards. A conflict if it has moved on. */
export async function markActive(
  client: Client,
  cronJob: Scheduled,
  job: Stored<typeof Job>,
  signal: AbortSignal | undefined,
): Promise<string> {
  const { resourceVersion } = cronJob.metadata;
  const { name, namespace, uid } = job.metadata;
  const active = cronJob.status?.active ?? [];
  const hasEnded = ["Complete", "Failed"].some((type) => findCondition(job, type)?.status === "True");
  if (hasEnded || active.some((it) => it.uid === uid)) return resourceVersion;
  const entry = { apiVersion: Job.apiVersion, kind: Job.kind, name, namespace, uid };
  const body = { metadata: { resourceVersion }, status: { active: [...active, entry] } };
  const patched = await client.patch(CronJob, cronJob.metadata, { type: "merge", subresource: "status", body, signal });
  return patched.metadata.resourceVersion;
}
