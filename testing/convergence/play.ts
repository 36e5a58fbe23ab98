// One run of a scenario, in a sandbox of its own, with one fault or none.
import { type Controller, hasInventory } from "../../runtime/controller/define/definition.js";
import { sleep } from "../../runtime/core/clock.js";
import { messageOf } from "../../runtime/core/errors.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";
import { Replicas } from "../replicas.js";
import { type Sandbox, withSandbox } from "../sandbox.js";
import { OUTSIDE, type WriteFault, type WriteTarget } from "../fault-injector.js";
import { ApplyLog } from "./apply-log.js";
import { stuckFinalizers, writesAtRest } from "./at-rest.js";
import { type Fault, type Tampering, WriteNamer } from "./faults.js";
import { childrenLeftBehind } from "./left-behind.js";
import { type ConvergenceOptions, REPLAY_VARIABLE } from "./options.js";
import { OutsideThings } from "./outside-things.js";
import { type AnsweredWrite, rollbacks } from "./rollbacks.js";
import { type Expectation, type Snapshot, takeSnapshot } from "./snapshot.js";
import { Tamperer } from "./tampering.js";

const WATCH_LAG_MS = 300;

export interface Trial {
  readonly fault: Fault;
  /** One for each step. */
  readonly expected: readonly Expectation[];
}

export interface Played {
  readonly snapshots: readonly Snapshot[];
  /** By id, with a description. */
  readonly writes: ReadonlyMap<string, string>;
  readonly stepsThatApplied: ReadonlySet<string>;
  readonly injected: boolean;
}

interface Step {
  readonly name: string;
  readonly act: ConvergenceOptions["scenario"][string];
  /** Undefined in a clean run. */
  readonly expectation: Expectation | undefined;
}

function fail(problems: readonly string[]): void {
  if (problems.length > 0) throw new Error(problems.join("\n"));
}

/** Whether it makes what two runs of a scenario could both ask for: outside things, or children beyond its namespace. */
export function outlivesSandbox({ definition }: Controller): boolean {
  return definition.externals.length > 0 || hasInventory(definition);
}

class Play {
  readonly #sandbox: Sandbox;
  readonly #options: ConvergenceOptions;
  readonly #fault: Fault | undefined;
  readonly #replicas: Replicas;
  readonly #outside: OutsideThings;
  readonly #applies = new ApplyLog();
  readonly #namer = new WriteNamer();
  readonly #snapshots: Snapshot[] = [];
  readonly #writes = new Map<string, string>();
  readonly #stepsThatApplied = new Set<string>();
  /** Undefined between steps, where writes get no name and no fault. */
  #stepInProgress: string | undefined;
  #injected = false;
  /** A child that was made again may rightly differ, in its address or its history, and so may all that follows. */
  #hasTampered = false;

  constructor(sandbox: Sandbox, options: ConvergenceOptions, fault: Fault | undefined) {
    this.#sandbox = sandbox;
    this.#options = options;
    this.#fault = fault;
    this.#replicas = new Replicas(sandbox, options.controllers);
    this.#outside = new OutsideThings(options.controllers);
  }

  /** Where an external cannot repeat its create, that is the right end, and no later step can follow it. */
  get waitsForPerson(): boolean {
    return this.#injected && this.#sandbox.operators.some(({ hasUnknownCreate }) => hasUnknownCreate);
  }

  get played(): Played {
    return {
      snapshots: this.#snapshots,
      writes: this.#writes,
      stepsThatApplied: this.#stepsThatApplied,
      injected: this.#injected,
    };
  }

