// One `ctx.ensure`.
// Promise: it changes only a thing that is ours, and no new thing stands in for a precious one.
import { randomUUID } from "node:crypto";
import { findCause } from "../../core/errors.js";
import { digest } from "../../core/json.js";
import { assertResourceStays } from "../children/resource-unchanged.js";
import type { EnsureOptions, ExternalDefinition, Found } from "../define/external.js";
import { describeThing, forgetTokenOf, type Thing } from "../records/things.js";
import { forgetCommand } from "../records/annotations.js";
import {
  asJson,
  DEFAULT_APPEARS_WITHIN_MS,
  DEFAULT_POLL_MS,
  differenceIn,
  differenceOf,
  isDisposable,
  isPrecious,
  withOptions,
} from "./options.js";
import { valueOf } from "./outside-calls.js";
import { CREATING, type Look, OutsideThing, type Parts, UPDATING } from "./outside-thing.js";
import { SentFields } from "./sent-fields.js";

/** After this many updates that did not help, the thing is said to be in a loop. */
const UPDATES_BEFORE_LOOP = 3;

const MIN_KEY_WAIT_MS = 2000;

export interface Request {
  readonly external: ExternalDefinition;
  readonly key: string;
  readonly want: unknown;
  readonly options: EnsureOptions;
  /** Undefined unless this run has asked for that thing too. */
  readonly askedFor: (
    thing: Thing,
  ) => { readonly as: string | undefined; readonly state: Promise<unknown> } | undefined;
}

export class Ensure {
  readonly #parts: Parts;
  readonly #request: Request;
  readonly #thing: OutsideThing;
  readonly #sent: SentFields;

