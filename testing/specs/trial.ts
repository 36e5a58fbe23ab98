// One resource in a sandbox of its own, which is given one spec after another.
import type { Controller } from "../../runtime/controller/define/definition.js";
import type { RunReport } from "../../runtime/controller/run/report.js";
import { explainError, findApiError, isTerminal } from "../../runtime/core/errors.js";
import type { JsonObject } from "../../runtime/core/json.js";
import { type Kind, type ObjectInit, sameKind } from "../../runtime/resource/kind.js";
import type { ObjectRef } from "../../runtime/resource/metadata.js";
import { ApplyLog } from "../convergence/apply-log.js";
import { writesAtRest } from "../convergence/at-rest.js";
import { applyBeside, createSubject, type Sample } from "../samples.js";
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
  #last: RunReport | undefined;
  #failuresInRow = 0;

  constructor(sandbox: Sandbox, options: SpecCheckOptions, sample: Sample) {
    this.sandbox = sandbox;
    this.#options = options;
    this.#sample = sample;
    this.#kind = (options.controllers[0] as Controller).kind;
    sandbox.onRun = (report) => {
      if (!sameKind(report.object, this.#kind) || report.object.metadata.name !== this.#ref.name) return;
      this.#last = report;
      this.#failuresInRow = report.result ? 0 : this.#failuresInRow + 1;
    };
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

  async create(content: JsonObject): Promise<void> {
    const { subject } = this.#sample;
    const { client, namespace } = this.sandbox;
    // A run can be over before the reply has come.
    this.#ref = { name: this.#kind.scope === "Cluster" ? namespace : (subject.metadata?.name ?? "") };
    this.#last = undefined;
    this.#ref = (
      await createSubject(client, this.#kind, { ...content, metadata: subject.metadata }).catch(notAllowed)
    ).metadata;
  }

  async change(from: JsonObject, to: JsonObject): Promise<void> {
    const replace = (draft: JsonObject): void => {
      for (const key of Object.keys(from)) delete draft[key];
      Object.assign(draft, to);
    };
    await this.sandbox.client.update(this.#kind, this.#ref, replace as never).catch(notAllowed);
    this.#failuresInRow = 0;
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
    await trial.start();
    return work(trial);
  }, options);
}
