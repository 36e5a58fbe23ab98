import { isExpired } from "../core/predicates.js";
import type { Kind } from "../resource/kind.js";
import type { StoredObject } from "../resource/metadata.js";
import { formatSelector, selectorIn } from "../resource/selector.js";
import type { ApiBackend, ListCall, Page } from "./backend.js";
import type { ListOptions, Selection } from "./options.js";
import { collectionPath, type Query, withQuery } from "./paths.js";
import type { Caller } from "./transport/requester.js";
import type { HttpRequest } from "./transport/transport.js";

export interface Source extends Selection {
  readonly metadataOnly?: boolean | undefined;
  /** A server that does not know it ignores it. */
  readonly shardSelector?: string | undefined;
}

/** The part of a client that lists need. */
interface Lister {
  readonly parts: Caller & { readonly backend: ApiBackend };
}

export function collectionRequest(kind: Kind, source: Source, query: Query): HttpRequest {
  const watch = query.watch === true;
  // An aggregated API may not know this form, and then sends whole objects.
  const partial = `application/json;as=PartialObjectMetadata${watch ? "" : "List"};g=meta.k8s.io;v=v1`;
  return {
    method: "GET",
    path: withQuery(collectionPath(kind, source.namespace), {
      labelSelector: formatSelector(selectorIn(source)),
      fieldSelector: source.fieldSelector,
      shardSelector: source.shardSelector,
      ...query,
    }),
    headers: { accept: source.metadataOnly ? `${partial},application/json` : "application/json" },
    watch,
  };
}

/** One page. `adopt` gets each item as its bytes arrive, so what it drops never piles up. If it throws, the request ends. */
export function listPage<T>(
  { parts }: Lister,
  kind: Kind,
  options: Source & ListOptions,
  page: ListCall["page"],
  adopt: (item: StoredObject) => T,
): Promise<Page<T>> {
  return parts.backend.list({ kind, page, options }, adopt, parts);
}

/** One consistent list, page by page. */
export async function listAllPages<T>(
  client: Lister,
  kind: Kind,
  options: Source & ListOptions,
  adopt: (item: StoredObject) => T,
): Promise<{ items: T[]; resourceVersion: string }> {
  let items: T[] = [];
  let limit = options.pageSize ?? 500;
  for (let token: string | undefined; ;) {
    try {
      const page = await listPage(client, kind, options, { limit: limit || undefined, continue: token }, adopt);
      for (const item of page.items) items.push(item);
      token = page.metadata.continue;
      if (!token) return { items, resourceVersion: page.metadata.resourceVersion };
    } catch (error) {
      if (!token || !isExpired(error)) throw error;
      // The snapshot was compacted between two pages. One unpaged list cannot be.
      [items, limit, token] = [[], 0, undefined];
    }
  }
}