  constructor(parts: Parts, request: Request) {
    const { external, key } = request;
    this.#parts = parts;
    this.#request = request;
    this.#sent = new SentFields(external, request.want, parts.list.salt);
    this.#thing = new OutsideThing(
      parts,
      external,
      parts.list.find({ external: external.name, key }) ?? this.#newThing(),
    );
  }

  /** Gives the thing's state, once it is as wanted and ready. */
  async run(): Promise<unknown> {
    const thing = this.#thing;
    if (!this.#hasItsPlace()) await this.#assertPlaceFree();
    await thing.record(this.#withOptions(thing.recorded));
    if (thing.recorded.stage === "wanted") await this.#assertKeyFree(await this.#parts.list.holderOf(thing.recorded));
    // A restore can lose a claim, or bring back a record whose key has since gone to another resource.
    else if (!thing.isClaimed) await this.#claim();

    const look = await thing.look();
    const found = "found" in look ? await this.#takeFound(look) : await this.#make(look.is);
    const state = await this.#bringUpToDate(found);
    if (thing.external.isReady?.(state) === false) thing.wait(CREATING, `${thing.name} is not ready yet`);
    thing.progress.isAsWanted();
    return state;
  }

  #newThing(): Thing {
    const { external, key } = this.#request;
    // With these from the start, the check of the record's size counts them.
    const sentFields = this.#sent.beforeCreate({ stage: "wanted" });
    return { external: external.name, key, mark: randomUUID(), stage: "wanted", sentFields };
  }

  #withOptions(thing: Thing): Thing {
    return withOptions(thing, this.#request.external, this.#request.options, this.#parts.run.object);
  }

  /** The things in whose place this one is asked for. */
  #predecessors(): Thing[] {
    const { external, key, options, askedFor } = this.#request;
    return this.#parts.list.all.filter((it) => {
      if (it.external !== external.name || it.as !== options.as || it.key === key) return false;
      const asked = askedFor(it);
      return asked === undefined || asked.as !== options.as;
    });
  }

  /** Whether an earlier run has made it for the same use, so that it takes no other's place. */
  #hasItsPlace(): boolean {
    const { external, options } = this.#request;
    const { recorded } = this.#thing;
    const isOfSameWorth = isPrecious(recorded, external) !== isDisposable(external, options);
    return recorded.stage !== "wanted" && recorded.as === options.as && isOfSameWorth;
  }

  async #assertPlaceFree(): Promise<void> {
    const { external, askedFor } = this.#request;
    const precious = (): Thing[] => this.#predecessors().filter((it) => isPrecious(it, external));
    // An earlier ensure of this run may be giving one another `as`, which can still be refused.
    await Promise.allSettled(precious().flatMap((it) => askedFor(it)?.state ?? []));
    for (const other of precious()) await this.#assertNeverMade(other);
  }

  /** An external that a release has renamed would otherwise get an empty thing beside each that it has. */
  #assertNoneUndeclared(): void {
    const { list, controller } = this.#parts;
    const old = list.all.find((it) => !it.disposable && it.stage !== "wanted" && !controller.named(it.external));
    if (!old) return;
    const why = `it could stand in for ${describeThing(old)}. Declare ${old.external} in externals again.`;
    this.#thing.askPerson("ExternalUndeclared", `${this.#thing.name} is not made, as ${why}`);
  }

  async #assertNeverMade(recorded: Thing): Promise<void> {
    const old = new OutsideThing(this.#parts, this.#request.external, recorded);
    const look = await old.look();
    const hasGone = look.is === "vanished" || old.recorded.stage === "vanished";
    if (look.is === "awaited") old.waitToAppear();
    if (look.is === "unknown" && !old.isToBeForgotten) old.askAboutCreate();
    if (hasGone && !old.isToBeForgotten) this.#askAboutVanished(old);
    if (look.is === "ours") {
      const why = "It is precious, so no other takes its place. Change the key back, or make a new resource.";
      old.askPerson("KeyChanged", `${old.name} cannot become ${this.#thing.name}. ${why}`);
    }
    await this.#letGo(old);
  }

  async #letGo(thing: OutsideThing): Promise<void> {
    if (thing.isToBeForgotten) this.#parts.controller.host.tap?.spared(thing.recorded);
    await thing.forget();
  }

  #askAboutVanished(thing: OutsideThing): never {
    const command = forgetCommand(this.#parts.run, forgetTokenOf(thing.recorded));
    const ask = `It is precious, so it is not made again. Restore it, or have a new one made: ${command}`;
    return thing.askPerson("Vanished", `${thing.name} no longer exists. ${ask}`);
  }

  async #assertKeyFree(holder: string | undefined): Promise<void> {
    if (holder === undefined) return;
    const thing = this.#thing;
    if (thing.recorded.stage === "wanted") await thing.forget();
    // A release by another controller or replica does not wake us.
    this.#parts.run.runAgainAfter(thing.progress.waits("KeyTaken", thing.nowMs) + MIN_KEY_WAIT_MS);
    thing.askPerson("KeyTaken", `${thing.name} belongs to ${holder}. Use another name, or wait until that lets it go.`);
  }

  /** Lists the thing if it is new, and makes sure that no other resource has its key. */
  async #claim(): Promise<void> {
    const { list, run } = this.#parts;
    const thing = this.#thing;
    assertResourceStays(run, run.cluster.resources.peek(run.object.metadata));
    if (!thing.isListed) {
      const [only, ...others] = this.#predecessors();
      // Of several with no `as`, it is unknown which this one replaces. They are left to `prune`.
      const isSuccessor = this.#request.options.as !== undefined || others.length === 0;
      await list.add(thing.recorded, only && isSuccessor ? [only, ...others] : []);
    }
    await this.#assertKeyFree(await thing.claim());
  }

  async #takeFound({ is, found }: Extract<Look, { found: unknown }>): Promise<Found<unknown>> {
    const thing = this.#thing;
    const { external, options, want } = this.#request;
    if (is === "ours") return found;
    const hasGone = thing.recorded.stage === "vanished";
    // Another thing stands in for a precious one only once a person has given that one up.
    if ((options.adopt ?? external.adopt) && (!hasGone || thing.isToBeForgotten)) {
      await this.#claim();
      const adopted = { ...thing.recorded, stage: "seen", id: found.id, adopted: true, accepted: undefined } as const;
      await thing.recordAsFound(this.#withOptions({ ...adopted, sentFields: undefined }));
      return found;
    }
    if (is === "unproven" && hasGone && differenceOf(external, want, found.state) === undefined) {
      return this.#useUnproven(found);
    }
    if (this.#parts.list.isIncomplete) throw this.#parts.list.lostRecord;
    if (thing.recorded.stage === "wanted" || thing.recorded.stage === "sent") await thing.forget();
    const first = hasGone ? ` and run: ${forgetCommand(this.#parts.run, forgetTokenOf(thing.recorded))}` : "";
    const ask = `Use another name, or ensure it with { adopt: true }${first}`;
    return thing.askPerson("NotOurs", `${thing.name} exists and is not ours, so it was left alone. ${ask}`);
  }

  /** Only a person can tell a restored thing from an empty one. It is not proven ours, so it is never changed. */
  async #useUnproven(found: Found<unknown>): Promise<Found<unknown>> {
    const thing = this.#thing;
    const { id: accepted = "" } = found;
    if (thing.recorded.accepted === accepted) return found;
    if (!thing.isToBeForgotten) {
      const ask = `If it is right to use it, run: ${forgetCommand(this.#parts.run, forgetTokenOf(thing.recorded))}`;
      thing.askPerson("Vanished", `${thing.name} exists, but may not be the one that was made. ${ask}`);
    }
    await thing.recordAsFound({ ...thing.recorded, accepted });
    return found;
  }

  async #make(is: Exclude<Look, { found: unknown }>["is"]): Promise<Found<unknown>> {
    const { list } = this.#parts;
    const { external } = this.#request;
    const thing = this.#thing;
    const { stage, disposable } = thing.recorded;
    // One name holds one thing, so a second create is harmless unless the system says that it shows things late.
    const mayRepeat = stage === "sent" && external.foundBy === "key" && external.appearsWithinMs === undefined;
    if (is === "awaited" && (!mayRepeat || thing.progress.isCreating)) thing.waitToAppear();
    if (is === "unknown" && !thing.isToBeForgotten) thing.askAboutCreate();
    if (is === "vanished" && !disposable && !thing.isToBeForgotten) this.#askAboutVanished(thing);
    if (list.isIncomplete && !(disposable && external.foundBy === "key")) throw list.lostRecord;
    if (stage === "wanted" && !disposable) this.#assertNoneUndeclared();
    if (is === "vanished" || is === "unknown") {
      this.#parts.controller.host.tap?.spared(thing.recorded);
      await thing.startAgain(this.#withOptions(this.#newThing()));
    }

    await (external.foundBy === "key" ? this.#createByKey() : this.#create());
    const look = await thing.look();
    return look.is === "ours" ? look.found : thing.waitToAppear();
  }

  async #create(): Promise<void> {
    await this.#claim();
    await this.#thing.create(this.#request.want, this.#sent.beforeCreate(this.#thing.recorded));
  }

  /**
   * Whatever has the key while a create is in doubt passes for ours. So a look ends the doubt as soon as it can, and
   * creates that keep failing leave ever longer gaps in which there is none.
   */
  async #createByKey(): Promise<void> {
    const { appearsWithinMs = DEFAULT_APPEARS_WITHIN_MS, pollMs = DEFAULT_POLL_MS } = this.#request.external;
    const thing = this.#thing;
    const { progress } = thing;
    progress.wantsCreated(digest(asJson(this.#request.want)));
    const leftMs = (): number => progress.nextCreateMs(pollMs) - thing.nowMs;
    if (leftMs() <= 0) {
      try {
        return await this.#create();
      } catch (error) {
        const isInDoubt =
          thing.recorded.stage === "sent" && progress.lastCreate(thing.recorded)?.result.is === "unknown";
        // Each of these brings its own next run, and would do so each time that it was thrown again.
        if (!isInDoubt || findCause(error, "Postponed") || findCause(error, "Superseded")) throw error;
        progress.createFailed(error, thing.nowMs);
      }
    }
    const endedMs = thing.recorded.stage === "sent" ? progress.lastCreate(thing.recorded)?.endedMs : undefined;
    this.#parts.run.runAgainAfter(Math.min(leftMs(), (endedMs ?? Infinity) + appearsWithinMs - thing.nowMs));
    throw progress.createError;
  }

  async #bringUpToDate({ state }: Found<unknown>): Promise<unknown> {
    const { external, want } = this.#request;
    const thing = this.#thing;
    const { progress } = thing;
    const recordSent = (step: "beforeUpdate" | "whenCurrent"): Promise<void> =>
      thing.record({ ...thing.recorded, sentFields: this.#sent[step](thing.recorded.sentFields) });
    const isOurs = thing.recorded.accepted === undefined;
    const changed = isOurs ? this.#sent.changed(thing.recorded.sentFields, state) : [];
    const difference = differenceOf(external, want, state) ?? differenceIn(changed);
    if (difference === undefined) {
      await recordSent("whenCurrent");
      return state;
    }
    const { update } = external;
    if (!update) {
      return thing.askPerson("CannotUpdate", `${thing.name} is not as wanted, and has no update: ${difference}`);
    }

    const wanted = digest(asJson(want));
    const maxWaitMs = external.pollMs ?? DEFAULT_POLL_MS;
    if (thing.nowMs >= progress.updates.nextMs(wanted, maxWaitMs)) {
      await this.#claim();
      await recordSent("beforeUpdate");
      valueOf(
        await this.#parts.calls.perform("update", external, thing.recorded, (call) => update(want, { ...call, state })),
      );
      progress.updates.note(wanted, thing.nowMs);
      await recordSent("whenCurrent");
      const look = await thing.look();
      if (look.is === "ours" && differenceOf(external, want, look.found.state) === undefined) return look.found.state;
    }
    if (progress.updates.countFor(wanted) < UPDATES_BEFORE_LOOP || external.isReady?.(state) === false) {
      thing.wait(UPDATING, `${thing.name} is being updated`);
    }
    this.#parts.run.runAgainAfter(progress.updates.nextMs(wanted, maxWaitMs) - thing.nowMs);
    return thing.askPerson("Slowed", `Updates of ${thing.name} do not help, so they are being slowed: ${difference}`);
  }
}
