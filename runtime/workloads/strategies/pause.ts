// Pauses a Deployment after a change. It promises to end each pause of ours, even after a restart, and none of the
// owner's.
//
// The race: a new change restarts the pause just as it is being ended. The start of a pause is kept on the Deployment,
// and the patch that ends it is guarded by the version at which that start was read.
import type { Client } from "../../client/client.js";
import { timestamp } from "../../core/clock.js";
import { createInformer, type Informer } from "../../informer/informer.js";
import { Done, requeueAfter, type Result } from "../../queue/result.js";
import { createWorkQueue } from "../../queue/work-queue.js";
import { runWorkers } from "../../queue/workers.js";
import { parseDuration } from "../../resource/duration.js";
import type { Draft, Stored } from "../../resource/kind.js";
import { Deployment } from "../../resource/kinds.generated.js";
import { describe, keyOf, type ObjectRef, refOf, type StoredMeta, type StoredObject } from "../../resource/metadata.js";
import { DEFAULT_BACKOFF } from "../../retry/backoff.js";
import { retryOnConflict } from "../../retry/retry.js";
import { PAUSE_PERIOD, PAUSED_AT } from "../annotations.js";
import { annotate } from "../pod-template.js";
import { patchDifference } from "./difference.js";

/** Pauses a Deployment that asks for it, so that changes close together make one rollout. */
export function pauseIfAsked(client: Client, draft: Draft<Stored<typeof Deployment>>): void {
  const { [PAUSE_PERIOD]: period, [PAUSED_AT]: pausedAt } = draft.metadata.annotations ?? {};
  const pausedByOwner = draft.spec.paused && pausedAt === undefined;
  if (!period || pausedByOwner) return;
  if (parseDuration(period) === undefined) {
    const fields = { object: describe(draft, draft.metadata), annotation: PAUSE_PERIOD, value: period };
    return client.logger.warn(
      "The pause period is not a Go duration such as 5m, so the change goes out unpaused",
      fields,
    );
  }
  draft.spec.paused = true;
  annotate(draft, PAUSED_AT, timestamp(client.clock.now()));
}

/** A pause whose period or start cannot be read is over. */
function pauseLeftMs({ annotations = {} }: StoredMeta, nowMs: number): number {
  const startMs = Date.parse(annotations[PAUSED_AT] ?? "");
  const periodMs = parseDuration(annotations[PAUSE_PERIOD] ?? "");
  return Number.isNaN(startMs) || periodMs === undefined ? 0 : startMs + periodMs - nowMs;
}

/** Ends our own pause once its period has passed. Every attempt looks at the time again. */
export function resumeWhenDue(client: Client, ref: ObjectRef, signal: AbortSignal): Promise<Result> {
  const attempt = async (): Promise<Result> => {
    const current = await client.get(Deployment, ref, { signal });
    const { [PAUSED_AT]: pausedAt, ...annotations } = current?.metadata.annotations ?? {};
    if (!current || pausedAt === undefined) return Done;
    // If someone has resumed it, the mark must go now, or it would claim a pause that they make later.
    const leftMs = current.spec.paused ? pauseLeftMs(current.metadata, client.clock.now()) : 0;
    if (leftMs > 0) return requeueAfter(leftMs);
    const resumed = {
      ...current,
      metadata: { ...current.metadata, annotations },
      spec: { ...current.spec, paused: undefined },
    };
    await patchDifference(client, Deployment, current, resumed, signal);
    return Done;
  };
  return retryOnConflict(attempt, { backoff: DEFAULT_BACKOFF, ...client.waits(signal) });
}

export type EventSource = Pick<Informer<StoredObject>, "on">;

/** No `namespaces` means all. */
export function watchDeployments(client: Client, namespaces: readonly string[], signal: AbortSignal): EventSource[] {
  return (namespaces.length > 0 ? namespaces : [undefined]).map((namespace) => {
    const informer = createInformer(client, Deployment, { namespace, metadataOnly: true });
    informer.run({ signal });
    return informer;
  });
}

/** Ends pauses as they fall due, until `signal` aborts. */
export async function supervisePauses(
  client: Client,
  sources: readonly EventSource[],
  signal: AbortSignal,
): Promise<void> {
  const { clock, metrics, logger } = client;
  const queue = createWorkQueue({ name: "paused-deployments", clock, metrics });
  const notice = ({ metadata }: StoredObject): void => {
    if (metadata.annotations?.[PAUSED_AT] !== undefined) queue.add(keyOf(metadata));
  };
  const removals = sources.map((source) => source.on({ add: notice, update: (_, object) => notice(object) }));
  try {
    await runWorkers(queue, (key) => resumeWhenDue(client, refOf(key), signal), { logger, signal });
  } finally {
    for (const remove of removals) remove();
  }
}
