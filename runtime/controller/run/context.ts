import type { Client } from "../../client/client.js";
import { TerminalError } from "../../core/errors.js";
import type { Logger } from "../../core/logger.js";
import { cachedForm } from "../../informer/cached-form.js";
import type { Kind } from "../../resource/kind.js";
import { describe, keyOf, type ObjectRef } from "../../resource/metadata.js";
import { reloadWorkload } from "../../workloads/reload/reload.js";
import { rolloutStatus } from "../../workloads/rollout-status.js";
import type { WorkloadStrategy } from "../../workloads/strategies/strategy.js";
import { updateWorkload } from "../../workloads/update.js";
import { Children } from "../children/apply.js";
import type { ContextOf } from "../define/context-types.js";
import { readId } from "../tracking/resource-state.js";
import { getObject, listObjects, requireObject } from "./reads.js";
import { kindId, type Run } from "./run.js";
import type { StatusEdits } from "../../reconcile/status-edits.js";

type Untyped = ContextOf<Kind, Kind, Kind, Kind, Kind, unknown>;
type Method<Name extends keyof Untyped> = Untyped[Name];

/** Runs a write to an object that is not a child, and notes whether it rewrote it. */
async function rewriting<T>(
  run: Run,
  list: "writes" | "workloads",
  kind: Kind,
  given: string | ObjectRef,
  write: (ref: ObjectRef) => Promise<T>,
): Promise<T> {
  const watched = run.watchedFor(kind, list);
  const ref = run.resolve(kind, given);
  const before = watched.cache.peek(ref);
  const writesBefore = run.writes.length;
  const result = await write(ref);
  const isSelf = kindId(kind) === kindId(run.env.definition.kind) && keyOf(ref) === run.owner.key;
  if (run.writes.length > writesBefore)
    run.noteRewrite(isSelf ? "" : readId(watched, keyOf(ref)), before, watched.cache.peek(ref));
  return result;
}

/** The user's view of a run. Each method is a bound property, so `ctx` can be destructured. */
export class RunContext {
  readonly status: StatusEdits;
  readonly #run: Run;
  readonly #finalizing: boolean;
  #childrenOnce: Children | undefined;

  constructor(run: Run, status: StatusEdits, finalizing: boolean) {
    this.#run = run;
    this.status = status;
    this.#finalizing = finalizing;
  }

  get deps(): unknown {
    return this.#run.env.deps;
  }

  get log(): Logger {
    return this.#run.log;
  }

  get signal(): AbortSignal {
    return this.#run.signal;
  }

  get client(): Client {
    return this.#run.client;
  }

  get #children(): Children {
    if (this.#finalizing)
      throw new TerminalError("finalize has no apply, keep or prune: children go with their owner.");
    return (this.#childrenOnce ??= new Children(this.#run));
  }

  readonly get: Method<"get"> = (kind, ref) => getObject(this.#run, kind, ref);
  readonly require: Method<"require"> = (kind, ref) => requireObject(this.#run, kind, ref);
  readonly list: Method<"list"> = (kind, options) => listObjects(this.#run, kind, options as never);
  readonly apply: Method<"apply"> = async (kind, object, options) => this.#children.apply(kind, object, options);
  readonly keep: Method<"keep"> = (kind, ref) => this.#children.keep(kind, ref);
  readonly prune: Method<"prune"> = async (options) => this.#children.prune(options);

  readonly create: Method<"create"> = async (kind: Kind, object) => {
    const { cache } = this.#run.watchedFor(kind, "writes");
    const { namespace } = this.#run.resolve(kind, {
      name: object.metadata?.name ?? "",
      namespace: object.metadata?.namespace,
    });
    cache.assertCovers(namespace);
    return cachedForm(kind, await this.client.create(kind, { ...object, metadata: { ...object.metadata, namespace } }));
  };

  readonly update: Method<"update"> = (kind, given, change) =>
    rewriting(this.#run, "writes", kind, given, (ref) => this.client.update<Kind>(kind, ref, change as never));

  readonly delete: Method<"delete"> = (kind, given, options) =>
    rewriting(this.#run, "writes", kind, given, (ref) => this.client.delete(kind, ref, options));

  readonly updateWorkload: Method<"updateWorkload"> = (kind, given, change, options) =>
    rewriting(this.#run, "workloads", kind, given, (ref) =>
      updateWorkload<Kind>(this.client, kind, ref, change as never, { ...options, workload: this.#strategyOf(kind) }),
    );

  readonly reloadWorkload: Method<"reloadWorkload"> = (kind, given, options) =>
    rewriting(this.#run, "workloads", kind, given, (ref) =>
      reloadWorkload(this.client, kind, ref, { ...options, workload: this.#strategyOf(kind) }),
    );

  readonly event: Method<"event"> = (type, reason, message) =>
    this.#run.env.events.record(this.#run.object, type, reason, message);

  readonly notReady: Method<"notReady"> = (reason, message) => {
    this.#assertReadyCondition();
    this.#run.unready ??= { reason, message };
  };

  readonly readyWhen: Method<"readyWhen"> = (...workloads) => {
    this.#assertReadyCondition();
    for (const workload of workloads) {
      const { state, message } = rolloutStatus(workload);
      if (state === "complete") continue;
      const name = describe(workload, { name: workload.metadata.name ?? "" });
      this.notReady(state === "failed" ? "RolloutFailed" : "RollingOut", `${name}: ${message}`);
    }
  };

  #strategyOf(kind: Kind): WorkloadStrategy | undefined {
    return this.#run.env.definition.workloads.find((it) => kindId(it.kind) === kindId(kind))?.strategy;
  }

  #assertReadyCondition(): void {
    if (this.#run.env.definition.readyCondition !== undefined) return;
    throw new TerminalError('readyWhen and notReady need the controller option readyCondition, such as "Ready".');
  }
}