  async start(): Promise<void> {
    const fault = this.#fault;
    const { controllers } = this.#options;
    this.#sandbox.faults = {
      watchLagMs: fault?.type === "lagging-watch" ? WATCH_LAG_MS : 0,
      faultFor: (target) => this.#beforeWrite(target),
      onOutsideCall: (call, answer) => this.#outside.called(call, answer),
      onSpared: (thing) => this.#outside.spared(thing),
    };
    // These faults strike every step.
    this.#injected = fault !== undefined && !("write" in fault) && !("step" in fault);
    if (fault?.type === "handover") await this.#replicas.start();
    else if (fault && "step" in fault) await this.#sandbox.run(...controllers.map((it) => this.#applies.watching(it)));
    else await this.#sandbox.run(...controllers);
  }

  async take(step: Step): Promise<void> {
    const fault = this.#fault;
    const { expectation } = step;
    const writtenBefore = new Map(this.#sandbox.written);
    if (fault?.type === "handover" && expectation) await this.#actThenHandOver(step, expectation);
    else await this.#act(step);
    fail(await this.#outside.problems(this.#sandbox.client, this.#sandbox.recordsNamespace));
    if (this.waitsForPerson) return;
    await this.#judge(step);
    if (fault && "step" in fault && fault.step === step.name && expectation) {
      await this.#tamper(fault.type, writtenBefore, expectation);
    }
  }

  /** The next run of the scenario must find none of this one's outside things and listed children. */
  async deleteResources(): Promise<void> {
    const sandbox = this.#sandbox;
    const { controllers } = this.#options;
    if (!controllers.some(outlivesSandbox)) return;
    for (const { kind } of controllers) await sandbox.deleteAll(kind);
    await this.#settle();
    const left = this.waitsForPerson ? [] : this.#unfinishedDeletions(await sandbox.objects());
    fail([...left, ...(await this.#outside.problems(sandbox.client, sandbox.recordsNamespace))]);
  }

  /** A resource rightly keeps its finalizer while a listed child is going, which takes a Namespace seconds. */
  async #settle(): Promise<void> {
    const sandbox = this.#sandbox;
    await sandbox.settle();
    const listing = this.#options.controllers.filter(({ definition }) => hasInventory(definition));
    const haveGone = async (): Promise<boolean> =>
      stuckFinalizers((await sandbox.objects()).values(), listing).length === 0;
    if (listing.length === 0 || this.waitsForPerson || (await haveGone())) return;
    // What is stuck is reported by the caller.
    await sandbox.waitFor(haveGone).catch(() => undefined);
    await sandbox.settle();
  }

  #unfinishedDeletions(byPath: ReadonlyMap<string, StoredObject>): string[] {
    const [objects, { controllers }] = [[...byPath.values()], this.#options];
    return [
      ...stuckFinalizers(objects, controllers),
      ...childrenLeftBehind(objects, this.#sandbox.sparing.values(), controllers),
    ];
  }

  #beforeWrite(target: WriteTarget): WriteFault | undefined {
    const [step, fault] = [this.#stepInProgress, this.#fault];
    if (step === undefined) return undefined;
    const id = this.#namer.next(step, target);
    const place = `number ${id.split("#").at(-1)} of its kind in step "${step}"`;
    const what = target.resource.startsWith(OUTSIDE) ? "call" : "write";
    this.#writes.set(id, `the ${what} "${target.verb} ${target.resource}" (${place})`);
    if (target.verb === "apply") this.#stepsThatApplied.add(step);
    if (!fault || !("write" in fault) || fault.write !== id) return undefined;
    this.#injected = true;
    return fault.type;
  }

  async #act({ name, act }: Step): Promise<void> {
    const sandbox = this.#sandbox;
    this.#stepInProgress = name;
    const taps = this.#fault?.type === "relist" ? sandbox.operators.map(({ injector }) => injector) : [];
    for (const injector of taps) injector.pauseWatches();
    await act(sandbox);
    for (const injector of taps) injector.expireWatches();
    await this.#settle();
    this.#stepInProgress = undefined;
  }

  async #actThenHandOver(step: Step, expectation: Expectation): Promise<void> {
    const sandbox = this.#sandbox;
    const before = await sandbox.objects();
    let after = before;
    const writes: AnsweredWrite[] = [];
    await this.#replicas.handOver(
      async () => {
        await this.#act(step);
        after = await sandbox.objects();
      },
      ({ verb }, path, answer) => writes.push({ verb, path, answer }),
    );
    await sandbox.settle();
    fail(rollbacks(sandbox, writes, { before, after }, expectation));
  }

  async #judge({ name, expectation }: Step): Promise<void> {
    const sandbox = this.#sandbox;
    const objects = await sandbox.objects();
    const snapshot = takeSnapshot(sandbox, objects);
    this.#snapshots.push(snapshot);
    const problems = [
      ...this.#unfinishedDeletions(objects),
      ...(expectation && !this.#hasTampered ? expectation.differences(snapshot) : []),
    ];
    if (problems.length > 0) fail([...problems, ...sandbox.operators.flatMap((hosted) => hosted.failures())]);
    // A timestamp in whole seconds shows itself only in the next second.
    if (!this.#fault && objects.size > 0) await sleep(1010 - (Date.now() % 1000));
    this.#applies.clear();
    const changesBefore = this.#outside.changes.length;
    fail(await writesAtRest(sandbox, objects));
    fail(
      this.#outside.changes
        .slice(changesBefore)
        .map((change) => `a call at rest: with no change of input, another run did ${change}`),
    );
    if (this.#hasTampered) return;
    try {
      await this.#options.invariant?.(sandbox, name);
    } catch (error) {
      fail([`the invariant does not hold: ${messageOf(error)}`]);
    }
  }

  async #tamper(type: Tampering, writtenBefore: Sandbox["written"], expectation: Expectation): Promise<void> {
    const sandbox = this.#sandbox;
    const children = [...(await sandbox.objects())].filter(
      ([path]) => sandbox.written.get(path) !== writtenBefore.get(path),
    );
    this.#injected = await new Tamperer(sandbox, this.#applies, expectation).tamper(type, children);
    this.#hasTampered = this.#injected;
    fail(await writesAtRest(sandbox, await sandbox.objects()));
  }
}

function noConvergence(fault: Fault | undefined, step: string, cause: unknown): Error {
  const when = fault ? `after ${fault.description}` : "even without a fault";
  const details = messageOf(cause).replace(/^/gm, "  ");
  const replay = fault ? `\nTo replay this fault alone, set ${REPLAY_VARIABLE}='${fault.id}'` : "";
  return new Error(`No convergence ${when}. After step "${step}":\n${details}${replay}`, { cause });
}

/** With no `trial`, it is a clean run. */
export async function play(options: ConvergenceOptions, trial: Trial | undefined): Promise<Played> {
  await options.reset?.();
  return withSandbox(async (sandbox) => {
    const current = new Play(sandbox, options, trial?.fault);
    await current.start();
    for (const [index, [name, act]] of Object.entries(options.scenario).entries()) {
      try {
        await current.take({ name, act, expectation: trial?.expected[index] });
      } catch (error) {
        throw noConvergence(trial?.fault, name, error);
      }
      if (current.waitsForPerson) break;
    }
    if (!trial && !sandbox.hasDoneWork) {
      const last = sandbox.runCount > 0 ? "Each run ended early, as for a missing object" : "No resource was run";
      throw new Error(
        `The scenario tests nothing, because no run gets its work done. ${last}. Create all that the resource needs.`,
      );
    }
    await current
      .deleteResources()
      .catch((error: unknown) => Promise.reject(noConvergence(trial?.fault, "the end", error)));
    return current.played;
  }, options);
}
