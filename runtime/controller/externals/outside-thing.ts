// One thing during one run: the steps that both ensuring and deleting it take.
// Promise: the record says that a create may have been sent before one is. So no thing is made without a trace.
import { randomUUID } from "node:crypto";
import { getOrCreate } from "../../core/collections.js";
import { coveringCause, explainError, isTerminal, TerminalError } from "../../core/errors.js";
import { Waiting } from "../define/early-exits.js";
import type { ExternalDefinition, Found } from "../define/external.js";
import { describeThing, forgetTokenOf, type Thing } from "../records/things.js";
import { asksToForget, forgetCommand } from "../records/annotations.js";
import type { ExternalsRun } from "./contract.js";
import type { ControllerExternals } from "./controller-externals.js";
import { DEFAULT_APPEARS_WITHIN_MS, isPrecious } from "./options.js";
import { type OutsideCalls, valueOf } from "./outside-calls.js";
import { type Ownership, ownershipOf } from "./ownership.js";
import type { ThingList } from "./thing-list.js";
import { ThingProgress } from "./thing-progress.js";

/** The reasons of the waits that end with no person's help. */
export const CREATING = "ExternalCreating";
export const UPDATING = "ExternalUpdating";
export const DELETING = "ExternalDeleting";

export const CREATE_UNKNOWN = "CreateUnknown";

/** What one run has for its outside things. */
export interface Parts {
  readonly controller: ControllerExternals;
  readonly run: ExternalsRun;
  readonly list: ThingList;
  readonly calls: OutsideCalls;
}

/**
 * - `absent`: nothing of ours exists, or ever has.
 * - `awaited`: a create may yet show.
 * - `unknown`: a create may have made something that `find` does not show.
 */
export type Look =
  | { readonly is: Ownership; readonly found: Found<unknown> }
  | { readonly is: "absent" | "awaited" | "unknown" | "vanished" };

export class OutsideThing {
  readonly external: ExternalDefinition;
  readonly #parts: Parts;
  #recorded: Thing;

  /** `recorded` need not be listed yet, if it is only `wanted`. */
  constructor(parts: Parts, external: ExternalDefinition, recorded: Thing) {
    this.external = external;
    this.#parts = parts;
    this.#recorded = recorded;
  }

  get recorded(): Thing {
    return this.#recorded;
  }

