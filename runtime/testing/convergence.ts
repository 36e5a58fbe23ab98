import type { MaybePromise } from "../core/async.js";
import type { Controller } from "../controller/define/definition.js";
import { sleep } from "../core/clock.js";
import { messageOf } from "../core/errors.js";
import { firstDifference, formatPath } from "../core/json.js";
import { describe, type StoredObject } from "../resource/metadata.js";
import { type Fault, faultsFor, WriteNamer } from "./faults.js";
import { type Sandbox, type SandboxOptions, withSandbox } from "./sandbox.js";
import { Expectation, type Snapshot, takeSnapshot } from "./snapshot.js";
import type { WriteFault } from "./tap.js";

const REPLAY_VARIABLE = "KUBEWRIGHT_FAULT";
const WATCH_LAG_MS = 300;

/** Options of `checkConvergence`. */
export interface ConvergenceOptions extends SandboxOptions {
  readonly controllers: readonly Controller[];
  /** The steps by name, in order, such as `create`, `change` and `delete`. The sandbox settles after each. */
  readonly scenario: Readonly<Record<string, (sandbox: Sandbox) => MaybePromise<unknown>>>;
  /** Runs at rest after each step. Throw if a system outside the cluster is not as it should be. */
  readonly invariant?: ((sandbox: Sandbox, step: string) => MaybePromise<unknown>) | undefined;
  /** Runs before each run of the scenario, to reset such a system. */
  readonly reset?: (() => MaybePromise<unknown>) | undefined;
  /** Paths that may differ from the clean run, such as `status.attempts`. */
  readonly ignore?: readonly string[] | undefined;
  /** Runs of the scenario at once. Default: 4, or 1 with `invariant` or `reset`, since those share an outside system. */
  readonly concurrency?: number | undefined;
  /** The id of the one fault to run. Default: the variable `KUBEWRIGHT_FAULT`, or all faults. */
  readonly replay?: string | undefined;
}

/** What a passed check covered. */
export interface ConvergenceReport {
  /** The ids of the faults that were injected. */
  readonly injected: readonly string[];
  /** Faults whose write did not come up again, as the number of status writes depends on timing. */
  readonly notReached: readonly string[];
}

interface Played {
  readonly snapshots: Snapshot[];
  /** By id, with a description. */
  readonly writes: Map<string, string>;
  injected: boolean;
}

function fail(problems: readonly string[]): void {
  if (problems.length > 0) throw new Error(problems.join("\n"));
}

function stuckFinalizers(objects: Iterable<StoredObject>, controllers: readonly Controller[]): string[] {
  const ours = controllers.flatMap(({ definition }) => [definition.finalizer, ...definition.retiredFinalizers]);
  return [...objects].flatMap((object) => {
    const stuck = object.metadata.deletionTimestamp && object.metadata.finalizers?.find((name) => ours.includes(name));
    return stuck ? `${describe(object, object.metadata)} is stuck on the finalizer ${stuck}` : [];
  });
}

/** Runs every resource once more. A write that changes nothing, such as the one apply after a restart, is no fault. */
async function writesAtRest(sandbox: Sandbox, before: ReadonlyMap<string, StoredObject>): Promise<string[]> {
  const count = sandbox.writes.length;
  for (const hosted of sandbox.operators) hosted.rerunAll();
  await sandbox.waitFor(
    () => sandbox.writes.length > count || sandbox.operators.every((hosted) => hosted.activity().length === 0),
  );
  if (sandbox.writes.length === count) return [];
  await sandbox.settle().catch(() => undefined);
  const after = await sandbox.objects();
  const plain = (object: StoredObject): object => ({
    ...object,
    metadata: { ...object.metadata, resourceVersion: 0, generation: 0, managedFields: 0 },
  });
  return [...new Map([...before, ...after])].flatMap(([path, object]) => {
    const [old, now] = [before.get(path), after.get(path)];
    const changed = old && now && firstDifference(plain(old), plain(now));
    if (old && now && !changed) return [];
    const what = changed ? `changed ${formatPath(changed)} of` : now ? "created" : "deleted";
    return `a write at rest: with no change of input, another run ${what} ${describe(object, object.metadata)}`;
  });
}

