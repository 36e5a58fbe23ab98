// A pod's logs, and its eviction.
import { findApiError } from "../../core/errors.js";
import { isConflict, isNotFound } from "../../core/predicates.js";
import type { ObjectRef } from "../../resource/metadata.js";
import { onRetryAfterError } from "../../retry/retry.js";
import { DEFAULT_RETRY_AFTER_BACKOFF } from "../../retry/backoff.js";
import { isRetryAfterResponse } from "../../retry/retry-after.js";
import { CappedOutput, outputLimit } from "./capped-output.js";
import type { PodClient } from "./pod-client.js";
import type { DeleteOptions } from "../options.js";
import { objectPath, withQuery } from "../paths.js";
import type { Caller, RequestOptions } from "../transport/requester.js";
import type { HttpRequest } from "../transport/transport.js";
import type { Kind, ObjectInit } from "../../resource/kind.js";

/** Not the class, which would bring its module into every program. */
export const POD = { apiVersion: "v1", kind: "Pod", plural: "pods", scope: "Namespaced" } as Kind;

/** Options of `logs`. */
export interface LogOptions extends RequestOptions {
  /** Default: the pod's only one, or the one that its annotation `kubectl.kubernetes.io/default-container` names. */
  readonly container?: string | undefined;
  /** Only so many lines from the end. */
  readonly tailLines?: number | undefined;
  readonly sinceSeconds?: number | undefined;
  /** Of the container's last life, as after a crash. */
  readonly previous?: boolean | undefined;
  /** Starts each line with its time. */
  readonly timestamps?: boolean | undefined;
  /** Cuts the log there, counting from its start, with a warning. Default: more than 1 MiB is an error. */
  readonly limitBytes?: number | undefined;
}

/** Options of `evict`. With a uid among the `preconditions`, a new pod of the same name is spared. */
export type EvictOptions = Omit<DeleteOptions, "propagationPolicy">;

export async function readLogs(pod: ObjectRef, options: LogOptions, caller: Caller): Promise<CappedOutput> {
  const path = objectPath(POD, pod, "log");
  const { container, tailLines, sinceSeconds, previous, timestamps } = options;
  const limitBytes = outputLimit(options.limitBytes);
  let output = new CappedOutput(options.limitBytes);
  const request: HttpRequest = {
    method: "GET",
    // One byte more shows whether there is more.
    path: withQuery(path, { container, tailLines, sinceSeconds, previous, timestamps, limitBytes: limitBytes + 1 }),
    headers: { accept: "*/*" },
    beforeSend: caller.beforeWrite,
    receive() {
      output = new CappedOutput(options.limitBytes);
      return (chunk) => output.push(chunk);
    },
  };
  await caller.requester.run(request, options, caller.scope, ({ text }) => output.push(Buffer.from(text)));
  return output;
}

function isByBudget(error: unknown): boolean {
  const refusal = findApiError(error);
  return refusal?.code === 429 && refusal.causes.some(({ reason }) => reason === "DisruptionBudget");
}

export async function evictPod(
  client: PodClient,
  { name, namespace }: ObjectRef,
  options: EvictOptions,
): Promise<boolean> {
  const { preconditions, gracePeriodSeconds, signal } = options;
  const deleteOptions = { preconditions, gracePeriodSeconds };
  const eviction = {
    apiVersion: "policy/v1",
    kind: "Eviction",
    metadata: { name, namespace },
    deleteOptions,
  } as ObjectInit;
  // A budget's refusal asks for a retry too, and must come back at once.
  const create = (): Promise<unknown> =>
    client.create(POD, eviction, { ...options, subresource: "eviction", maxRetries: 0 });
  const isServerBusy = (error: unknown): boolean => isRetryAfterResponse(error) && !isByBudget(error);
  try {
    await onRetryAfterError(DEFAULT_RETRY_AFTER_BACKOFF, isServerBusy, create, client.waits(signal));
    return true;
  } catch (error) {
    if (isByBudget(error)) return false;
    const isReplaced = isConflict(error) && /UID in (the )?precondition/.test(findApiError(error)?.message ?? "");
    if (isNotFound(error) || isReplaced) return true;
    throw error;
  }
}
