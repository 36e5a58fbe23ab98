// What a process remembers of one thing between runs. Without it the runtime only waits longer, or asks a person.
import type { Thing } from "../records/things.js";
import { Tries } from "./tries.js";

const MIN_WAIT_MS = 250;
const MAX_WAIT_MS = 30_000;
/** A thing that is still there this long after a delete is deleted again. */
const DELETE_AGAIN_MS = 60_000;
const ANY_WANT = "";

/** What came of a create, where the record may not have been told. */
export type CreateResult =
  { readonly is: "nothing" | "unknown" } | { readonly is: "made"; readonly id: string | undefined };

export class ThingProgress {
  readonly updates = new Tries();
  readonly #failedCreates = new Tries();
  #want: { readonly digest: string; readonly isSteady: boolean } | undefined;
  #create:
    { readonly attempt: string | undefined; readonly result: CreateResult; readonly endedMs: number } | undefined;
  #wait: { readonly reason: string; readonly sinceMs: number } | undefined;
  #createError: unknown;
  #deletedMs = -Infinity;
  #claimedBy: string | undefined;

  /** A create that ignores its signal can outlast its run. */
  get isCreating(): boolean {
    return this.#create?.endedMs === Infinity;
  }

  get createError(): unknown {
    return this.#createError;
  }

  createBegan(attempt: string | undefined): void {
    this.createEnded(attempt, { is: "unknown" }, Infinity);
  }

  /** `record` is the uid of the record's ConfigMap, with which the claim goes. */
  claimed(record: string | undefined): void {
    this.#claimedBy = record;
  }

  isClaimed(record: string | undefined): boolean {
    return record !== undefined && this.#claimedBy === record;
  }

  createEnded(attempt: string | undefined, result: CreateResult, endedMs: number): void {
    this.#create = { attempt, result, endedMs };
  }

  /** Undefined if another process sent the thing's last create. */
  lastCreate({ attempt }: Thing): { readonly result: CreateResult; readonly endedMs: number } | undefined {
    return this.#create?.attempt === attempt ? this.#create : undefined;
  }

  /** Gives how long to wait before the next look. That grows with the time that it has waited for this reason. */
  waits(reason: string, nowMs: number): number {
    if (this.#wait?.reason !== reason) this.#wait = { reason, sinceMs: nowMs };
    return Math.min(Math.max((nowMs - this.#wait.sinceMs) / 2, MIN_WAIT_MS), MAX_WAIT_MS);
  }

  /** Once in a run. A corrected want is tried at once, but not one that differs in each run, as with a salt. */
  wantsCreated(digest: string): void {
    const isSteady = this.#want?.digest === digest;
    if (!isSteady && this.#want?.isSteady) this.#failedCreates.reset();
    this.#want = { digest, isSteady };
  }

  nextCreateMs(maxWaitMs: number): number {
    return this.#failedCreates.nextMs(ANY_WANT, maxWaitMs);
  }

  createFailed(error: unknown, atMs: number): void {
    this.#failedCreates.note(ANY_WANT, atMs);
    this.#createError = error;
  }

  isAsWanted(): void {
    this.#wait = undefined;
    this.updates.reset();
    this.#failedCreates.reset();
    this.#deletedMs = -Infinity;
  }

  deleted(atMs: number): void {
    this.#deletedMs = atMs;
  }

  needsDelete(nowMs: number): boolean {
    return nowMs - this.#deletedMs >= DELETE_AGAIN_MS;
  }
}
