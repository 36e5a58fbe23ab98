// Sees each run through from its beginning to its end, and knows which are on.
// Promise: one resource never runs twice at once, unless code goes on for a minute past its timeout.
// Race: a timeout cannot stop the user's code. What that code makes later could follow `finalize`, and leak. So the
// resource's key stays taken until the code has ended.
import { deferred } from "../core/async.js";
import { InProgressSet } from "../core/collections.js";
import { isTerminal } from "../core/errors.js";
import type { Traced } from "../core/spans.js";
import type { Result } from "../queue/result.js";
import { objectId } from "../resource/kind.js";
import { describe, keyOf, type StoredObject } from "../resource/metadata.js";
import { recordFailure } from "./failure-event.js";
import { isShutdown } from "./run/outcome.js";
import type { RunReport } from "./run/report.js";
import { Run, type RunEnvironment } from "./run/run.js";
import type { StatusWriteChains } from "./tracking/status-write-chains.js";
import { describeTrigger, isByChange, type Trigger } from "./tracking/trigger.js";
import type { Tracking } from "./tracking/triggers.js";

/** The reason of the Event that tells of a hot loop. */
export const SLOWED = "Slowed";

const ABANDONED_WAIT_MS = 60_000;

export interface LaunchOptions {
  /** Shared by all of an operator's controllers. */
  readonly statusWriteChains: StatusWriteChains;
  readonly onRun?: ((report: RunReport) => void) | undefined;
  readonly traced?: Traced | undefined;
}

export type Ending =
  { readonly is: "result"; readonly result: Result } | { readonly is: "failure"; readonly error: unknown };

export function resultOf(ending: Ending): Result {
  if (ending.is === "failure") throw ending.error;
  return ending.result;
}

export class Launcher {
  readonly #env: RunEnvironment;
  readonly #tracking: Tracking;
  readonly #options: LaunchOptions;
  readonly #active = new InProgressSet<Run>();
  /** Each abandoned run that is being waited for. */
  readonly #abandoned = new Map<Run, { readonly cancelTimer: () => void; readonly ended: Promise<unknown> }>();

  constructor(env: RunEnvironment, tracking: Tracking, options: LaunchOptions) {
    this.#env = env;
    this.#tracking = tracking;
    this.#options = options;
  }

  get hasAbandonedRuns(): boolean {
    return this.#abandoned.size > 0;
  }

