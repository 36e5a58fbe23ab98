// `ctx.exec`, `ctx.logs` and `ctx.evict`.
import type { ExecOptions, ExecResult } from "../../client/pods/exec.js";
import { type EvictOptions, type LogOptions, POD } from "../../client/pods/logs-and-eviction.js";
import { onAbort, sharedAbortController } from "../../core/async.js";
import { TerminalError } from "../../core/errors.js";
import type { ObjectRef } from "../../resource/metadata.js";
import type { PodVerb } from "../define/entries.js";
import type { Run } from "./run.js";

type Pod = string | (ObjectRef & { readonly uid?: string });

/** The overloads of `ctx.exec` say what the output is. */
export function execInPod(
  run: Run,
  pod: Pod,
  command: readonly string[],
  options: ExecOptions = {},
): Promise<ExecResult<never>> {
  const ref = allowed(run, "exec", pod);
  return untilAborted(run, options.signal, (signal) =>
    run.cluster.client.exec(ref, command, { ...options, signal }),
  ) as Promise<ExecResult<never>>;
}

export async function readLogs(run: Run, pod: Pod, options: LogOptions = {}): Promise<string> {
  const ref = allowed(run, "logs", pod);
  return untilAborted(run, options.signal, (signal) => run.cluster.client.logs(ref, { ...options, signal }));
}

/** A StatefulSet's next pod has the same name, and a run that saw the last one must not evict that too. */
export function evictPod(run: Run, pod: Pod, options?: EvictOptions): Promise<boolean> {
  const uid = typeof pod === "string" ? undefined : pod.uid;
  return run.cluster.client.evict(allowed(run, "evict", pod), { preconditions: { uid }, ...options });
}

/** The compiler checks this. It holds for code that gets round it. */
function allowed(run: Run, verb: PodVerb, pod: Pod): ObjectRef {
  run.scope.assertLive();
  if (!run.definition.pods.includes(verb)) throw new TerminalError(`Add "${verb}" to the controller's pods.`);
  return run.resolve(POD, pod);
}

/** Unlike a write, these do not go on while the operator drains, since they may take any time. */
async function untilAborted<T>(
  run: Run,
  given: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const either = sharedAbortController(run.scope.signal);
  const unlink = onAbort(given, () => either.abort(given?.reason));
  try {
    return await work(either.signal);
  } finally {
    unlink();
    either.abort();
  }
}
