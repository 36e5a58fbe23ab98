// One resource in a sandbox of its own, which is given one spec after another.
import type { Controller } from "../../runtime/controller/define/definition.js";
import { finalizersOf } from "../../runtime/controller/define/finalizer-names.js";
import type { RunReport } from "../../runtime/controller/run/report.js";
import { explainError, findApiError, isTerminal } from "../../runtime/core/errors.js";
import { type JsonObject, mergePatch } from "../../runtime/core/json.js";
import { discoverKind } from "../../runtime/client/discovery.js";
import { isUnchanged } from "../../runtime/queue/result.js";
import { type Kind, type ObjectInit, sameKind } from "../../runtime/resource/kind.js";
import type { ObjectRef, StoredObject } from "../../runtime/resource/metadata.js";
import { ApplyLog } from "../convergence/apply-log.js";
import { writesAtRest } from "../convergence/at-rest.js";
import { applyBeside, contentOf, createSubject, type Sample } from "../samples.js";
import { type Sandbox, withSandbox } from "../sandbox.js";
import { type EndState, endStateOf } from "./end-state.js";
import type { SpecCheckOptions } from "./options.js";

/** Retries begin within milliseconds, so a passing fault is over well before this. */
const FAILURES_AS_PROOF = 6;
const WATCH_LAG_MS = 200;

/**
 * How the last run ended.
 * - `ran`: it got to its end. `unready` is then the reason that it gave, if any.
 * - `waits`: it ended early, as for a missing object.
 * - `refuses`: the code threw a `TerminalError`.
 * - `refused`: the server would not take a write.
 * - `throws`: the code keeps throwing something else.
 */
export type Ending =
  | { readonly is: "ran"; readonly unready: string | undefined }
  | { readonly is: "waits" | "refuses" | "refused" | "throws"; readonly why: string };

function endingOf(report: RunReport | undefined): Ending {
  if (!report) return { is: "waits", why: "it was never run, as the controller's filter leaves it out" };
  const { result, error, unready, reachedEnd } = report;
  if (result) {
    return reachedEnd
      ? { is: "ran", unready: unready?.reason }
      : { is: "waits", why: unready?.message ?? "it ended early" };
  }
  const why = explainError(error);
  if (findApiError(error) || why.startsWith("Cannot apply ")) return { is: "refused", why };
  return { is: isTerminal(error) ? "refuses" : "throws", why };
}

/** The server's own rules, or admission, do not allow the spec. */
export class NotAllowed extends Error {}

function notAllowed(error: unknown): never {
  throw [400, 403, 422].includes(findApiError(error)?.code ?? 0) ? new NotAllowed(explainError(error)) : error;
}

export class Trial {
  readonly sandbox: Sandbox;
  readonly #options: SpecCheckOptions;
  readonly #sample: Sample;
  readonly #kind: Kind;
  readonly #applies = new ApplyLog();
  #ref: ObjectRef = { name: "" };
  #stop: (() => Promise<void>) | undefined;
  /** By name, since a run can be over before the reply to a create has told the name. */
  readonly #lastRuns = new Map<string, RunReport>();
  #failuresInRow = 0;
  #wasLeftAlone = true;

