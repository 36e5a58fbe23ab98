// Decides what is cached of a kind that a controller declares.
import { isSecret, type Kind } from "../resource/kind.js";
import type { CacheSpec } from "./cluster.js";

export interface KindUse {
  readonly kind: Kind;
  /** The selector of each entry in `reads`. An empty one selects everything. */
  readonly selectors: readonly string[];
  readonly isWritten: boolean;
}

/** A selector narrows the cache only if nothing outside it is needed. A Secret's data is never cached. */
export function cacheSpecFor({ kind, selectors, isWritten }: KindUse): CacheSpec {
  const [onlySelector = ""] = selectors.length === 1 && !isWritten ? selectors : [];
  return { kind, labelSelector: onlySelector, metadataOnly: isSecret(kind) };
}
