// What one run has done so far: what it wrote, and whether it found the resource ready.
import type { Write } from "../../client/client.js";
import { cachedForm } from "../../informer/cached-form.js";
import { isSecret } from "../../resource/kind.js";
import type { StoredObject } from "../../resource/metadata.js";
import type { OutsideCall } from "../externals/contract.js";
import type { Rewrite, RewriteTarget } from "../tracking/hot-loop.js";

export interface RunWrite extends Write {
  /** Set if it changed the finalizers of the resource itself. */
  readonly finalizerChange?: "add" | "remove" | undefined;
  /** Set for a second cluster: the name of the Secret that leads to it. */
  readonly cluster?: string | undefined;
}

export interface RunOutsideCall extends OutsideCall {
  /** How many of the run's writes came before it. */
  readonly writesBefore: number;
}

export interface Unready {
  readonly reason: string;
  readonly message: string;
}

export const NOT_AWAITED = "NotAwaited";

export class RunJournal {
  readonly #writes: RunWrite[] = [];
  readonly #rewrites: Rewrite[] = [];
  readonly #made: StoredObject[] = [];
  readonly #outsideCalls: RunOutsideCall[] = [];
  #unready: Unready | undefined;
  #ownReadyStatus: unknown;
  #hasOwnStalled = false;
  #againAfterMs: number | undefined;

  /** Every write that the server accepted. */
  get writes(): readonly RunWrite[] {
    return this.#writes;
  }

  /** Every create, update and delete of an outside thing that succeeded. */
  get outsideCalls(): readonly RunOutsideCall[] {
    return this.#outsideCalls;
  }

  /** The writes that could be part of a hot loop. */
  get rewrites(): readonly Rewrite[] {
    return this.#rewrites;
  }

  /** The new objects, which could be part of a hot loop too. */
  get made(): readonly StoredObject[] {
    return this.#made;
  }

  /** The `status` of the ready condition, if the user's code has set that itself. */
  get ownReadyStatus(): unknown {
    return this.#ownReadyStatus;
  }

  /** Whether the user's code has set the condition `Stalled` itself. */
  get hasOwnStalled(): boolean {
    return this.#hasOwnStalled;
  }

  get unready(): Unready | undefined {
    return this.#unready;
  }

  /** When the runtime wants another run, whatever the user's code returns. */
  get againAfterMs(): number | undefined {
    return this.#againAfterMs;
  }

  /** A subscribed filter can keep its run alive, so the journal holds no Secret's data. */
  wrote(write: RunWrite): void {
    const { kind, ref, verb, subresource } = write;
    const object = write.object && isSecret(kind) ? cachedForm(kind, write.object, true) : write.object;
    this.#writes.push(object === write.object ? write : { ...write, object, ref: object?.metadata ?? ref });
    if (verb === "create" && object && !subresource) this.#made.push(object);
  }

  calledOutside(call: OutsideCall): void {
    this.#outsideCalls.push({ ...call, writesBefore: this.#writes.length });
  }

  madeChild(child: StoredObject): void {
    this.#made.push(child);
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

  runAgainAfter(delayMs: number): void {
    this.#againAfterMs = Math.min(this.#againAfterMs ?? delayMs, delayMs);
  }

  setOwnReady(status: unknown): void {
    this.#ownReadyStatus = status;
  }

  setOwnStalled(): void {
    this.#hasOwnStalled = true;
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
