import { sharedAbortController } from "../core/async.js";
import { isExpired } from "../core/predicates.js";
import type { Kind } from "../resource/kind.js";
import type { StoredObject } from "../resource/metadata.js";
import { formatSelector, selectorIn } from "../resource/selector.js";
import { ListSplitter } from "./transport/list-splitter.js";
import type { ListOptions, Selection } from "./options.js";
import { collectionPath, type Query, withQuery } from "./paths.js";
import type { HttpRequest } from "./transport/transport.js";

export interface Source extends Selection {
  readonly metadataOnly?: boolean | undefined;
}

export interface ListMeta {
  readonly resourceVersion: string;
  readonly continue?: string;
}

/** The part of a client that lists need. */
interface Fetcher {
  fetch(request: HttpRequest, options: ListOptions): Promise<unknown>;
}

const PAGE_READ = new Error("The page has been read.");

export function collectionRequest(kind: Kind, source: Source, query: Query): HttpRequest {
  const watch = query.watch === true;
  // An aggregated API may not know this form, and then sends whole objects.
  const partial = `application/json;as=PartialObjectMetadata${watch ? "" : "List"};g=meta.k8s.io;v=v1`;
  return {
    method: "GET",
    path: withQuery(collectionPath(kind, source.namespace), {
      labelSelector: formatSelector(selectorIn(source)),
      fieldSelector: source.fieldSelector,
      ...query,
    }),
    headers: { accept: source.metadataOnly ? `${partial},application/json` : "application/json" },
    watch,
  };
}

/** Items of a built-in list lack their kind, and metadata-only ones have another. */
function withKind(kind: Kind, item: StoredObject): StoredObject {
  if (item.kind === kind.kind && item.apiVersion === kind.apiVersion) return item;
  const { apiVersion: _apiVersion, kind: _kind, ...rest } = item;
  return { apiVersion: kind.apiVersion, kind: kind.kind, ...rest };
}

/** One page. `adopt` gets each item as its bytes arrive, so what it drops never piles up. If it throws, the request ends. */
export async function listPage<T>(
  client: Fetcher,
  kind: Kind,
  options: Source & ListOptions,
  query: Query,
  adopt: (item: StoredObject) => T,
): Promise<{ items: T[]; metadata: ListMeta }> {
  const take = (item: unknown): T => adopt(withKind(kind, item as StoredObject));
  const reading = sharedAbortController(options.signal);
  let attempt: { readonly items: T[]; readonly splitter: ListSplitter } | undefined;
  const receive = (): ((chunk: Buffer) => void) => {
    const items: T[] = [];
    const splitter = new ListSplitter((item) => items.push(take(item)));
    attempt = { items, splitter };
    return (chunk) => {
      try {
        if (!reading.signal.aborted) splitter.push(chunk);
      } catch (error) {
        reading.abort(error);
      }
    };
  };
  try {
    const request = { ...collectionRequest(kind, options, query), receive };
    const unstreamed = await client.fetch(request, { ...options, signal: reading.signal });
    reading.signal.throwIfAborted();
    const page = (attempt ? attempt.splitter.end() : unstreamed) as { metadata: ListMeta; items?: unknown[] | null };
    return { items: attempt?.items ?? page.items?.map(take) ?? [], metadata: page.metadata };
  } finally {
    reading.abort(PAGE_READ);
  }
}

/** One consistent list, page by page. */
export async function listAllPages<T>(
  client: Fetcher,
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
