import type { Clock } from "../core/clock.js";
import type { Logger } from "../core/logger.js";
import type { Metrics } from "../core/metrics.js";
import type { Selector } from "../resource/selector.js";
import type { Backoff } from "../retry/backoff.js";
import type { RequestOptions } from "./transport/requester.js";

/** The part of `@kubernetes/client-node`'s `KubeConfig` by which it is recognised. */
export interface KubeConfigLike {
  getCurrentContext(): string;
  getClusters(): unknown[];
}

/** How to reach a cluster. */
export interface ClientOptions {
  /** A path, or a client-node `KubeConfig`. Default: `KUBECONFIG`, then the pod's account, then `~/.kube/config`. */
  readonly kubeconfig?: string | KubeConfigLike | undefined;
  /** Default: the kubeconfig's current context. */
  readonly context?: string | undefined;
  /** The writer's name in `managedFields`. Default: `kubewright`. */
  readonly fieldManager?: string | undefined;
  /** The limit for a request, over all its attempts, not counting a wait for a login. Default: 60 s. */
  readonly timeoutMs?: number | undefined;
  /** The most HTTP-level retries of a request. Default: 10. */
  readonly maxRetries?: number | undefined;
  /** How often a connection in use is pinged. Default: 15 s. */
  readonly pingIntervalMs?: number | undefined;
  /** How long a ping may go unanswered. Default: 10 s. */
  readonly pingTimeoutMs?: number | undefined;
  /** Gets each of the server's warnings. Default: each distinct one is logged once. */
  readonly onWarning?: ((text: string) => void) | undefined;
  /** Also used by what is built on this client. Default: warnings and errors go to standard error. */
  readonly logger?: Logger | undefined;
  /** Also used by what is built on this client. */
  readonly metrics?: Metrics | undefined;
  /** Also used by what is built on this client. */
  readonly clock?: Clock | undefined;
}

/** Which objects of a kind. */
export interface Selection {
  /** Default: all namespaces. */
  readonly namespace?: string | undefined;
  /** Leave it out to select everything. `undefined` is an error. */
  readonly labelSelector?: Selector;
  /** Such as `metadata.name=web`. */
  readonly fieldSelector?: string | undefined;
}

/** Options of `client.get`. */
export interface GetOptions extends RequestOptions {
  readonly subresource?: string | undefined;
}

/** Options of `client.list`. */
export interface ListOptions extends Selection, RequestOptions {
  /** Objects per request. Default: 500. */
  readonly pageSize?: number | undefined;
}

/** Options of every write. */
export interface WriteOptions extends RequestOptions {
  /** Validates and admits the write without storing it. */
  readonly dryRun?: boolean | undefined;
  /** Such as `status` or `scale`. */
  readonly subresource?: string | undefined;
  /** Default: the client's. An empty string sends none. */
  readonly fieldManager?: string | undefined;
}

/** Options of `client.apply`. */
export interface ApplyOptions extends WriteOptions {
  /** Takes over fields that another manager has set. */
  readonly force?: boolean | undefined;
}

/** Options of `client.patch`. */
export interface PatchOptions extends WriteOptions {
  /** Custom resources do not take `strategic`. */
  readonly type: "json" | "merge" | "strategic";
  readonly body: unknown;
}

/** Options of `client.update`. */
export interface UpdateOptions extends WriteOptions {
  /** For conflicts. Default: `DEFAULT_BACKOFF`. */
  readonly backoff?: Backoff | undefined;
}

/** Options of `client.delete`. */
export interface DeleteOptions extends RequestOptions {
  readonly dryRun?: boolean | undefined;
  /** The delete is a conflict unless these match. */
  readonly preconditions?: { readonly uid?: string | undefined; readonly resourceVersion?: string | undefined };
  /** Default: `Background`, as in kubectl. The API's own default orphans a Job's pods. */
  readonly propagationPolicy?: "Background" | "Foreground" | "Orphan" | undefined;
  readonly gracePeriodSeconds?: number | undefined;
}

/** Options of `client.deleteAll`. */
export interface DeleteAllOptions extends Omit<DeleteOptions, "preconditions">, Omit<Selection, "namespace"> {
  /** Default: the client's. The server deletes in one namespace at a time. */
  readonly namespace?: string | undefined;
}

/** What `client.request` sends. */
export interface RawRequest {
  /** Default: `GET`. */
  readonly method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE" | undefined;
  /** Such as `/version`. Encode any name in it with `encodeURIComponent`. */
  readonly path: string;
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>> | undefined;
  /** A string is sent as it is, and anything else as JSON. */
  readonly body?: unknown;
  /** In lower case. `content-type` defaults to JSON, or for a patch to a merge patch. */
  readonly headers?: Readonly<Record<string, string>> | undefined;
}