  abandonedWhere(test: (run: Run) => boolean): Promise<unknown>[] {
    return [...this.#abandoned].flatMap(([run, { ended }]) => (test(run) ? ended : []));
  }

  /** Asks runs in progress to finish. */
  abortWhere(test: (run: Run) => boolean, reason: Error): void {
    this.#active.forEach((run) => test(run) && run.scope.abort(reason));
  }

  /** Ends the runs in progress at once. */
  haltAll(reason: Error): void {
    this.#active.forEach((run) => {
      run.log.warn("A run was abandoned before its end", { reason: reason.message });
      run.scope.halt(reason);
    });
  }

  /** Leaves no timer behind. */
  close(): void {
    for (const [run, { cancelTimer }] of this.#abandoned) {
      run.log.warn("A run that was abandoned at its timeout has still not ended");
      cancelTimer();
    }
  }

  async launch(object: StoredObject, work: (run: Run) => Promise<Result>): Promise<Ending> {
    const { states, queue } = this.#tracking;
    const state = states.track(keyOf(object.metadata));
    // A new object does not inherit the backoff of the last one of its name.
    if (!state.isOf(object)) queue.forget(state.key);

    const startedMs = queue.clock.elapsedMs();
    const trigger = state.beginRun(object);
    const run = new Run(this.#env, state, object);
    const ending = await this.#executeTraced(run, work);
    if (run.scope.abandoned) queue.overrun(state.key, this.#waitForTimedOutCode(run, run.scope.abandoned));
    if (isByChange(trigger)) this.#watchForLoop(run, trigger);
    this.#watchForFailures(run, ending);
    state.endRun();
    this.#options.onRun?.(this.#report(run, trigger, ending, queue.clock.elapsedMs() - startedMs));
    return ending;
  }

  #executeTraced(run: Run, work: (run: Run) => Promise<Result>): Promise<Ending> {
    const { traced } = this.#options;
    if (!traced) return this.#execute(run, work);
    const { kind, metadata } = run.object;
    const attributes = {
      "k8s.object.kind": kind,
      "k8s.namespace.name": metadata.namespace,
      "k8s.object.name": metadata.name,
    };
    const failureOf = (ending: Ending): unknown => (ending.is === "failure" ? ending.error : undefined);
    return traced(`run ${run.definition.name}`, attributes, () => this.#execute(run, work), failureOf);
  }

  async #execute(run: Run, work: (run: Run) => Promise<Result>): Promise<Ending> {
    const leave = this.#active.add(run);
    try {
      return { is: "result", result: await work(run) };
    } catch (error) {
      if (!isShutdown(error, run.scope)) run.log.error("The run failed", { error });
      return { is: "failure", error };
    } finally {
      leave();
    }
  }

  /** Resolves when the abandoned code ends, or is no longer waited for. */
  async #waitForTimedOutCode(run: Run, code: Promise<unknown>): Promise<void> {
    const over = deferred();
    const cancelTimer = this.#tracking.queue.clock.setTimer(ABANDONED_WAIT_MS, () => {
      run.log.warn("A run has not ended a minute after its timeout, so this resource goes on without it");
      over.resolve();
    });
    const ended = Promise.race([over.promise, code.catch(() => undefined)]).then(() => this.#abandoned.delete(run));
    this.#abandoned.set(run, { cancelTimer, ended });
    await ended;
    cancelTimer();
  }

  /** A terminal failure has had its Event. A run that is to be tried again does not show that the failures are over. */
  #watchForFailures(run: Run, ending: Ending): void {
    if (ending.is === "result") {
      if (!ending.result.requeue) run.state.succeeded();
    } else if (!isTerminal(ending.error) && !isShutdown(ending.error, run.scope)) {
      if (run.state.failed(this.#tracking.queue.clock.elapsedMs())) recordFailure(run, ending.error);
    }
  }

  #watchForLoop(run: Run, trigger: Trigger): void {
    const { object, state, reads, journal } = run;
    const { statusWriteChains } = this.#options;
    const { rewrites, made } = journal;
    const selfId = objectId(object, object.metadata);
    const cause = trigger.is === "dependency" ? statusWriteChains.of(trigger.id, reads?.versionOf(trigger.id)) : [];
    const status = rewrites.findLast(({ target }) => target === "own-status");
    if (status && reads) statusWriteChains.wroteStatus(selfId, status.after.metadata.resourceVersion, cause);

    const record = { object, reads: reads?.versions() ?? [], rewrites, made, answersItself: cause.includes(selfId) };
    const loop = state.observeForLoop(record, this.#tracking.queue.clock.elapsedMs());
    if (!loop) return;
    const name = describe(loop.object, loop.object.metadata);
    const what =
      loop.is === "making"
        ? `Each run makes a new object, such as ${name}`
        : `Each run changes ${loop.field} of ${name}`;
    run.env.events.record(object, "Warning", SLOWED, `${what}, with no change of input.`);
    if (loop.is === "making") {
      run.log.warn("Each run makes a new object with no change of input, so its runs are being slowed", {
        object: name,
      });
    } else {
      const fields = { object: name, field: loop.field };
      run.log.warn("An object keeps being rewritten with no change of input, so its runs are being slowed", fields);
    }
  }

  #report(run: Run, trigger: Trigger, ending: Ending, durationMs: number): RunReport {
    return {
      controller: run.definition.name,
      object: run.object,
      trigger: describeTrigger(trigger, { isRetry: this.#tracking.queue.failures(run.state.key) > 0 }),
      writes: run.journal.writes,
      outsideCalls: run.journal.outsideCalls,
      result: ending.is === "result" ? ending.result : undefined,
      error: ending.is === "failure" ? ending.error : undefined,
      unready: run.journal.unready,
      postponed: run.postponed,
      reachedEnd: run.reachedEnd,
      durationMs,
    };
  }
}
