// What `updateWorkload` asks of a strategy, and what it gives one.
import type { Client } from "../../client/client.js";
import { jsonEqual, valueAt } from "../../core/json.js";
import type { Kind } from "../../resource/kind.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import { findPodTemplate } from "../pod-template.js";
import type { ReplaceOptions } from "./create-from-copy.js";
import type { WorkloadStrategy } from "./strategy.js";

/** The workload of one `updateWorkload` call. */
export interface Target {
  readonly client: Client;
  readonly kind: Kind;
  readonly ref: ObjectRef;
  readonly strategy: WorkloadStrategy;
  readonly options: ReplaceOptions & {
    readonly rerunFinished?: boolean | undefined;
    readonly onJobRunning?: (() => void) | undefined;
  };
}

/** A workload as it was read, and as the caller wants it. Both are in the form of `core/exact-json.ts`. */
export interface Edit {
  readonly current: StoredObject;
  readonly draft: StoredObject;
}

/** `read-again` starts the next attempt at once, and does not count as a conflict. */
export type WriteOutcome = "changed" | "unchanged" | "read-again";

/** A strategy at work. One is made for each call, and serves all of its attempts. */
export interface Updater {
  /** Undefined if the workload does not exist. */
  read(): Promise<StoredObject | undefined>;
  /** Throws a conflict if the workload has moved on since it was read. */
  write(edit: Edit): Promise<WriteOutcome>;
  /** Whether an earlier attempt took effect although it ended in a conflict. */
  tookEffect?(): boolean;
}

export function differsAt({ current, draft }: Edit, path: readonly string[]): boolean {
  return !jsonEqual(valueAt(current, path), valueAt(draft, path));
}

export function changesPods({ kind, strategy }: Target, { current, draft }: Edit): boolean {
  return !jsonEqual(findPodTemplate(kind, current, strategy), findPodTemplate(kind, draft, strategy));
}
