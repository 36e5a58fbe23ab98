import type { Clock } from "../../core/clock.js";
import type { Logger } from "../../core/logger.js";
import type { Kind, ObjectInit } from "../../resource/kind.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import type { RetryOptions } from "../../retry/retry.js";
import type { GetOptions, WriteOptions } from "../options.js";
import type { CancelScope, Requester } from "../transport/requester.js";

/** What exec, logs and eviction need of a `Client`. */
export interface PodClient {
  readonly parts: {
    readonly requester: Requester;
    readonly scope?: CancelScope | undefined;
    readonly beforeWrite?: (() => void) | undefined;
  };
  readonly clock: Clock;
  readonly logger: Logger;
  get(kind: Kind, ref: ObjectRef, options: GetOptions): Promise<StoredObject | undefined>;
  create(kind: Kind, object: ObjectInit, options: WriteOptions): Promise<unknown>;
  waits(signal: AbortSignal | undefined): RetryOptions;
}
