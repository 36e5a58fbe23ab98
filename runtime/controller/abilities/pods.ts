// `pods`: `ctx.exec`, `ctx.logs` and `ctx.evict`.
import type { ExecOptions, ExecResult } from "../../client/pods/exec.js";
import { type EvictOptions, type LogOptions, POD } from "../../client/pods/logs-and-eviction.js";
import { onAbort, sharedAbortController } from "../../core/async.js";
import { TerminalError } from "../../core/errors.js";
import type { ObjectRef } from "../../resource/metadata.js";
import { isSomeOf, type PodVerb } from "../define/declared-kinds.js";
import type { Ability, AbilityRun, Permission } from "./ability.js";

type Pod = string | (ObjectRef & { readonly uid?: string });

const GET_POD = { kind: POD, verbs: ["get"] };

/** A WebSocket exec is a GET, and newer servers also ask for `create`. The pod itself names its default container. */
const PERMISSIONS: Readonly<Record<PodVerb, readonly Permission[]>> = {
  exec: [{ kind: POD, subresource: "exec", verbs: ["get", "create"] }, GET_POD],
  logs: [{ kind: POD, subresource: "log", verbs: ["get"] }, GET_POD],
  evict: [{ kind: POD, subresource: "eviction", verbs: ["create"] }],
};
const VERBS = Object.keys(PERMISSIONS);

export const pods: Ability = {
  findMistake: (definition) =>
    isSomeOf(VERBS, definition.pods ?? []) ? undefined : `pods takes some of ${VERBS.join(", ")}`,
  permissions: (definition) => definition.pods?.flatMap((verb) => PERMISSIONS[verb]) ?? [],
  methods: (run) => ({
    exec: (pod, command, options) => run.scope.writing(() => execInPod(run, pod, command, options)),
    logs: (pod, options) => readLogs(run, pod, options),
    evict: (pod, options) => run.scope.writing(() => evictPod(run, pod, options)),
  }),
};

/** The overloads of `ctx.exec` say what the output is. */
function execInPod(
  run: AbilityRun,
  pod: Pod,
  command: readonly string[],
  options: ExecOptions = {},
): Promise<ExecResult<never>> {
  const ref = allowed(run, "exec", pod);
  return untilAborted(run, options.signal, (signal) =>
    run.cluster.client.exec(ref, command, { ...options, signal }),
  ) as Promise<ExecResult<never>>;
}

async function readLogs(run: AbilityRun, pod: Pod, options: LogOptions = {}): Promise<string> {
  const ref = allowed(run, "logs", pod);
  return untilAborted(run, options.signal, (signal) => run.cluster.client.logs(ref, { ...options, signal }));
}

/** A StatefulSet's next pod has the same name, and a run that saw the last one must not evict that too. */
function evictPod(run: AbilityRun, pod: Pod, options?: EvictOptions): Promise<boolean> {
  const uid = typeof pod === "string" ? undefined : pod.uid;
  return run.cluster.client.evict(allowed(run, "evict", pod), { preconditions: { uid }, ...options });
}

/** The compiler checks this. It holds for code that gets round it. */
function allowed(run: AbilityRun, verb: PodVerb, pod: Pod): ObjectRef {
  run.scope.assertLive();
  if (!run.definition.pods?.includes(verb)) throw new TerminalError(`Add "${verb}" to the controller's pods.`);
  return run.resolve(POD, pod);
}

/** Unlike a write, these do not go on while the operator drains, since they may take any time. */
async function untilAborted<T>(
  run: AbilityRun,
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
