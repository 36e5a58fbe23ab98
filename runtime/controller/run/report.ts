// What a run did, for the dev loop and for tests.
import type { Write } from "../../client/client.js";
import type { Result } from "../../queue/result.js";
import type { StoredObject } from "../../resource/metadata.js";
import type { Unready } from "./journal.js";

export interface RunReport {
  readonly controller: string;
  readonly object: StoredObject;
  /** Why it ran, in words. */
  readonly trigger: string;
  readonly writes: readonly Write[];
  /** Undefined if the run failed. */
  readonly result: Result | undefined;
  readonly error: unknown;
  readonly unready: Unready | undefined;
  readonly durationMs: number;
}