async function play(
  options: ConvergenceOptions,
  fault: Fault | undefined,
  expected: readonly Expectation[],
): Promise<Played> {
  await options.reset?.();
  const played: Played = { snapshots: [], writes: new Map(), injected: fault?.write === undefined };
  return withSandbox(async (sandbox) => {
    const namer = new WriteNamer();
    let step: string | undefined;
    sandbox.faults = {
      watchLagMs: fault?.type === "lagging-watch" ? WATCH_LAG_MS : 0,
      faultFor(target) {
        const id = step && namer.next(step, target);
        if (id) {
          played.writes.set(
            id,
            `the write "${target.verb} ${target.resource}" (number ${id.split("#").at(-1)} of its kind in step "${step}")`,
          );
        }
        if (!id || id !== fault?.write) return undefined;
        played.injected = true;
        return fault.type as WriteFault;
      },
    };
    await sandbox.run(...options.controllers);
    for (const [index, [name, act]] of Object.entries(options.scenario).entries()) {
      try {
        step = name;
        const taps = fault?.type === "relist" ? sandbox.operators.map(({ tap }) => tap) : [];
        for (const tap of taps) tap.deafen();
        await act(sandbox);
        for (const tap of taps) tap.expireWatches();
        await sandbox.settle();
        step = undefined;
        const objects = await sandbox.objects();
        const snapshot = takeSnapshot(sandbox, objects);
        played.snapshots.push(snapshot);
        const problems = [
          ...stuckFinalizers(objects.values(), options.controllers),
          ...(expected[index]?.differences(snapshot) ?? []),
        ];
        if (problems.length > 0) fail([...problems, ...sandbox.operators.flatMap((hosted) => hosted.failures())]);
        // A timestamp in whole seconds shows itself only in the next second.
        if (!fault && objects.size > 0) await sleep(1010 - (Date.now() % 1000));
        fail(await writesAtRest(sandbox, objects));
        await Promise.resolve()
          .then(() => options.invariant?.(sandbox, name))
          .catch((error: unknown) => fail([`the invariant does not hold: ${messageOf(error)}`]));
      } catch (error) {
        const replay = fault ? `\nTo replay this fault alone, set ${REPLAY_VARIABLE}='${fault.id}'` : "";
        const details = messageOf(error).replace(/^/gm, "  ");
        throw new Error(
          `No convergence ${fault ? `after ${fault.description}` : "even without a fault"}. After step "${name}":\n${details}${replay}`,
          { cause: error },
        );
      }
    }
    return played;
  }, options);
}

/**
 * Runs a scenario cleanly, then again for each fault: a crash before and after each write, a lost reply, a 409, 429
 * and 500, a lagging watch, and a relist. After every step each run must be where the clean one was, with no
 * duplicate or leaked child, no stuck finalizer and no write at rest. Rejects with the first fault that breaks this.
 */
export async function checkConvergence(options: ConvergenceOptions): Promise<ConvergenceReport> {
  const { concurrency = options.invariant || options.reset ? 1 : 4, replay = process.env[REPLAY_VARIABLE] } = options;
  const clean = (): Promise<Played> => play(options, undefined, []);
  const cleanRuns: PromiseSettledResult<Played>[] = concurrency > 1 ? await Promise.allSettled([clean(), clean()]) : [];
  const failed = cleanRuns.find((run) => run.status === "rejected");
  if (failed) throw failed.reason;
  const [first = await clean(), second = await clean()] = cleanRuns.map(
    (run) => (run as PromiseFulfilledResult<Played>).value,
  );
  const expected = first.snapshots.map(
    (snapshot, index) => new Expectation(snapshot, second.snapshots[index] ?? snapshot, options.ignore ?? []),
  );

  const all = faultsFor(new Map([...first.writes, ...second.writes]));
  const faults = replay ? all.filter(({ id }) => id === replay) : all;
  if (faults.length === 0) {
    throw new Error(
      `This scenario has no fault "${replay}". Its faults:\n${all.map(({ id }) => `  ${id}`).join("\n")}`,
    );
  }

  const outcomes = new Map<Fault, { injected: boolean } | { error: unknown }>();
  const waiting = [...faults];
  const work = async (): Promise<void> => {
    for (let fault = waiting.shift(); fault; fault = waiting.shift()) {
      try {
        outcomes.set(fault, await play(options, fault, expected));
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
