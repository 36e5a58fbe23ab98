// Decides what is cached of a kind that a controller declares.
import { isSecret, type Kind } from "../resource/kind.js";
import type { CacheSpec } from "./cluster.js";

export interface KindUse {
  readonly kind: Kind;
  /** What can be read: any object that matches one of these, or all if there is none. An empty one matches all. */
  readonly selectors: readonly string[];
  /** Whether objects outside the selectors may be written. */
  readonly isWritten: boolean;
}

/** A selector narrows the cache only if nothing outside it is needed. A Secret's data is never cached. */
export function cacheSpecFor({ kind, selectors, isWritten }: KindUse): CacheSpec {
  const [onlySelector = ""] = selectors.length === 1 && !isWritten ? selectors : [];
  return { kind, labelSelector: onlySelector, metadataOnly: isSecret(kind) };
}
