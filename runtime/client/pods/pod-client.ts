import type { Kind, ObjectInit } from "../../resource/kind.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import type { RetryOptions } from "../../retry/retry.js";
import type { GetOptions, WriteOptions } from "../options.js";

/** What eviction and the search for a default container need of a `Client`. */
export interface PodClient {
  get(kind: Kind, ref: ObjectRef, options: GetOptions): Promise<StoredObject | undefined>;
  create(kind: Kind, object: ObjectInit, options: WriteOptions): Promise<unknown>;
  waits(signal: AbortSignal | undefined): RetryOptions;
}
