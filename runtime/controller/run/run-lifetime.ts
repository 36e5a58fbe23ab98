// Promise: once a run has ended, the user's code can send nothing more through its `ctx`.
// Race: code that ignores its signal, or was not awaited, goes on beside the next run. So ending a run cancels its
// requests, and refuses later ones.
import type { CancelScope } from "../../client/transport/requester.js";
import { deferred, sharedAbortController } from "../../core/async.js";
import type { Clock } from "../../core/clock.js";

/** The lifetime of the user's code in one run. Most runs never ask for their signal, so it is made on first use. */
export class RunScope implements CancelScope {
  readonly #clock: Clock;
  readonly #cancels = new Set<(reason: Error) => void>();
  #writesOnTheirWay = 0;
  #abandoned: Promise<unknown> | undefined;
  #controller: AbortController | undefined;
  #abortReason: Error | undefined;
  #endReason: Error | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get signal(): AbortSignal {
    this.#controller ??= sharedAbortController(this.#abortReason && AbortSignal.abort(this.#abortReason));
    return this.#controller.signal;
  }

  get aborted(): boolean {
    return this.#abortReason !== undefined;
  }

  /** The code that went on past its timeout, if any did. */
  get abandoned(): Promise<unknown> | undefined {
    return this.#abandoned;
  }

  get isWriting(): boolean {
    return this.#writesOnTheirWay > 0;
  }

  /** Counts a write of the user's for as long as it takes, so that one that was not awaited is noticed. */
  async writing<T>(write: () => Promise<T>): Promise<T> {
    this.#writesOnTheirWay++;
    try {
      return await write();
    } finally {
      this.#writesOnTheirWay--;
    }
  }

  assertLive(): void {
    if (this.#endReason) throw this.#endReason;
  }

  onCancel(cancel: (reason: Error) => void): () => void {
    if (this.#endReason) cancel(this.#endReason);
    else this.#cancels.add(cancel);
    return () => this.#cancels.delete(cancel);
  }

  /** Asks the user's code to finish. It can still write. */
  abort(reason: Error): void {
    this.#abortReason ??= reason;
    this.#controller?.abort(reason);
  }

  /** Ends the user's requests, and refuses later ones. */
  end(reason: Error): void {
    this.#endReason ??= reason;
    for (const cancel of this.#cancels) cancel(reason);
  }

  /** Aborts and ends at once. */
  halt(reason: Error): void {
    this.abort(reason);
    this.end(reason);
  }

  /** Settles as `work` does, or rejects when the run ends first. Code that ignores its signal is left behind. */
  async within<T>(timeoutMs: number, work: Promise<T>): Promise<T> {
    const cancelTimer = this.#clock.setTimer(timeoutMs, () => {
      this.#abandoned = work;
      this.halt(timeoutError(timeoutMs));
    });
    const settled = deferred<T>();
    const stopListening = this.onCancel(settled.reject);
    work.then(settled.resolve, settled.reject);
    try {
      return await settled.promise;
    } finally {
      cancelTimer();
      stopListening();
    }
  }
}

function timeoutError(timeoutMs: number): Error {
  return Object.assign(new Error(`the run took longer than its timeoutMs of ${timeoutMs}`), { name: "TimeoutError" });
}
