import type { Client } from "../../client/client.js";
import { cloneJson, digest, mergePatch } from "../../core/json.js";
import { isAlreadyExists } from "../../core/predicates.js";
import type { Draft, Kind, Stored } from "../../resource/kind.js";
import { type CronJob, Job } from "../../resource/kinds.generated.js";
import { controllerReference } from "../../resource/metadata.js";
import { LAST_CHANGE, LAST_RELOADED_FROM } from "../annotations.js";
import { patchDifference } from "./patch.js";
import { annotate } from "./strategy.js";

type Scheduled = Stored<typeof CronJob>;

/** A Job's name becomes a label value, of at most 63 characters. */
const MAX_PREFIX_LENGTH = 52;

/** The same for every repeat of one change, so the time of a reload is left out. */
function changeId(current: Scheduled, draft: Scheduled): string {
  const template = cloneJson(draft.spec.jobTemplate) as Draft<Scheduled["spec"]["jobTemplate"]>;
  delete template.spec?.template.metadata?.annotations?.[LAST_RELOADED_FROM];
  return digest([template, mergePatch({ ...current.metadata.annotations }, { ...draft.metadata.annotations })], 16);
}

/**
 * Starts one Job from the changed template, then records that on the CronJob. Until the record is written a repeat
 * picks the same name, and afterwards it sees the record. `started` carries that knowledge across conflict retries.
 */
export async function createNew(
  client: Client,
  kind: Kind,
  current: Scheduled,
  draft: Draft<Scheduled>,
  started: { job: boolean },
  signal: AbortSignal | undefined,
): Promise<boolean> {
  if (current.spec.suspend && !started.job) return false;
  const id = changeId(current, draft);
  const [count, lastId] = current.metadata.annotations?.[LAST_CHANGE]?.split(":") ?? [];
  const number = (Number(count) || 0) + 1;
  const { jobTemplate } = draft.spec;
  if (lastId !== id && !started.job) {
    const { name, namespace, uid } = current.metadata;
    const metadata = {
      name: `${name.slice(0, MAX_PREFIX_LENGTH).replace(/[.-]+$/, "")}-${digest([uid, number, id], 10)}`,
      namespace,
      labels: jobTemplate.metadata?.labels,
      annotations: { "cronjob.kubernetes.io/instantiate": "manual", ...jobTemplate.metadata?.annotations },
      ownerReferences: [controllerReference(current)],
    };
    await client.create(Job, { metadata, spec: jobTemplate.spec }, { signal }).catch((error: unknown) => {
      if (!isAlreadyExists(error)) throw error;
    });
    started.job = true;
  }
  if (lastId === id && digest(draft.metadata) === digest(current.metadata)) return started.job;
  if (lastId !== id) annotate(draft, LAST_CHANGE, `${number}:${id}`);
  await patchDifference(
    client,
    kind,
    current,
    { ...draft, spec: { ...draft.spec, jobTemplate: current.spec.jobTemplate } } as Scheduled,
    signal,
  );
  return started.job;
}
