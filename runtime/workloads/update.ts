import type { Client } from "../client/client.js";
import { timestamp } from "../core/clock.js";
import { cloneJson, jsonEqual, valueAt } from "../core/json.js";
import { type Draft, type Kind, resourceName, type Stored } from "../resource/kind.js";
import type { CronJob, Deployment, Job } from "../resource/kinds.generated.js";
import { controllerOf, type ObjectRef, type StoredObject } from "../resource/metadata.js";
import { type Backoff, DEFAULT_BACKOFF } from "../retry/backoff.js";
import { retryOnConflict } from "../retry/retry.js";
import { ROLLOUT_STRATEGY } from "./annotations.js";
import { createNew } from "./strategies/create-new.js";
import { patchDifference } from "./strategies/patch.js";
import { pauseIfAsked } from "./strategies/pause.js";
import { recreate, type ReplaceOptions, resumeReplacement } from "./strategies/recreate.js";
import { rolloutStatus } from "./rollout-status.js";
import { findSaved } from "./strategies/saved-copy.js";
import { findPodTemplate, strategyFor, type WorkloadStrategy } from "./strategies/strategy.js";

/** Options of `updateWorkload`. */
export interface UpdateWorkloadOptions extends ReplaceOptions {
  /** For a kind of your own. */
  readonly workload?: WorkloadStrategy | undefined;
  /** Also recreates a Job that has completed or failed, which runs it again. */
  readonly rerunFinished?: boolean | undefined;
  /** For conflicts. Default: `DEFAULT_BACKOFF`. */
  readonly backoff?: Backoff | undefined;
}

function mayRecreate(kind: Kind, object: StoredObject, { rerunFinished }: UpdateWorkloadOptions): boolean {
  if (object.metadata.deletionTimestamp) return false;
  if (resourceName(kind) !== "jobs.batch") return true;
  return (
    controllerOf(object)?.kind !== "CronJob" && (rerunFinished || rolloutStatus(object as Job).state === "progressing")
  );
}

function prepareRollout(client: Client, kind: Kind, draft: StoredObject): void {
  if (resourceName(kind) === "deployments.apps") pauseIfAsked(client, draft as Draft<Stored<typeof Deployment>>);
  if (resourceName(kind) === "rollouts.argoproj.io" && draft.metadata.annotations?.[ROLLOUT_STRATEGY] === "restart") {
    Object.assign(valueAt(draft, ["spec"]) as object, { restartAt: timestamp(client.clock.now()) });
  }
}

/**
 * Reads a workload, lets `change` edit a copy, and applies that by the kind's strategy, starting again on a conflict.
 * Returns whether anything changed. A workload that does not exist is no error.
 */
export async function updateWorkload<K extends Kind>(
  client: Client,
  kind: K,
  given: ObjectRef,
  change: (draft: Draft<Stored<K>>) => boolean | void,
  options: UpdateWorkloadOptions = {},
): Promise<boolean> {
  const { signal, backoff = DEFAULT_BACKOFF } = options;
  const strategy = strategyFor(kind, options.workload);
  const ref = {
    name: given.name,
    namespace: kind.scope === "Namespaced" ? (given.namespace ?? client.namespace) : undefined,
  };
  const started = { job: false };

  const attempt = async (): Promise<boolean> => {
    const unfinished = strategy.update === "recreate" ? await findSaved(client, kind, ref, signal) : undefined;
    if (unfinished) await resumeReplacement(client, kind, unfinished, options);
    const current = await client.get(kind, ref, { signal });
    if (!current) {
      // Between our two reads another writer may have begun to replace it.
      const replacing =
        strategy.update === "recreate" &&
        ((await findSaved(client, kind, ref, signal)) ?? (await client.get(kind, ref, { signal })));
      return replacing ? attempt() : started.job;
    }
    const draft = cloneJson(current);
    if (change(draft as Draft<Stored<K>>) === false || jsonEqual(current, draft)) return started.job;
    const differs = (...path: string[]): boolean => !jsonEqual(valueAt(current, path), valueAt(draft, path));
    const podsChange = !jsonEqual(findPodTemplate(kind, current, strategy), findPodTemplate(kind, draft, strategy));

    if (strategy.update === "recreate" && (podsChange || differs("spec"))) {
      if (current.metadata.deletionTimestamp && (await findSaved(client, kind, ref, signal))) return attempt();
      return mayRecreate(kind, current, options) && recreate(client, kind, current, draft, options);
    }
    if (strategy.update === "create-new" && differs("spec", "jobTemplate")) {
      return createNew(
        client,
        kind,
        current as Stored<typeof CronJob>,
        draft as Draft<Stored<typeof CronJob>>,
        started,
        signal,
      );
    }
    if (podsChange) prepareRollout(client, kind, draft);
    return patchDifference(client, kind, current, draft, signal);
  };
  return retryOnConflict(attempt, { backoff, ...client.waits(signal) });
}
