// Turns typed calls into requests to the API server.
import { sharedAbortController } from "../core/async.js";
import { parseExact, stringifyExact } from "../core/exact-json.js";
import type { Kind } from "../resource/kind.js";
import type { StoredObject } from "../resource/metadata.js";
import type { ApiBackend, ApiCall, ListCall, Page } from "./backend.js";
import { collectionRequest } from "./list-watch.js";
import { collectionPath, objectPath, withQuery } from "./paths.js";
import { execInPod } from "./pods/exec.js";
import { readLogs } from "./pods/logs-and-eviction.js";
import { sendRaw } from "./raw-request.js";
import { ListSplitter, parseListPart } from "./transport/list-splitter.js";
import type { Caller } from "./transport/requester.js";
import type { HttpRequest } from "./transport/transport.js";

const JSON_TYPE = "application/json";
const READ_HEADERS = { accept: JSON_TYPE };
const METHODS = { create: "POST", replace: "PUT", apply: "PATCH", patch: "PATCH", delete: "DELETE" } as const;
const APPLY_TYPE = "application/apply-patch+yaml";
const PATCH_TYPES = {
  json: "application/json-patch+json",
  merge: "application/merge-patch+json",
  strategic: "application/strategic-merge-patch+json",
};
const PAGE_READ = new Error("The page has been read.");

function requestFor(call: ApiCall, { beforeWrite }: Caller): HttpRequest {
  const { verb, kind, ref, subresource, patchType, fieldManager, options } = call;
  const path =
    verb === "create" && !subresource ? collectionPath(kind, ref.namespace) : objectPath(kind, ref, subresource);
  if (verb === "get") return { method: "GET", path, headers: READ_HEADERS };
  const type = patchType ? PATCH_TYPES[patchType] : verb === "apply" ? APPLY_TYPE : JSON_TYPE;
  return {
    method: METHODS[verb],
    path: withQuery(path, { fieldManager, force: options.force, dryRun: options.dryRun && "All" }),
    headers: { accept: JSON_TYPE, "content-type": type },
    body: stringifyExact(call.body),
    beforeSend: beforeWrite,
  };
}

/** Items of a built-in list lack their kind, and metadata-only ones have another. */
function withKind(kind: Kind, item: StoredObject): StoredObject {
  if (item.kind === kind.kind && item.apiVersion === kind.apiVersion) return item;
  const { apiVersion: _apiVersion, kind: _kind, ...rest } = item;
  return { apiVersion: kind.apiVersion, kind: kind.kind, ...rest };
}

async function list<T>(
  { kind, page, options }: ListCall,
  adopt: (item: StoredObject) => T,
  { requester, scope }: Caller,
): Promise<Page<T>> {
  const take = (item: unknown): T => adopt(withKind(kind, item as StoredObject));
  const reading = sharedAbortController(options.signal);
  let attempt: { readonly items: T[]; readonly splitter: ListSplitter } | undefined;
  const receive = (): ((chunk: Buffer) => void) => {
    const items: T[] = [];
    const splitter = new ListSplitter((text) => items.push(take(parseListPart(text))));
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
    const request = { ...collectionRequest(kind, options, page), receive };
    const unstreamed = await requester.json(request, { ...options, signal: reading.signal }, scope);
    reading.signal.throwIfAborted();
    const whole = (attempt ? attempt.splitter.end() : unstreamed) as Omit<Page<T>, "items"> & {
      items?: unknown[] | null;
    };
    return { items: attempt?.items ?? whole.items?.map(take) ?? [], metadata: whole.metadata };
  } finally {
    reading.abort(PAGE_READ);
  }
}

/** It has no state. The connection is the caller's. */
export const httpBackend: ApiBackend = {
  call: (call, caller) =>
    caller.requester.json(requestFor(call, caller), call.options, caller.scope, call.exact ? parseExact : undefined),
  list,
  deleteAll: ({ kind, selection: { namespace, ...query }, body, options }, caller) =>
    sendRaw({ method: "DELETE", path: withQuery(collectionPath(kind, namespace), query), body }, options, caller),
  exec: execInPod,
  logs: readLogs,
  request: sendRaw,
};
