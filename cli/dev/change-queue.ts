// Turns saves into runs of one handler. It promises that runs never overlap, and that one begins after every save.
//
// The race: a save arrives while a run is working from older files. That run's signal aborts, and the next waits for
// its end.
import { type Clock, systemClock } from "../../runtime/core/clock.js";

/** Editors save in several writes. */
const DEBOUNCE_MS = 40;

/** `crds` includes the code, which is built from them. */
export type Change = "code" | "crds";

/** It must not reject. Its signal aborts at the next change, even after it has returned. */
export type ChangeHandler = (change: Change, signal: AbortSignal) => Promise<void>;

export class ChangeQueue {
  readonly #handle: ChangeHandler;
  readonly #clock: Clock;
  #pending: Change | undefined;
  #cancelTimer: (() => void) | undefined;
  #current = new AbortController();
  #work: Promise<void> = Promise.resolve();
  #closed = false;

  constructor(handle: ChangeHandler, clock: Clock = systemClock) {
    this.#handle = handle;
    this.#clock = clock;
  }

  add(change: Change): void {
    if (this.#closed) return;
    if (this.#pending !== "crds") this.#pending = change;
    this.#interrupt();
    this.#cancelTimer = this.#clock.setTimer(DEBOUNCE_MS, () => {
      this.#work = this.#work.then(() => this.#runPending());
    });
  }

  /** Drops what is pending, and resolves when the run in progress has ended. */
  close(): Promise<void> {
    this.#closed = true;
    this.#pending = undefined;
    this.#interrupt();
    return this.#work;
  }

  #interrupt(): void {
    this.#current.abort();
    this.#cancelTimer?.();
  }

  async #runPending(): Promise<void> {
    const change = this.#pending;
    if (!change) return;
    this.#pending = undefined;
    this.#current = new AbortController();
    await this.#handle(change, this.#current.signal);
  }
}