  constructor(sandbox: Sandbox, options: SpecCheckOptions, sample: Sample) {
    this.sandbox = sandbox;
    this.#options = options;
    this.#sample = sample;
    this.#kind = (options.controllers[0] as Controller).kind;
    sandbox.onRun = (report) => {
      if (!sameKind(report.object, this.#kind)) return;
      const { name } = report.object.metadata;
      this.#lastRuns.set(name, report);
      this.#wasLeftAlone &&= report.result !== undefined && isUnchanged(report.result);
      if (name !== this.#ref.name) return;
      this.#failuresInRow = report.result ? 0 : this.#failuresInRow + 1;
    };
  }

  /** Whether every run has returned `Unchanged`, as for a paused resource. */
  get wasLeftAlone(): boolean {
    return this.#wasLeftAlone;
  }

  async start(): Promise<void> {
    this.#stop = await this.sandbox.run(...this.#options.controllers.map((it) => this.#applies.watching(it)));
  }

  async stop(): Promise<void> {
    await this.#stop?.();
  }

  async provide(objects: readonly ObjectInit[]): Promise<void> {
    for (const object of objects) await applyBeside(this.sandbox.client, object, this.#sample.source);
    this.#failuresInRow = 0;
  }

  /** Deletes an object of the sample. False if it has a finalizer, which may rightly hold it while it is in use. */
  async withdraw({ apiVersion = "", kind: name = "", metadata }: ObjectInit): Promise<boolean> {
    const { client } = this.sandbox;
    const [kind, ref] = [(await discoverKind(client, apiVersion, name)) as Kind, { name: metadata?.name ?? "" }];
    if ((await client.get(kind, ref))?.metadata.finalizers?.length) return false;
    await client.delete(kind, ref);
    await this.sandbox.waitFor(async () => !(await client.get(kind, ref)));
    return true;
  }

  /** Gives the content as it was stored. */
  async create(content: JsonObject): Promise<JsonObject> {
    const object = { ...content, metadata: this.#sample.subject.metadata };
    this.#lastRuns.clear();
    const stored = await createSubject(this.sandbox.client, this.#kind, object).catch(notAllowed);
    this.#ref = stored.metadata;
    return contentOf(stored);
  }

  /** As with `kubectl apply`, what others have filled in stays. Gives the content as it was stored. */
  async change(from: JsonObject, to: JsonObject): Promise<JsonObject> {
    const patch = { type: "merge", body: mergePatch(from, to) } as const;
    const stored: StoredObject = await this.sandbox.client.patch(this.#kind, this.#ref, patch).catch(notAllowed);
    this.#failuresInRow = 0;
    return contentOf(stored);
  }

  /** However a trial ends, the next must find nothing that its resources have made outside the sandbox. */
  async finalizeAll(): Promise<void> {
    const { sandbox } = this;
    const finalizing = this.#options.controllers.filter(({ definition }) => finalizersOf(definition).length > 0);
    if (finalizing.length === 0) return;
    const objects = [...(await sandbox.objects()).values()];
    const left = finalizing.filter(({ kind }) => objects.some((it) => sameKind(it, kind)));
    for (const { kind } of left) await sandbox.deleteAll(kind);
    this.#failuresInRow = 0;
    if (left.length > 0) await this.settle();
  }

  /** Undefined once the resource has gone, and otherwise how its `finalize` ended. */
  async delete({ isSeenLate = false } = {}): Promise<Ending | undefined> {
    const { client, operators } = this.sandbox;
    for (const { injector } of operators) injector.watchLagMs = isSeenLate ? WATCH_LAG_MS : 0;
    await client.delete(this.#kind, this.#ref);
    this.#failuresInRow = 0;
    const isStuck = (): boolean => this.#keepsFailing || (this.#failuresInRow > 0 && isTerminal(this.#last?.error));
    const hasGone = async (): Promise<boolean> => !(await client.get(this.#kind, this.#ref));
    await this.sandbox.waitFor(
      async () => (await hasGone()) || (isStuck() && this.#last?.object.metadata.deletionTimestamp),
    );
    return (await hasGone()) ? undefined : endingOf(this.#last);
  }

  /** It rejects if the controller never comes to rest. */
  async settle(): Promise<Ending> {
    await this.sandbox.settleUnless(() => this.#keepsFailing);
    return endingOf(this.#last);
  }

  state(): Promise<EndState> {
    return endStateOf(this.sandbox, this.#applies, this.#options);
  }

  async writesAtRest(): Promise<string[]> {
    return writesAtRest(this.sandbox, await this.sandbox.objects());
  }

  get #last(): RunReport | undefined {
    return this.#lastRuns.get(this.#ref.name);
  }

  get #keepsFailing(): boolean {
    return this.#failuresInRow >= FAILURES_AS_PROOF;
  }
}

export async function withTrial<T>(
  options: SpecCheckOptions,
  sample: Sample,
  work: (trial: Trial) => Promise<T>,
): Promise<T> {
  await options.reset?.();
  return withSandbox(async (sandbox) => {
    const trial = new Trial(sandbox, options, sample);
    if (options.webhooks?.length) await sandbox.serve(...options.webhooks);
    await options.prepare?.(sandbox);
    await trial.start();
    // A failure to clean up must not hide the finding.
    return work(trial).finally(() => trial.finalizeAll().catch(() => undefined));
  }, options);
}