  get name(): string {
    return describeThing(this.#recorded);
  }

  get isListed(): boolean {
    return this.#parts.list.find(this.#recorded) !== undefined;
  }

  get isClaimed(): boolean {
    return this.progress.isClaimed(this.#parts.run.record.location().uid);
  }

  get progress(): ThingProgress {
    return getOrCreate(this.#parts.run.thingProgress, this.name, () => new ThingProgress()) as ThingProgress;
  }

  get nowMs(): number {
    return this.#parts.run.ownClient.clock.elapsedMs();
  }

  get isToBeForgotten(): boolean {
    return asksToForget(this.#parts.run.object, forgetTokenOf(this.#recorded));
  }

  async record(next: Thing): Promise<void> {
    const needsNoTrace = next.stage === "wanted" && !this.isListed;
    this.#recorded = needsNoTrace ? next : await this.#parts.list.replace(this.#recorded, next);
  }

  /** A new `attempt` keeps a `forget` from before this from counting when the thing vanishes. */
  recordAsFound(next: Thing): Promise<void> {
    return this.record({ ...next, attempt: randomUUID() });
  }

  /** A new thing of this key takes its place in the record. An idempotency token must not be used twice. */
  async startAgain(next: Thing): Promise<void> {
    await this.#dropSavedWant();
    await this.record(next);
    this.#parts.run.thingProgress.delete(this.name);
  }

  /** It is then no longer this resource's, whether or not it exists. */
  async forget(): Promise<void> {
    if (!this.isListed) return;
    await this.#dropSavedWant();
    await this.#parts.list.remove(this.#recorded);
  }

  /** Ends the run as not ready, and starts another soon. */
  wait(reason: string, message: string): never {
    this.#parts.run.runAgainAfter(this.progress.waits(reason, this.nowMs));
    throw new Waiting(reason, message);
  }

  /** Ends the run as not ready. The next poll looks again. */
  askPerson(reason: string, message: string): never {
    this.#parts.run.warn(reason, message);
    throw new Waiting(reason, message);
  }

  waitToAppear(): never {
    if (this.progress.isCreating) {
      this.wait(CREATING, `The create of ${this.name} has outlasted its run. If it never ends, restart the operator`);
    }
    return this.wait(CREATING, `${this.name} has yet to appear`);
  }

  askAboutCreate(): never {
    const command = forgetCommand(this.#parts.run, forgetTokenOf(this.#recorded));
    const ask = `Look for it, and delete it if it exists. Then run: ${command}`;
    return this.askPerson(CREATE_UNKNOWN, `It is unknown whether ${this.name} was created. ${ask}`);
  }

  /** For a thing that is listed. Gives the other resource that holds its key, if one does. */
  async claim(): Promise<string | undefined> {
    const { list, run } = this.#parts;
    const holder = await list.claim(this.#recorded);
    if (holder === undefined) this.progress.claimed(run.record.location().uid);
    else if (this.#isOursByKeyAlone) await this.record({ ...this.#recorded, stage: "vanished" });
    return holder;
  }

  /** Then what has the name while another resource holds the key must not pass for ours, even once that lets go. */
  get #isOursByKeyAlone(): boolean {
    return this.external.foundBy === "key" && !["wanted", "vanished"].includes(this.#recorded.stage);
  }

  /** Finds out how the thing stands, and records what that has shown. */
  async look(): Promise<Look> {
    const { external } = this;
    // That create may yet give the id, so neither a person nor a second create is asked for it.
    if (external.foundBy === "id" && this.progress.isCreating) return { is: "awaited" };
    await this.#learnResultOfCreate();
    if (this.#isOursByKeyAlone && !this.isClaimed) await this.claim();
    const { stage, id } = this.#recorded;
    if (external.foundBy === "id" && id === undefined) return { is: stage === "wanted" ? "absent" : "unknown" };
    // A slow answer may tell how things stood when it was asked for.
    const mayBeMissed =
      stage === "seen" ? this.#mayYetBeMissed() : ["sent", "made"].includes(stage) && this.#mayYetAppear();
    const found = checked(
      this.name,
      valueOf(await this.#parts.calls.perform("find", external, this.#recorded, external.find)),
    );
    const look = found && ({ is: ownershipOf(external, this.#recorded, found), found } as const);
    if (look?.is === "ours") {
      await this.#dropSavedWant();
      const isNew = stage !== "vanished" && external.appearsWithinMs !== undefined;
      const shownAtMs = isNew ? this.#parts.run.ownClient.clock.now() : undefined;
      const seen = { ...this.#recorded, stage: "seen", id: look.found.id ?? id, accepted: undefined } as const;
      await (stage === "seen" ? this.record(seen) : this.recordAsFound({ ...seen, shownAtMs }));
      if (stage === "sent" && external.foundBy === "key" && look.found.mark === undefined) this.#reportPresumed();
      return look;
    }
    if (!look) await this.record({ ...this.#recorded, accepted: undefined });
    // One name holds one thing, so ours will not appear beside another's.
    if (look && stage === "sent" && external.foundBy === "key") return look;
    if (mayBeMissed) return { is: "awaited" };
    // From now on, whatever gets that name is another's.
    if (stage === "sent" && external.foundBy === "key") await this.record({ ...this.#recorded, stage: "wanted" });
    if (stage === "wanted" || stage === "sent") return look ?? { is: "absent" };
    if (stage === "made") return look ?? { is: "unknown" };
    if (stage === "seen" && isPrecious(this.#recorded, external)) {
      await this.record({ ...this.#recorded, stage: "vanished" });
    }
    return look ?? { is: "vanished" };
  }

  #reportPresumed(): void {
    const ask = 'If someone else made it meanwhile, ensure it with { onDelete: "keep" }';
    this.#parts.run.warn(
      "PresumedOurs",
      `${this.name} appeared after a create of unknown result, and counts as ours. ${ask}`,
    );
  }

  /** The thing must be listed, and its key claimed. */
  async create(want: unknown, sentFields: Thing["sentFields"]): Promise<void> {
    const { controller, run } = this.#parts;
    const attempt = randomUUID();
    const isFirst = this.#recorded.stage === "wanted";
    if (this.external.repeatable) await controller.savedWants?.save(this.#recorded, want, run.record.location());
    // The write below may land and still fail.
    this.progress.createEnded(attempt, { is: isFirst ? "nothing" : "unknown" }, this.nowMs);
    await this.record({ ...this.#recorded, stage: "sent", attempt, sentFields });
    await this.#sendCreate(want, isFirst);
  }

  async #sendCreate(want: unknown, isFirst: boolean): Promise<void> {
    const { external, progress } = this;
    const { attempt } = this.#recorded;
    progress.createBegan(attempt);
    const ending = await this.#parts.calls.perform("create", external, this.#recorded, (call) =>
      external.create(want, call),
    );
    progress.createEnded(attempt, { is: "unknown" }, this.nowMs);
    if (ending.is === "done") {
      const id = checkedId(this.name, ending.value?.id);
      if (id === undefined && external.foundBy === "id") {
        throw new TerminalError(`The create of ${this.name} gave no id, which foundBy: "id" needs.`);
      }
      progress.createEnded(attempt, { is: "made", id }, this.nowMs);
    } else if (isFirst && ending.is !== "failed") {
      // The refusal of a later create says nothing of the first.
      progress.createEnded(attempt, { is: "nothing" }, this.nowMs);
    }
    await this.#recordResultOfCreate();
    valueOf(ending);
  }

  async #recordResultOfCreate(): Promise<void> {
    const result = this.progress.lastCreate(this.#recorded)?.result;
    if (result?.is === "nothing") await this.record({ ...this.#recorded, stage: "wanted" });
    if (result?.is === "made") await this.record({ ...this.#recorded, stage: "made", id: result.id });
  }

  async #learnResultOfCreate(): Promise<void> {
    const isInDoubt = (): boolean => this.#recorded.stage === "sent";
    if (isInDoubt()) await this.#recordResultOfCreate();
    if (!isInDoubt() || !this.external.repeatable || this.isToBeForgotten) return;
    const saved = await this.#parts.controller.savedWants?.read(this.#recorded);
    if (!saved) return;
    await this.#sendCreate(saved.want, false).catch((cause: unknown) => {
      if (!isInDoubt()) return;
      const command = forgetCommand(this.#parts.run, forgetTokenOf(this.#recorded));
      const message = `${explainError(cause)}. If you know that it does not exist, run: ${command}`;
      // Only this create can give the id, so even one that is refused is tried again.
      throw isTerminal(cause) ? new Error(message) : coveringCause(new Error(message, { cause }));
    });
  }

  /** A process that did not send the create counts from its own first look, so no clock of another's matters. */
  #mayYetAppear(): boolean {
    const { progress, nowMs } = this;
    if (!progress.lastCreate(this.#recorded)) progress.createEnded(this.#recorded.attempt, { is: "unknown" }, nowMs);
    const endedMs = progress.lastCreate(this.#recorded)?.endedMs ?? nowMs;
    return nowMs - endedMs < (this.external.appearsWithinMs ?? DEFAULT_APPEARS_WITHIN_MS);
  }

  /** Where reads go to several copies, one that shows a new thing can be followed by one that does not. */
  #mayYetBeMissed(): boolean {
    const { shownAtMs = -Infinity } = this.#recorded;
    const ageMs = Math.abs(this.#parts.run.ownClient.clock.now() - shownAtMs);
    return ageMs < (this.external.appearsWithinMs ?? 0) && this.progress.needsDelete(this.nowMs);
  }

  async #dropSavedWant(): Promise<void> {
    const mayHaveOne = this.external.repeatable && this.#recorded.stage !== "seen";
    if (mayHaveOne) await this.#parts.controller.savedWants?.remove(this.#recorded);
  }
}

function checkedId(thing: string, id: unknown): string | undefined {
  if (id === undefined || id === null) return undefined;
  if ((typeof id === "string" && id !== "") || typeof id === "number") return String(id);
  throw new TerminalError(`The id of ${thing} must be text.`);
}

/** A slip such as `return rows` must not pass for a thing that exists, nor `return false` for one that does not. */
function checked(thing: string, found: Found<unknown> | null | undefined): Found<unknown> | undefined {
  if (found === undefined || found === null) return undefined;
  if (typeof found !== "object" || !("state" in found)) {
    throw new TerminalError(`The find of ${thing} must give { state }, or undefined if it does not exist.`);
  }
  return { state: found.state, id: checkedId(thing, found.id), mark: found.mark || undefined };
}
