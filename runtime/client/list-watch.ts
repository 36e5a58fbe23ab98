import { isExpired } from "../core/predicates.js";
import type { Kind } from "../resource/kind.js";
import type { StoredObject } from "../resource/metadata.js";
import { formatSelector } from "../resource/selector.js";
import type { ListOptions, Selection } from "./options.js";
import { collectionPath, type Query, withQuery } from "./paths.js";
import type { HttpRequest } from "./transport.js";

export interface Source extends Selection {
  readonly metadataOnly?: boolean | undefined;
}

export interface RawPage {
  readonly metadata: { readonly resourceVersion: string; readonly continue?: string };
  readonly items: StoredObject[] | null;
}

export function collectionRequest(kind: Kind, source: Source, query: Query): HttpRequest {
  const watch = query.watch === true;
  const partial = `application/json;as=PartialObjectMetadata${watch ? "" : "List"};g=meta.k8s.io;v=v1`;
  return {
    method: "GET",
    path: withQuery(collectionPath(kind, source.namespace), {
      labelSelector: formatSelector(source.labelSelector),
      fieldSelector: source.fieldSelector,
      ...query,
    }),
    headers: { accept: source.metadataOnly ? partial : "application/json" },
    watch,
  };
}

/** Items of a built-in list lack their kind, and metadata-only ones have another. */
export function withKind(kind: Kind, item: StoredObject): StoredObject {
  if (item.kind === kind.kind && item.apiVersion === kind.apiVersion) return item;
  const { apiVersion: _apiVersion, kind: _kind, ...rest } = item;
  return { apiVersion: kind.apiVersion, kind: kind.kind, ...rest };
}

/** One consistent list. `adopt` sees each item as its page arrives, so what it drops never piles up. */
export async function listAllPages<T>(
  client: { fetch(request: HttpRequest, options: ListOptions): Promise<unknown> },
  kind: Kind,
  options: Source & ListOptions,
  adopt: (item: StoredObject) => T,
): Promise<{ items: T[]; resourceVersion: string }> {
  let items: T[] = [];
  let limit = options.pageSize ?? 500;
  for (let token: string | undefined; ;) {
    try {
      const request = collectionRequest(kind, options, { limit: limit || undefined, continue: token });
      const page = (await client.fetch(request, options)) as RawPage;
      for (const item of page.items ?? []) items.push(adopt(withKind(kind, item)));
      token = page.metadata.continue;
      if (!token) return { items, resourceVersion: page.metadata.resourceVersion };
    } catch (error) {
      if (!token || !isExpired(error)) throw error;
      // The snapshot was compacted between two pages. One unpaged list cannot be.
      [items, limit, token] = [[], 0, undefined];
    }
  }
}
