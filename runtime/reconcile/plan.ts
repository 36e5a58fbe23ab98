// Plans: ordered steps, of which a run makes at most one change.
import type { MaybePromise } from "../core/async.js";
import { type Clock, systemClock } from "../core/clock.js";
import type { Logger } from "../core/logger.js";
import { fallbackLogger } from "../client/create-client.js";
import { Done, Requeue, type Result } from "../queue/result.js";

const VERDICT = Symbol.for("kubewright.verdict");
const PLAN = Symbol.for("kubewright.plan");

/** Ends a run with nothing changed. */
export interface Stop {
  readonly [VERDICT]: "stopped";
  readonly reason: string;
}

/** Ends a run after its one change. */
export interface Modification<Status> {
  readonly [VERDICT]: "modified";
  readonly status: Status | undefined;
}

/** What a check gets beside its data. Whatever else it returns is the next step's data. */
export interface CheckStep {
  /** Wall time, taken once before the first step. */
  readonly runStartMs: number;
  readonly signal: AbortSignal | undefined;
  /** Return this when the plan cannot go on yet. */
  stop(reason: string): Stop;
}

/** What a step that may change something gets beside its data. */
export interface ChangeStep extends CheckStep {
  /** Return this after making a change. `status` holds fields to set, as a best effort. */
  modified<const Status = never>(options?: { readonly status: Status }): Modification<Status>;
}

/** How a run of a plan ended. */
export type PlanOutcome<Data = unknown> =
  | { readonly type: "no-op"; readonly data: Data }
  | { readonly type: "modified"; readonly step: string }
  | { readonly type: "stopped"; readonly step: string; readonly reason: string };

type DataOf<R> = Exclude<Awaited<R>, Stop | Modification<unknown>>;
type StatusIn<R> = R extends Modification<infer Status> ? Status : never;

interface Step {
  readonly name: string;
  readonly run: (data: never, step: ChangeStep) => unknown;
}

function isVerdict(value: unknown): value is Stop | Modification<unknown> {
  return typeof value === "object" && value !== null && VERDICT in value;
}

/** Ordered steps, of which a run makes at most one change. Get one from `plan()`. */
export class Plan<out Data = unknown, out Status = unknown> {
  /** Carries types only. */
  declare readonly "~types": { readonly data: Data; readonly status: Status };
  /** @internal */
  readonly [PLAN]: { readonly steps: readonly Step[]; readonly toResult?: (outcome: never) => Result | void };

  /** @internal */
  constructor(parts: Plan[typeof PLAN]) {
    this[PLAN] = parts;
  }

  /** Adds a step that only looks. */
  check<R>(name: string, run: (data: Data, step: CheckStep) => R): Plan<DataOf<R>, Status> {
    return this.#with({ name, run });
  }

  /** Adds checks that run at once. The next step gets their data by name. A throw goes before a stop, and the first listed wins. */
  checkAll<Checks extends Readonly<Record<string, (data: Data, step: CheckStep) => unknown>>>(
    checks: Checks,
  ): Plan<{ [Name in keyof Checks]: DataOf<ReturnType<Checks[Name]>> }, Status> {
    const run = async (data: Data, step: CheckStep): Promise<unknown> => {
      const settled = await Promise.allSettled(Object.values(checks).map(async (check) => await check(data, step)));
      const values = settled.map((result) => {
        if (result.status === "rejected") throw result.reason;
        return result.value;
      });
      return (
        values.find(isVerdict) ?? Object.fromEntries(Object.keys(checks).map((name, index) => [name, values[index]]))
      );
    };
    return this.#with({ name: Object.keys(checks).join(", "), run });
  }

  /** Adds a step that may make one change, and then returns `step.modified()`. */
  change<R>(name: string, run: (data: Data, step: ChangeStep) => R): Plan<DataOf<R>, Status | StatusIn<Awaited<R>>> {
    return this.#with({ name, run });
  }

  /** Chooses what follows each outcome. Return nothing for the default: `Requeue` after a change, otherwise `Done`. */
  result(toResult: (outcome: PlanOutcome<Data>) => Result | void): Plan<Data, Status> {
    return new Plan({ ...this[PLAN], toResult });
  }

  #with<D, S>(step: Step): Plan<D, S> {
    return new Plan({ ...this[PLAN], steps: [...this[PLAN].steps, step] });
  }
}

/** Starts a plan. Return it from `reconcile` or `finalize`, or give it to `runPlan`. */
export function plan(): Plan<undefined, never> {
  return new Plan({ steps: [] });
}

export function isPlan(value: unknown): value is Plan {
  return typeof value === "object" && value !== null && PLAN in value;
}

/** Options of `runPlan`. */
export interface RunPlanOptions<Status> {
  /** Gets the status that a change carried. A failure is logged and does not fail the run. */
  readonly updateStatus?: ((status: Status) => MaybePromise<unknown>) | undefined;
  /** Checked before each step. */
  readonly signal?: AbortSignal | undefined;
  readonly logger?: Logger | undefined;
  readonly clock?: Clock | undefined;
}

/** Runs the steps in order until one changes something, stops or throws. */
export async function runPlan<Data, Status>(
  steps: Plan<Data, Status>,
  options: RunPlanOptions<Status> = {},
): Promise<{ readonly outcome: PlanOutcome<Data>; readonly result: Result }> {
  const outcome = await runSteps(steps, options);
  const result = steps[PLAN].toResult?.(outcome as never) ?? (outcome.type === "modified" ? Requeue : Done);
  return { outcome, result };
}

async function runSteps<Data, Status>(
  steps: Plan<Data, Status>,
  options: RunPlanOptions<Status>,
): Promise<PlanOutcome<Data>> {
  const { signal, clock = systemClock, logger = fallbackLogger } = options;
  const context: ChangeStep = {
    runStartMs: clock.now(),
    signal,
    stop: (reason) => ({ [VERDICT]: "stopped", reason }),
    modified: (change) => ({ [VERDICT]: "modified", status: change?.status }),
  };
  let data: unknown;
  for (const { name, run } of steps[PLAN].steps) {
    signal?.throwIfAborted();
    data = await run(data as never, context);
    if (!isVerdict(data)) continue;
    if (data[VERDICT] === "stopped") return { type: "stopped", step: name, reason: data.reason };
    try {
      if (data.status !== undefined) await options.updateStatus?.(data.status as Status);
    } catch (error) {
      logger.warn("A plan's status update failed", { step: name, error });
    }
    return { type: "modified", step: name };
  }
  return { type: "no-op", data: data as Data };
}
