// A run's status: the editor that the user's code gets, and the write.
// Promise: the ready condition never stays True because the write that would have changed it was refused.
import type { Client } from "../../client/client.js";
import type { NetworkError } from "../../client/transport/transport.js";
import { explainError, findApiError, findCause } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import { cutToCharacters } from "../../core/text.js";
import { StatusEdits } from "../../reconcile/status-edits.js";
import { findCondition } from "../../resource/conditions.js";
import { reportsReadiness } from "../define/definition.js";
import type { Unready } from "./journal.js";
import { READY_REASON, setReady } from "./readiness.js";
import type { Run } from "./run.js";
import { isStalledType } from "./stalled.js";

export type RunStatus = Pick<StatusEdits, "set" | "setCondition" | "removeCondition"> & { flush(): Promise<void> };

/** The server quotes what it refuses, which may be huge. */
const MAX_QUOTE_LENGTH = 1000;

export function newEdits(run: Run): StatusEdits {
  return new StatusEdits(run.definition.kind, run.object, run.ownClient.clock);
}

/** `ctx.status`. An edit after the run's end would never be written, so it throws. */
export function statusEditor(run: Run, edits: StatusEdits): RunStatus {
  const { scope, journal, definition } = run;
  let lastFlush: Promise<unknown> | undefined;
  return {
    flush: () =>
      scope.writing(async () => {
        scope.assertLive();
        // One at a time, since each starts from what the last has written.
        const flush = Promise.resolve(lastFlush).then(() => writeStatus(run, edits, run.cluster.client));
        lastFlush = flush.catch(() => undefined);
        await flush;
      }),
    set(fields) {
      scope.assertLive();
      edits.set(fields);
    },
    setCondition(condition: JsonObject) {
      scope.assertLive();
      edits.setCondition(condition);
      if (condition.type === definition.readyCondition) journal.setOwnReady(condition.status);
      if (isStalledType(condition.type)) journal.setOwnStalled();
    },
    removeCondition(type) {
      scope.assertLive();
      edits.removeCondition(type);
      if (type === definition.readyCondition) journal.setOwnReady(undefined);
    },
  };
}

export async function writeStatus(run: Run, edits: StatusEdits, client: Client = run.ownClient): Promise<void> {
  if (!edits.pending) return;
  const written = await run.state.status.write(edits, client);
  if (written.was === "sent") run.wroteStatus(written);
}

/** Whether the same write would fail again, as opposed to a lost race, a busy server or a broken connection. */
export function isRefusal(error: unknown): boolean {
  const answer = findApiError(error);
  if (!answer) return !findCause<NetworkError>(error, "NetworkError");
  // etcd's limit of size comes as a 500.
  return answer.code < 500 ? ![401, 409, 429].includes(answer.code) : /too large|larger than max/.test(answer.message);
}

/** Tells of a refused write in an Event, and in the ready condition, written alone. It never throws. */
export async function reportRefusal(run: Run, reason: string, what: string, error: unknown): Promise<void> {
  const message = `${what}: ${cutToCharacters(explainError(error), MAX_QUOTE_LENGTH)}`;
  run.env.events.record(run.object, "Warning", reason, message);
  if (!reportsReadiness(run.definition)) return;
  for (const unready of fallbackConditions(run, { reason, message })) {
    const edits = newEdits(run);
    setReady(run, edits, { is: "unready", ...unready });
    try {
      await writeStatus(run, edits);
      run.journal.concluded(unready);
      return;
    } catch (conditionError) {
      if (findApiError(conditionError)?.code !== 422) return;
    }
  }
}

/** The CRD may refuse the condition's reason or message. These are tried in order, and the last is the likeliest to pass. */
function fallbackConditions({ journal, object, definition }: Run, refusal: Unready): Unready[] {
  const own = journal.unready;
  const message = own ? `${own.message}; ${refusal.message}` : refusal.message;
  const stored = findCondition<{ type: string; reason?: string }>(object as object, definition.readyCondition ?? "");
  const acceptedReason = stored?.reason ?? READY_REASON;
  return [
    ...(own ? [{ reason: own.reason, message }] : []),
    { reason: refusal.reason, message },
    { reason: acceptedReason, message },
    { reason: acceptedReason, message: refusal.reason },
  ];
}
