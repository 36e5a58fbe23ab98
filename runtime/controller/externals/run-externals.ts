// One run's `ensure` and `prune`, and the deletes that follow `finalize`.
// Promise: a thing goes only if the run is known not to want it. After an ensure that failed, that is unknown.
import { coveringCause, explainError, findCause, TerminalError } from "../../core/errors.js";
import { digest, jsonEqual } from "../../core/json.js";
import { keyOf, type StoredObject } from "../../resource/metadata.js";
import { assertResourceUnchanged, readResource } from "../children/resource-unchanged.js";
import type { Postponed, Waiting } from "../define/early-exits.js";
import type { EnsureOptions, External, ExternalDefinition } from "../define/external.js";
import { describeThing, type Thing } from "../records/things.js";
import { abandonCommand, asksToAbandon } from "../records/annotations.js";
import type { ExternalsRun, RunExternals } from "./contract.js";
import type { ControllerExternals } from "./controller-externals.js";
import { deleteThing, spare } from "./delete-thing.js";
import { Ensure } from "./ensure.js";
import { asJson, DEFAULT_POLL_MS, findOptionsMistake, isDisposable, isPrecious } from "./options.js";
import { OutsideCalls } from "./outside-calls.js";
import type { Parts } from "./outside-thing.js";
import { ThingList } from "./thing-list.js";

const MAX_KEY_LENGTH = 1024;
const RETRY_SUPERSEDED_MS = 1000;

interface Asked {
  readonly external: string;
  readonly as: string | undefined;
  readonly want: unknown;
  readonly state: Promise<unknown>;
}

export class Externals implements RunExternals {
  readonly #parts: Parts;
  /** By each thing's description. */
  readonly #asked = new Map<string, Asked>();
  /** The key in each place that holds only one, by the external's name and `as`. */
  readonly #places = new Map<string, string>();
  readonly #onTheirWay = new Set<Promise<unknown>>();
  #hasFailedEnsure = false;

  constructor(controller: ControllerExternals, run: ExternalsRun) {
    this.#parts = { controller, run, list: new ThingList(controller, run), calls: new OutsideCalls(controller, run) };
  }

  begin(): Promise<StoredObject> {
    return this.#parts.list.open();
  }

