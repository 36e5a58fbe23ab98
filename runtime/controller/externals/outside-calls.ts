// Promise: an external's function is called only by a live run of the leader, and within its limit.
// Each call is counted and traced, and each but `find` shows in the run's line.
import { coveringCause, explainError, findCause, isTerminal, TerminalError } from "../../core/errors.js";
import { keyOf } from "../../resource/metadata.js";
import { Postponed } from "../define/early-exits.js";
import type { ExternalCall, ExternalDefinition } from "../define/external.js";
import { describeThing, type Thing } from "../records/things.js";
import { saysAlreadyExists } from "./already-exists.js";
import type { ExternalsRun, OutsideVerb } from "./contract.js";
import type { ControllerExternals } from "./controller-externals.js";
import { pauseAskedBy } from "./retry-after.js";

/** `not-sent`: the function was never called. `refused`: it says that it did nothing. */
export type Ending<T> =
  | { readonly is: "done"; readonly value: T }
  | { readonly is: "not-sent" | "refused" | "failed"; readonly error: unknown };

type Send<T> = (call: ExternalCall) => T | Promise<T>;

export function valueOf<T>(ending: Ending<T>): T {
  if (ending.is !== "done") throw ending.error;
  return ending.value;
}

export class OutsideCalls {
  readonly #controller: ControllerExternals;
  readonly #run: ExternalsRun;

  constructor(controller: ControllerExternals, run: ExternalsRun) {
    this.#controller = controller;
    this.#run = run;
  }

  /** It never rejects. */
  async perform<T>(verb: OutsideVerb, external: ExternalDefinition, thing: Thing, send: Send<T>): Promise<Ending<T>> {
    const { scope, ownClient } = this.#run;
    let release: (() => void) | undefined;
    try {
      release = await this.#controller.limiterOf(external, ownClient.clock).acquire(scope.signal);
      scope.assertLive();
      ownClient.parts.beforeWrite?.();
    } catch (error) {
      release?.();
      return { is: "not-sent", error };
    }
    // A shutdown lets a change finish, as its result would otherwise be unknown.
    const ended = new AbortController();
    const stopListening = scope.onCancel((reason) => {
      ended.abort(reason);
      // A call that ignores its signal and never ends must not keep all others waiting.
      release();
    });
    try {
      const value = await this.#send(verb, thing, verb === "find" ? scope.signal : ended.signal, send);
      this.#count(verb, thing, "success");
      if (verb === "find") this.#controller.findWorked(thing);
      else this.#run.calledOutside({ ...thing, verb });
      return { is: "done", value };
    } catch (error) {
      return this.#failed(verb, external, thing, error);
    } finally {
      stopListening();
      release();
    }
  }

  async #send<T>(verb: OutsideVerb, thing: Thing, signal: AbortSignal, send: Send<T>): Promise<T> {
    const { external, key, id, mark } = thing;
    const { tap, traced } = this.#controller.host;
    const plain = async (): Promise<T> => send({ key, id, mark, deps: this.#run.deps, signal });
    const tapped = tap ? (): Promise<T> => tap.call({ verb, external, key, id, mark }, plain) : plain;
    if (!traced) return tapped();
    // The error may quote a password, so only the run's span gets its text, with that hidden.
    const [ending] = await traced(
      `${verb} ${external}`,
      { "kubewright.external.key": key },
      () => Promise.allSettled([tapped()]),
      ([{ status }]) => (status === "rejected" ? "the call failed" : undefined),
    );
    if (ending.status === "rejected") throw ending.reason;
    return ending.value;
  }

  #failed(verb: OutsideVerb, external: ExternalDefinition, thing: Thing, cause: unknown): Ending<never> {
    const { ownClient, object, generatedValues } = this.#run;
    const { clock } = ownClient;
    // "Cannot find" would read as if the thing were missing.
    const whole = `Cannot ${verb === "find" ? "look up" : verb} ${describeThing(thing)}: ${explainError(cause)}`;
    const message = generatedValues.reduce((text, value) => text.replaceAll(value, "(hidden)"), whole);
    const pauseMs = pauseAskedBy(cause, clock.now());
    this.#count(verb, thing, pauseMs === undefined ? "error" : "throttled");
    if (pauseMs !== undefined) {
      this.#controller.limiterOf(external, clock).pause(pauseMs);
      this.#run.warn("Throttled", message);
      return { is: "refused", error: new Postponed(message, pauseMs) };
    }
    const isRefused = isTerminal(cause);
    if (verb === "find" && !isRefused) this.#controller.findFailed(thing, keyOf(object.metadata), clock.elapsedMs());
    // Otherwise the thing that has the name would pass for the result of this create.
    const isNameTaken = verb === "create" && external.foundBy === "key" && saysAlreadyExists(cause);
    const is = isRefused || isNameTaken ? "refused" : "failed";
    if (message === whole) return { is, error: coveringCause(new Error(message, { cause })) };
    // The log would print the cause.
    const reason = findCause<TerminalError>(cause, "TerminalError")?.reason;
    return { is, error: isRefused ? new TerminalError(message, { reason }) : new Error(message) };
  }

  #count(call: OutsideVerb, { external }: Thing, result: "success" | "error" | "throttled"): void {
    this.#controller.count({ external, call, result });
  }
}
