// What one run has done so far: what it wrote, and whether it found the resource ready.
import type { Write } from "../../client/client.js";
import type { StoredObject } from "../../resource/metadata.js";
import type { Rewrite, RewriteTarget } from "../tracking/hot-loop.js";

export interface Unready {
  readonly reason: string;
  readonly message: string;
}

export class RunJournal {
  readonly #writes: Write[] = [];
  readonly #rewrites: Rewrite[] = [];
  #unready: Unready | undefined;

  /** Every write that the server accepted. */
  get writes(): readonly Write[] {
    return this.#writes;
  }

  /** The writes that could be part of a hot loop. */
  get rewrites(): readonly Rewrite[] {
    return this.#rewrites;
  }

  get unready(): Unready | undefined {
    return this.#unready;
  }

  wrote(write: Write): void {
    this.#writes.push(write);
  }

  /** It counts only if the object existed, still does, and has changed. */
  rewrote(target: RewriteTarget, before: StoredObject | undefined, after: StoredObject | undefined): void {
    const hasChanged = before && after && before.metadata.resourceVersion !== after.metadata.resourceVersion;
    if (hasChanged) this.#rewrites.push({ target, before, after });
  }

  /** A child had gone, and was made again. */
  recreated(target: RewriteTarget, after: StoredObject): void {
    this.#rewrites.push({ target, before: undefined, after });
  }

  /** The first reason counts. */
  notReady(unready: Unready): void {
    this.#unready ??= unready;
  }

  /** The run's outcome has the last word. */
  concluded(unready: Unready | undefined): void {
    this.#unready = unready;
  }
}