  ensure(given: External, want: unknown, options: EnsureOptions = {}): Promise<unknown> {
    return this.#tracked(async () => {
      try {
        return await this.#ensureOnce(given, want, options);
      } catch (error) {
        this.#hasFailedEnsure = true;
        // Code that catches this must not leave the resource ready.
        this.#parts.run.notReady(
          findCause<Waiting>(error, "Waiting")?.reason ?? "ReconcileFailed",
          explainError(error),
        );
        // Nor must it lose the next run, which the error of another ensure in a `Promise.all` could do too.
        const retryMs = findCause(error, "Superseded") ? RETRY_SUPERSEDED_MS : undefined;
        const delayMs = findCause<Postponed>(error, "Postponed")?.delayMs ?? retryMs;
        if (delayMs !== undefined) this.#parts.run.runAgainAfter(delayMs);
        throw error;
      }
    });
  }

  async prune(pruneChildren: () => Promise<void>): Promise<void> {
    if (this.#hasFailedEnsure || this.#onTheirWay.size > 0) {
      throw new Error("prune was refused, because an ensure in this run failed or has not been awaited.");
    }
    await pruneChildren();
    await this.#tracked(() => this.#deleteUnwanted((thing) => this.#isDisposable(thing) || thing.stage === "wanted"));
  }

  async idle(): Promise<void> {
    while (this.#onTheirWay.size > 0) await Promise.allSettled(this.#onTheirWay);
  }

  async finish(): Promise<void> {
    if (this.#hasFailedEnsure) return;
    const asked = [...this.#asked.values()];
    const hasSuccessor = ({ external, as }: Thing): boolean =>
      asked.some((it) => it.external === external && it.as === as);
    await this.#deleteUnwanted((thing) => thing.replaced === true && this.#isDisposable(thing) && hasSuccessor(thing));
  }

  async deleteAll(): Promise<void> {
    const { run, list } = this.#parts;
    await run.record.read();
    const isAbandoned = asksToAbandon(run.object);
    try {
      for (const thing of list.all.toReversed()) await (isAbandoned ? spare : deleteThing)(this.#parts, thing);
      if (list.isIncomplete && !isAbandoned) throw list.lostRecord;
    } catch (cause) {
      const message = `${explainError(cause)}. To let the resource go and leave its things, run: ${abandonCommand(run)}`;
      const waiting = findCause<Waiting>(cause, "Waiting");
      if (!waiting) throw coveringCause(new Error(message, { cause }));
      run.notReady(waiting.reason, message);
    }
  }

  #isDisposable(thing: Thing): boolean {
    return !isPrecious(thing, this.#parts.controller.named(thing.external));
  }

  async #tracked<T>(work: () => Promise<T>): Promise<T> {
    const working = work();
    this.#onTheirWay.add(working);
    return working.finally(() => this.#onTheirWay.delete(working));
  }

  #ensureOnce(given: External, want: unknown, options: EnsureOptions): Promise<unknown> {
    const { controller, run } = this.#parts;
    run.scope.assertLive();
    const external = controller.named(given.name);
    if (!external) throw new TerminalError(`Declare ${given.name} in the controller's externals.`);
    const mistake = findOptionsMistake(external, options);
    if (mistake) throw new TerminalError(`Cannot ensure a ${external.name}: ${mistake}.`);
    const key = external.key(want);
    if (typeof key !== "string" || key === "" || key.length > MAX_KEY_LENGTH) {
      throw new TerminalError(`The key of a ${external.name} must be text of 1 to ${MAX_KEY_LENGTH} characters.`);
    }
    const name = describeThing({ external: external.name, key });
    const earlier = this.#asked.get(name);
    if (earlier && jsonEqual(asJson([earlier.want, earlier.as]), asJson([want, options.as]))) return earlier.state;
    if (earlier) throw new TerminalError(`${name} was ensured twice in one run, in different ways.`);
    this.#takePlace(external, key, options);
    this.#pollLater(external);

    const askedFor = (thing: Thing): Asked | undefined => this.#asked.get(describeThing(thing));
    const state = new Ensure(this.#parts, { external, key, want, options, askedFor }).run();
    this.#asked.set(name, { external: external.name, as: options.as, want, state });
    return state;
  }

  #takePlace(external: ExternalDefinition, key: string, options: EnsureOptions): void {
    if (options.as === undefined && isDisposable(external, options)) return;
    const place = JSON.stringify([external.name, options.as]);
    const other = this.#places.get(place);
    if (other !== undefined) {
      throw new TerminalError(
        `The run ensures ${external.name} ${other} and ${key}. Give each its own { as: "name" }.`,
      );
    }
    this.#places.set(place, key);
  }

  /** Each resource has its own moment in the period, which no restart changes. */
  #pollLater({ pollMs = DEFAULT_POLL_MS }: ExternalDefinition): void {
    const { controller, run } = this.#parts;
    const key = keyOf(run.object.metadata);
    const phaseMs = (parseInt(digest(key, 8), 16) / 2 ** 32) * pollMs;
    controller.host.wake(key, pollMs - ((run.ownClient.clock.now() + phaseMs) % pollMs));
  }

  async #deleteUnwanted(mayGo: (thing: Thing) => boolean): Promise<void> {
    const { run, list } = this.#parts;
    const unwanted = (): Thing[] => list.all.filter((it) => mayGo(it) && !this.#asked.has(describeThing(it)));
    if (unwanted().length === 0) return;
    await run.record.read();
    for (const thing of unwanted().toReversed()) {
      assertResourceUnchanged(run, await readResource(run), `delete ${describeThing(thing)}`);
      await deleteThing(this.#parts, thing);
    }
  }
}
