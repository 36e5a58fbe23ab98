// What a record holds of children that are being replaced, or have finished. Later releases must read this format.
import type { JsonObject } from "../../core/json.js";
import type { JobStatus } from "../../resource/kinds.generated.js";
import type { ObjectMeta, StoredObject } from "../../resource/metadata.js";

/** A child that is deleted in order to be made again. */
export interface Replacement {
  /** What the run applied, and the paths of its `once` fields. */
  readonly body: JsonObject & { readonly metadata: ObjectMeta };
  readonly once: readonly (readonly string[])[];
  /** The only version of the old child that may be deleted. Undefined if only its pods were found. */
  readonly old: { readonly uid: string; readonly resourceVersion: string } | undefined;
  /** The new child, with what others own. Its `managedFields` say who that is. */
  readonly successor: JsonObject & StoredObject;
}

export interface FinishedJob {
  /** A digest of the body that it ran with. */
  readonly body: string;
  readonly uid: string;
  readonly creationTimestamp: string;
  readonly status: JobStatus | undefined;
}

export interface ChildEntries {
  /** By the child's `ObjectId`. */
  readonly replacements?: Readonly<Record<string, Replacement>> | undefined;
  /** By the Job's `ObjectId`. Those that runs have applied last come last. */
  readonly finishedJobs?: Readonly<Record<string, FinishedJob>> | undefined;
}
