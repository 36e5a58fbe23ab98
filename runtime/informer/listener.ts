import type { Clock } from "../core/clock.js";
import { Fifo } from "../core/collections.js";
import { isTerminal } from "../core/errors.js";
import type { Logger } from "../core/logger.js";
import { describe, keyOf, type StoredObject } from "../resource/metadata.js";
import type { Change, EventHandler } from "./options.js";

const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 60_000;

/** An object whose event failed. Its later events wait behind that one. */
interface Held<T> {
  readonly changes: Fifo<Change<T>>;
  failures: number;
  cancelRetry?: () => void;
}

export function deliver<T>(handler: EventHandler<T>, change: Change<T>): unknown {
  if (change.type === "add") return handler.add?.(change.object, { initial: change.initial });
  if (change.type === "update") return handler.update?.(change.old, change.object);
  return handler.delete?.(change.object, { finalStateUnknown: change.finalStateUnknown });
}

/** One handler's own buffer. Its calls never overlap, and a failed event is retried while other objects go on. */
export class Listener<T extends StoredObject> {
  readonly #handler: EventHandler<T>;
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #tasks = new Fifo<Change<T> | (() => unknown)>();
  readonly #held = new Map<string, Held<T>>();
  #draining = false;
  #stopped = false;
  #idle: Promise<void> = Promise.resolve();

  constructor(handler: EventHandler<T>, clock: Clock, logger: Logger) {
    this.#handler = handler;
    this.#clock = clock;
    this.#logger = logger;
  }

  push(tasks: readonly (Change<T> | (() => unknown))[]): void {
    if (this.#stopped) return;
    for (const task of tasks) this.#tasks.push(task);
    if (!this.#draining) this.#idle = this.#drain();
  }

  /** Resolves once everything pushed so far has been tried, or the listener has stopped. */
  caughtUp(): Promise<void> {
    return new Promise((resolve) => {
      this.push([resolve]);
      void this.#idle.then(resolve);
    });
  }

  stop(): void {
    this.#stopped = true;
    for (const held of this.#held.values()) held.cancelRetry?.();
  }

  /** A handler that returns no promise is called without any delay. */
  async #drain(): Promise<void> {
    this.#draining = true;
    while (!this.#stopped) {
      const task = this.#tasks.shift();
      if (!task) break;
      if (typeof task === "function") {
        await task();
        continue;
      }
      const held = this.#held.size > 0 ? this.#held.get(keyOf(task.object.metadata)) : undefined;
      try {
        const result = held ? held.changes.push(task) : deliver(this.#handler, task);
        if (typeof (result as Partial<PromiseLike<unknown>> | undefined)?.then === "function") await result;
      } catch (error) {
        const changes = new Fifo<Change<T>>();
        changes.push(task);
        this.#failed({ changes, failures: 0 }, task, error);
      }
    }
    this.#draining = false;
  }

  /** Returns whether the event will be tried again. */
  #failed(held: Held<T>, { object }: Change<T>, error: unknown): boolean {
    this.#logger.error("An informer's handler failed", { object: describe(object, object.metadata), error });
    if (isTerminal(error) || this.#stopped) return false;
    const key = keyOf(object.metadata);
    this.#held.set(key, held);
    const delayMs = Math.min(FIRST_RETRY_MS * 2 ** held.failures, LONGEST_RETRY_MS);
    held.failures++;
    held.cancelRetry = this.#clock.setTimer(delayMs, () => this.push([() => this.#retry(key, held)]));
    return true;
  }

  async #retry(key: string, held: Held<T>): Promise<void> {
    while (!this.#stopped) {
      const change = held.changes.peek();
      if (!change) break;
      try {
        await deliver(this.#handler, change);
        held.failures = 0;
      } catch (error) {
        if (this.#failed(held, change, error)) return;
      }
      held.changes.shift();
    }
    this.#held.delete(key);
  }
}
