// Takes a key that the queue has handed out, and sees its run through from beginning to end.
import { Roster } from "../core/collections.js";
import { isTerminal } from "../core/errors.js";
import { Done, type Result } from "../queue/result.js";
import { BACKLOG_PRIORITY, type WorkQueue } from "../queue/work-queue.js";
import { describe, refOf, type StoredObject } from "../resource/metadata.js";
import { isShutdown } from "./run/outcome.js";
import { perform } from "./run/perform.js";
import type { RunReport } from "./run/report.js";
import { Run, type RunEnvironment } from "./run/run.js";
import type { ResourceStates } from "./tracking/resource-state.js";
import { describeTrigger, isByChange, type Trigger } from "./tracking/trigger.js";

export interface DispatchOptions {
  readonly onRun?: ((report: RunReport) => void) | undefined;
  /** For tests that share a cluster: resources that fail it are not touched at all, even to finalize. */
  readonly confine?: ((object: StoredObject) => boolean) | undefined;
}

type Ending = { readonly is: "result"; readonly result: Result } | { readonly is: "failure"; readonly error: unknown };

export class Dispatcher {
  readonly #env: RunEnvironment;
  readonly #states: ResourceStates;
  readonly #queue: WorkQueue<string>;
  readonly #options: DispatchOptions;
  readonly #active = new Roster<Run>();

  constructor(env: RunEnvironment, states: ResourceStates, queue: WorkQueue<string>, options: DispatchOptions) {
    this.#env = env;
    this.#states = states;
    this.#queue = queue;
    this.#options = options;
  }

  /** Asks the runs in progress to finish. */
  abortAll(reason: Error): void {
    this.#active.forEach((run) => run.scope.abort(reason));
  }

  /** Ends the runs in progress at once. */
  haltAll(reason: Error): void {
    this.#active.forEach((run) => run.scope.halt(reason));
  }

  async dispatch(key: string): Promise<Result> {
    const { clock } = this.#queue;
    const object = this.#env.cluster.resources.peek(refOf(key));
    if (!object || !this.#wants(object)) {
      this.#states.forget(key);
      return Done;
    }
    const state = this.#states.track(key);
    // A new object does not inherit the backoff of the last one of its name.
    if (!state.isOf(object)) this.#queue.forget(key);

    const startedMs = clock.elapsedMs();
    const trigger = state.beginRun(object);
    const run = new Run(this.#env, state, object);
    const ending = await this.#perform(run);
    if (isByChange(trigger)) this.#watchForLoop(run);
    state.endRun();

    this.#options.onRun?.(this.#report(run, trigger, ending, clock.elapsedMs() - startedMs));
    this.#scheduleResync(key, ending);
    if (ending.is === "failure") throw ending.error;
    return ending.result;
  }

  /** A resource that has left the filter may still hold our finalizer. */
  #wants(object: StoredObject): boolean {
    const { filter, finalizer, retiredFinalizers } = this.#env.definition;
    if (this.#options.confine?.(object) === false) return false;
    const { deletionTimestamp, finalizers = [] } = object.metadata;
    if (deletionTimestamp) return finalizers.some((name) => name === finalizer || retiredFinalizers.includes(name));
    try {
      return filter?.(object) ?? true;
    } catch (error) {
      this.#env.logger.error("The filter failed", { object: describe(object, object.metadata), error });
      throw error;
    }
  }

  async #perform(run: Run): Promise<Ending> {
    const leave = this.#active.add(run);
    try {
      return { is: "result", result: await perform(run) };
    } catch (error) {
      if (!isShutdown(error, run.scope)) run.log.error("The run failed", { error });
      return { is: "failure", error };
    } finally {
      leave();
    }
  }

  #watchForLoop(run: Run): void {
    if (run.journal.rewrites.length === 0) return;
    const loop = run.state.hotLoop.observe(run.record(), this.#queue.clock.elapsedMs());
    if (!loop) return;
    const fields = { object: describe(loop.object, loop.object.metadata), field: loop.field };
    run.log.warn("An object keeps being rewritten with no change of input, so its runs are being slowed", fields);
  }

  #report(run: Run, trigger: Trigger, ending: Ending, durationMs: number): RunReport {
    const isRetry = this.#queue.failures(run.state.key) > 0;
    return {
      controller: run.definition.name,
      object: run.object,
      trigger: describeTrigger(trigger, { isRetry }),
      writes: run.journal.writes,
      unready: run.journal.unready,
      durationMs,
      result: ending.is === "result" ? ending.result : undefined,
      error: ending.is === "failure" ? ending.error : undefined,
    };
  }

  #scheduleResync(key: string, ending: Ending): void {
    const { resyncMs } = this.#env.definition;
    if (resyncMs === undefined) return;
    const willBeRetried = ending.is === "result" ? ending.result.requeue : !isTerminal(ending.error);
    if (!willBeRetried) this.#queue.add(key, { delayMs: resyncMs, priority: BACKLOG_PRIORITY });
  }
}
