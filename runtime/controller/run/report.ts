// What a run did, for the dev loop and for tests.
import type { Result } from "../../queue/result.js";
import type { StoredObject } from "../../resource/metadata.js";
import type { RunOutsideCall, RunWrite, Unready } from "./journal.js";

export interface RunReport {
  readonly controller: string;
  readonly object: StoredObject;
  /** Why it ran, in words. */
  readonly trigger: string;
  readonly writes: readonly RunWrite[];
  readonly outsideCalls: readonly RunOutsideCall[];
  /** Undefined if the run failed. */
  readonly result: Result | undefined;
  readonly error: unknown;
  readonly unready: Unready | undefined;
  /** What the run waits for, if it ended early and left the status as it was. */
  readonly postponed?: string | undefined;
  /** Whether the user's code returned, and was not ended by a throw or a wait. */
  readonly reachedEnd: boolean;
  readonly durationMs: number;
}
