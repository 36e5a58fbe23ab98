// The loop that every strategy shares: read, edit, write, and start again on a conflict.
import type { Client } from "../client/client.js";
import { cloneJson, jsonEqual } from "../core/json.js";
import { type Origins, originsIn, restoreDigits } from "../core/restore-digits.js";
import type { Draft, Kind, Stored } from "../resource/kind.js";
import { describe, type ObjectRef } from "../resource/metadata.js";
import { type Backoff, DEFAULT_BACKOFF } from "../retry/backoff.js";
import { retryOnConflict } from "../retry/retry.js";
import type { ReplaceOptions } from "./strategies/create-from-copy.js";
import { strategyFor, type WorkloadStrategy } from "./strategies/strategy.js";
import type { Edit } from "./strategies/updater.js";
import { updaterFor } from "./strategies/updater-for.js";

/** Options of `updateWorkload`. */
export interface UpdateWorkloadOptions extends ReplaceOptions {
  /** For a kind of your own. */
  readonly workload?: WorkloadStrategy | undefined;
  /** Also recreates a Job that has completed or failed, which runs it again. */
  readonly rerunFinished?: boolean | undefined;
  /** @internal Called if a CronJob's change has to wait for its running Job. The CronJob changes when that ends. */
  readonly onJobRunning?: (() => void) | undefined;
  /** For conflicts. Default: `DEFAULT_BACKOFF`. */
  readonly backoff?: Backoff | undefined;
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
  const updater = updaterFor({ client, kind, ref, strategy, options });
  const tookEffect = (): boolean => updater.tookEffect?.() ?? false;

  /** Undefined if the workload has gone. */
  const withDigits = async ({ current, draft }: Edit, origins: Origins): Promise<Edit | undefined> => {
    const stored = await client.readExact(kind, current, { signal });
    return stored && { current: stored, draft: restoreDigits(describe(kind, ref), draft, stored, origins) };
  };

  const attempt = async (): Promise<boolean> => {
    const current = await updater.read();
    if (!current) return tookEffect();
    const draft = cloneJson(current);
    const origins = originsIn(draft);
    if (change(draft as Draft<Stored<K>>) === false || jsonEqual(current, draft)) return tookEffect();
    const edit = origins ? await withDigits({ current, draft }, origins) : { current, draft };
    const outcome = edit ? await updater.write(edit) : "read-again";
    return outcome === "read-again" ? attempt() : outcome === "changed";
  };
  return retryOnConflict(attempt, { backoff, ...client.waits(signal) });
}
