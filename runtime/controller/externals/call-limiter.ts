// Promise: calls start no closer together than `perSecond` allows, no more than `concurrency` are on their way, and
// none starts during a pause. They start in the order in which they were asked for.
import { deferred, type Deferred, onAbort } from "../../core/async.js";
import type { Clock } from "../../core/clock.js";
import { Postponed } from "../define/early-exits.js";
import type { CallLimit } from "../define/external.js";

/** A run ends rather than hold its worker through a longer pause. */
const MAX_HELD_MS = 1000;

export class CallLimiter {
  readonly #clock: Clock;
  readonly #intervalMs: number;
  readonly #concurrency: number;
  readonly #share: () => number;
  readonly #waiting = new Set<Deferred<void>>();
  #active = 0;
  #nextMs = -Infinity;
  #pausedUntilMs = -Infinity;
  #cancelTimer: (() => void) | undefined;

  /** `share` gives the part of the limit that is this process's, above 0. */
  constructor({ perSecond = Infinity, concurrency = Infinity }: CallLimit, clock: Clock, share = (): number => 1) {
    this.#share = share;
    this.#clock = clock;
    this.#intervalMs = 1000 / perSecond;
    this.#concurrency = concurrency;
  }

  /** Waits for a turn, and gives the function that ends it. Only its first call counts. */
  async acquire(signal: AbortSignal): Promise<() => void> {
    signal.throwIfAborted();
    const turn = deferred();
    this.#waiting.add(turn);
    const unlink = onAbort(signal, () => {
      if (this.#waiting.delete(turn)) turn.reject(signal.reason);
      this.#admit();
    });
    this.#admit();
    await turn.promise.finally(unlink);
    let isOver = false;
    return () => {
      if (isOver) return;
      isOver = true;
      this.#active--;
      this.#admit();
    };
  }

  pause(delayMs: number): void {
    this.#pausedUntilMs = Math.max(this.#pausedUntilMs, this.#clock.elapsedMs() + delayMs);
    this.#admit();
  }

  #admit(): void {
    this.#cancelTimer?.();
    for (const turn of this.#waiting) {
      const nowMs = this.#clock.elapsedMs();
      const pausedMs = this.#pausedUntilMs - nowMs;
      const waitMs = Math.max(pausedMs, this.#nextMs - nowMs);
      if (pausedMs > MAX_HELD_MS) turn.reject(new Postponed("the outside system has asked for a pause", pausedMs));
      else if (this.#active >= Math.max(1, Math.floor(this.#concurrency * this.#share()))) return;
      else if (waitMs > 0) {
        this.#cancelTimer = this.#clock.setTimer(waitMs, () => this.#admit());
        return;
      } else {
        this.#active++;
        this.#nextMs = nowMs + this.#intervalMs / this.#share();
        turn.resolve();
      }
      this.#waiting.delete(turn);
    }
  }
}
