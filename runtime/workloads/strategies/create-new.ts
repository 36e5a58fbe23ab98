// The `create-new` strategy. It promises one Job for each change to a CronJob's template, which stays as it was.
//
// The race: starting the Job and recording that on the CronJob are two writes, and a crash or another writer can come
// between them. Until the record is written a repeat picks the same name for the Job, and afterwards it sees the
// record.
import type { Client } from "../../client/client.js";
import { roundedCopy } from "../../core/exact-json.js";
import { digest, mergePatch } from "../../core/json.js";
import { isAlreadyExists } from "../../core/predicates.js";
import type { Draft, Stored } from "../../resource/kind.js";
import { type CronJob, Job } from "../../resource/kinds.generated.js";
import { controllerReference } from "../../resource/metadata.js";
import { LAST_CHANGE, LAST_RELOADED_FROM } from "../annotations.js";
import { annotate } from "../pod-template.js";
import { patchDifference } from "./difference.js";
import { patchInPlace } from "./patch.js";
import { differsAt, type Target, type Updater } from "./updater.js";

type Scheduled = Stored<typeof CronJob>;

/** A Job's name becomes a label value, of at most 63 characters. */
const MAX_PREFIX_LENGTH = 52;

export function createNewUpdater(target: Target): Updater {
  const {
    client,
    kind,
    ref,
    options: { signal },
  } = target;
  // Outlives a conflict on the record, so that the next attempt starts no second Job.
  let started = false;

  async function startAndRecord(current: Scheduled, draft: Draft<Scheduled>): Promise<void> {
    if (current.spec.suspend && !started) return;
    const last = lastChange(current);
    const change = { number: last.number + 1, id: changeId(current, draft) };
    const isRecorded = last.id === change.id;
    if (isRecorded && digest(draft.metadata) === digest(current.metadata)) return;
    if (!isRecorded && !started) {
      await startJob(client, current, draft.spec.jobTemplate, change, signal);
      started = true;
    }
    if (!isRecorded) annotate(draft, LAST_CHANGE, `${change.number}:${change.id}`);
    const withOldTemplate = { ...draft, spec: { ...draft.spec, jobTemplate: current.spec.jobTemplate } };
    await patchDifference(client, kind, current, withOldTemplate, signal);
  }

  return {
    read: () => client.get(kind, ref, { signal }),
    async write(edit) {
      if (!differsAt(edit, ["spec", "jobTemplate"])) return patchInPlace(target, edit);
      await startAndRecord(edit.current as Scheduled, edit.draft as Draft<Scheduled>);
      return started ? "changed" : "unchanged";
    },
    tookEffect: () => started,
  };
}

function lastChange({ metadata }: Scheduled): { number: number; id: string | undefined } {
  const [count, id] = metadata.annotations?.[LAST_CHANGE]?.split(":") ?? [];
  return { number: Number(count) || 0, id };
}

/** The same for every repeat of one change, so the time of a reload is left out. */
function changeId(current: Scheduled, draft: Scheduled): string {
  const template = roundedCopy(draft.spec.jobTemplate) as Draft<Scheduled["spec"]["jobTemplate"]>;
  delete template.spec?.template.metadata?.annotations?.[LAST_RELOADED_FROM];
  return digest([template, mergePatch({ ...current.metadata.annotations }, { ...draft.metadata.annotations })], 16);
}

/** Safe to repeat, since the Job's name follows from the change. */
async function startJob(
  client: Client,
  cronJob: Scheduled,
  jobTemplate: Scheduled["spec"]["jobTemplate"],
  { number, id }: { readonly number: number; readonly id: string },
  signal: AbortSignal | undefined,
): Promise<void> {
  const { name, namespace, uid } = cronJob.metadata;
  const metadata = {
    name: `${name.slice(0, MAX_PREFIX_LENGTH).replace(/[.-]+$/, "")}-${digest([uid, number, id], 10)}`,
    namespace,
    labels: jobTemplate.metadata?.labels,
    annotations: { "cronjob.kubernetes.io/instantiate": "manual", ...jobTemplate.metadata?.annotations },
    ownerReferences: [controllerReference(cronJob)],
  };
  await client.create(Job, { metadata, spec: jobTemplate.spec }, { signal }).catch((error: unknown) => {
    if (!isAlreadyExists(error)) throw error;
  });
}
