import { progressOf } from "../progress.js";
import { type Fault, faultsFor } from "./faults.js";
import { type ConvergenceOptions, REPLAY_VARIABLE } from "./options.js";
import { outlivesSandbox, play, type Played } from "./play.js";
import { Expectation } from "./snapshot.js";

/** What a passed check covered. */
export interface ConvergenceReport {
  /** The ids of the faults that were injected. */
  readonly injected: readonly string[];
  /** Faults with nothing to strike: a write that did not come up again, or a step with no child to tamper with. */
  readonly notReached: readonly string[];
}

/**
 * Runs a scenario cleanly, then again for each fault: a crash before and after each write, a lost reply, a 409, 429
 * and 500, a lagging watch, a relist, and a handover to a standby that is behind. After every step each run must be
 * where the clean one was, with no duplicate or leaked child, no stuck finalizer and no write at rest. Children that
 * are edited or deleted by hand must be put right. Each call of an
 * external is struck too, and no outside thing may be made twice or left behind. Rejects with the first fault that breaks this.
 */
export async function checkConvergence(options: ConvergenceOptions): Promise<ConvergenceReport> {
  const sharesSystem = options.invariant ?? options.reset ?? options.controllers.some(outlivesSandbox);
  const { concurrency = sharesSystem ? 1 : 4, replay = process.env[REPLAY_VARIABLE] } = options;
  const clean = (): Promise<Played> => play(options, undefined);
  const cleanRuns: PromiseSettledResult<Played>[] = concurrency > 1 ? await Promise.allSettled([clean(), clean()]) : [];
  const failed = cleanRuns.find((run) => run.status === "rejected");
  if (failed) throw failed.reason;
  const [first = await clean(), second = await clean()] = cleanRuns.map(
    (run) => (run as PromiseFulfilledResult<Played>).value,
  );
  const expected = first.snapshots.map(
    (snapshot, index) => new Expectation(snapshot, second.snapshots[index] ?? snapshot, options.ignore ?? []),
  );

  const all = faultsFor(new Map([...first.writes, ...second.writes]), first.stepsThatApplied);
  const faults = replay ? all.filter(({ id }) => id === replay) : all;
  if (faults.length === 0) {
    throw new Error(
      `This scenario has no fault "${replay}". Its faults:\n${all.map(({ id }) => `  ${id}`).join("\n")}`,
    );
  }

  const outcomes = new Map<Fault, { injected: boolean } | { error: unknown }>();
  const waiting = [...faults];
  const noteTried = progressOf("faults", faults.length);
  const work = async (): Promise<void> => {
    for (let fault = waiting.shift(); fault; fault = waiting.shift()) {
      try {
        outcomes.set(fault, await play(options, { fault, expected }));
        noteTried();
      } catch (error) {
        outcomes.set(fault, { error });
        waiting.length = 0;
      }
    }
  };
  await Promise.all(Array.from({ length: concurrency }, work));
  const report = { injected: [] as string[], notReached: [] as string[] };
  for (const fault of faults) {
    const outcome = outcomes.get(fault);
    if (outcome && "error" in outcome) throw outcome.error;
    (outcome?.injected ? report.injected : report.notReached).push(fault.id);
  }
  return report;
}
