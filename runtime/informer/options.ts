import type { Selection } from "../client/options.js";
import type { Logger } from "../core/logger.js";
import type { StoredObject } from "../resource/metadata.js";

/** What to do about a failed list or watch. */
export interface ErrorDecision {
  /** Whether to list again, rather than watch on from where the last watch ended. */
  readonly resync: boolean;
  readonly backoffMs: number;
}

/** Options of `createInformer`. The defaults are client-go's. */
export interface InformerOptions<T> extends Selection {
  /** Caches only `apiVersion`, `kind` and `metadata`. */
  readonly metadataOnly?: boolean | undefined;
  /** For `store.byIndex`: each gives the values under which an object is found. */
  readonly indexes?: Readonly<Record<string, (object: T) => readonly string[]>> | undefined;
  /** Objects per list request. Default: 500. */
  readonly pageSize?: number | undefined;
  /** `count` is the number of failures in a row, from 1. Return nothing to keep the default. */
  readonly errorStrategy?: ((error: unknown, count: number) => ErrorDecision | undefined) | undefined;
  /** `done` rejects once more failures than this come in a row. Default: never. */
  readonly abortAfterErrorCount?: number | undefined;
  /** Lists again after this many watches. Default: never. */
  readonly resyncAfterIterations?: number | undefined;
  /** A list sends no adds, and no updates for unchanged objects. Changes and deletes are still sent. */
  readonly skipAddEventsOnResync?: boolean | undefined;
  /** Gets every list, and is awaited before the store takes it. A throw fails that list. */
  readonly onResync?: ((items: readonly T[]) => unknown) | undefined;
  /** Gets each failure of a list or watch. They are also logged. */
  readonly onError?: ((error: unknown) => unknown) | undefined;
  /** Called whenever the server accepts a watch. */
  readonly onEstablished?: (() => unknown) | undefined;
  /** @internal */
  readonly progress?: ProgressObserver | undefined;
  /** @internal */
  readonly form?: StoredForm<T> | undefined;
  /** @internal Asked at each list. Its answer holds until the next. */
  readonly subset?: (() => Subset | undefined) | undefined;
  /** @internal Whether a kind that the server does not serve counts as having no objects. It is looked for again. */
  readonly isOptional?: (() => boolean) | undefined;
  /** Default: the client's. */
  readonly logger?: Logger | undefined;
  /** Replaces `Math.random` as the source of jitter. */
  readonly random?: (() => number) | undefined;
}

/** Hears of changes in order, one at a time, after the store has taken them. */
export interface EventHandler<T> {
  /** `initial` marks what existed at the first list, or when the handler was added. */
  readonly add?: ((object: T, details: { readonly initial: boolean }) => unknown) | undefined;
  /** After a relist, an unchanged object comes with `old === object`. */
  readonly update?: ((old: T, object: T) => unknown) | undefined;
  /** `finalStateUnknown` marks a delete that a relist found: `object` is the last one cached. */
  readonly delete?: ((object: T, details: { readonly finalStateUnknown: boolean }) => unknown) | undefined;
}

export type Change<T> =
  | { readonly type: "add"; readonly object: T; readonly initial: boolean }
  | { readonly type: "update"; readonly object: T; readonly old: T }
  | { readonly type: "delete"; readonly object: T; readonly finalStateUnknown: boolean };

/** Some of the objects that an informer selects. The selectors only spare traffic, and `includes` decides. */
export interface Subset {
  readonly shardSelector?: string;
  readonly labelSelector?: string;
  includes(object: StoredObject): boolean;
}

/** Hears how far the store has come, before any handler hears of what that changed. */
export interface ProgressObserver {
  /** A list is about to be asked for. It will hold every write that has been answered by now. */
  listing(): void;
  listed(): void;
  /** The version has moved on without an event. */
  bookmarked(): void;
}

/** Chooses what the store holds of each object, in place of `cachedForm`. */
export interface StoredForm<T> {
  /** Whether lists fetch only metadata, whatever the watch does. */
  listsMetadataOnly(): boolean;
  of(item: StoredObject, previous: T | undefined, from: "list" | "watch"): T;
}
