// The `create-new` strategy. It promises one Job for each change to a CronJob's template, which stays as it was.
//
// The race: starting the Job and recording that on the CronJob are two writes, and a crash or another writer can come
// between them. Until the record is written a repeat picks the same name for the Job, and afterwards it sees the
// record.
import { roundedCopy } from "../../core/exact-json.js";
import { digest, mergePatch } from "../../core/json.js";
import type { Draft } from "../../resource/kind.js";
import { LAST_CHANGE, LAST_RELOADED_FROM } from "../annotations.js";
import { annotate } from "../pod-template.js";
import { conflict, patchDifference } from "./difference.js";
import { patchInPlace } from "./patch.js";
import { type Change, createJob, markActive, recordOf, runsAlone, type Scheduled, takeTurn } from "./start-job.js";
import { differsAt, type Target, type Updater } from "./updater.js";

export function createNewUpdater(target: Target): Updater {
  const {
    client,
    kind,
    ref,
    options: { signal, onJobRunning },
  } = target;
  // Outlives a conflict on the record, so that the next attempt starts no second Job.
  let started = false;

  /** Returns the CronJob's version afterwards, or undefined if the change has to wait for a running Job. */
  async function start(current: Scheduled, change: Change): Promise<string | undefined> {
    if (!runsAlone(current)) {
      if (!started) await createJob(client, current, change, signal);
      started = true;
      return current.metadata.resourceVersion;
    }
    const job = await takeTurn(client, current, change, signal);
    if (!job) return undefined;
    const record = job.metadata.annotations?.[LAST_CHANGE] ?? `${change.number}:`;
    started ||= record === recordOf(change);
    const resourceVersion = await markActive(client, current, job, signal);
    if (record === recordOf(change)) return resourceVersion;
    // The Job's own writer may have died, and the next turn begins only once its change is recorded.
    const body = { metadata: { resourceVersion, annotations: { [LAST_CHANGE]: record } } };
    await client.patch(kind, ref, { type: "merge", body, signal });
    throw conflict(current, "has been modified");
  }

  async function startAndRecord(current: Scheduled, draft: Draft<Scheduled>): Promise<void> {
    if (current.spec.suspend && !started) return;
    const last = lastChange(current);
    const change = { number: last.number + 1, id: changeId(current, draft), jobTemplate: draft.spec.jobTemplate };
    const isRecorded = last.id === change.id;
    if (isRecorded && digest(draft.metadata) === digest(current.metadata)) return;
    const resourceVersion = isRecorded ? current.metadata.resourceVersion : await start(current, change);
    if (resourceVersion === undefined) return onJobRunning?.();
    if (!isRecorded) annotate(draft, LAST_CHANGE, recordOf(change));
    const before = { ...current, metadata: { ...current.metadata, resourceVersion } };
    const withOldTemplate = { ...draft, spec: { ...draft.spec, jobTemplate: current.spec.jobTemplate } };
    await patchDifference(
      client,
      kind,
      before,
      { ...withOldTemplate, metadata: { ...draft.metadata, resourceVersion } },
      signal,
    );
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
