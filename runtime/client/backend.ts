// What a `Client` asks of a cluster, as typed calls. HTTP is one implementation, and a simulation is another.
import type { Kind } from "../resource/kind.js";
import type { ObjectRef, StoredObject } from "../resource/metadata.js";
import type { ApplyOptions, ListOptions, PatchOptions, RawRequest } from "./options.js";
import type { CappedOutput } from "./pods/capped-output.js";
import type { EncodedExecOptions, ExecResult } from "./pods/exec.js";
import type { LogOptions } from "./pods/logs-and-eviction.js";
import type { Caller, RequestOptions } from "./transport/requester.js";

export type WriteVerb = "create" | "replace" | "apply" | "patch" | "delete";

/** One request about one object. */
export interface ApiCall {
  readonly verb: "get" | WriteVerb;
  readonly kind: Kind;
  /** It has a namespace if the kind has. The name is empty in a create with `generateName`. */
  readonly ref: ObjectRef;
  readonly subresource?: string | undefined;
  readonly patchType?: PatchOptions["type"] | undefined;
  /** The object, the patch, or the options of a delete. It may be in the form of `exact-json.ts`. */
  readonly body?: unknown;
  /** Empty for none. */
  readonly fieldManager?: string | undefined;
  /** Asks for the answer in the form of `exact-json.ts`. */
  readonly exact?: boolean | undefined;
  readonly options: RequestOptions & Pick<ApplyOptions, "dryRun" | "force">;
}

/** One request for a page of a list. */
export interface ListCall {
  readonly kind: Kind;
  readonly page: { readonly limit?: number | undefined; readonly continue?: string | undefined };
  readonly options: ListOptions & { readonly metadataOnly?: boolean | undefined };
}

export interface Page<T> {
  readonly items: T[];
  readonly metadata: { readonly resourceVersion: string; readonly continue?: string };
}

export interface DeleteAllCall {
  readonly kind: Kind;
  readonly selection: {
    readonly namespace: string;
    readonly labelSelector: string;
    readonly fieldSelector: string | undefined;
  };
  /** The options of the delete. */
  readonly body: unknown;
  readonly options: ApiCall["options"];
}

/** Each method rejects with an `ApiError` where the API server would refuse. */
export interface ApiBackend {
  call(call: ApiCall, caller: Caller): Promise<unknown>;
  /** `adopt` gets each item as it arrives, so what it drops never piles up. If it throws, the request ends. */
  list<T>(call: ListCall, adopt: (item: StoredObject) => T, caller: Caller): Promise<Page<T>>;
  deleteAll(call: DeleteAllCall, caller: Caller): Promise<unknown>;
  exec(
    pod: ObjectRef,
    command: readonly string[],
    options: EncodedExecOptions,
    caller: Caller,
  ): Promise<ExecResult<string | Buffer>>;
  logs(pod: ObjectRef, options: LogOptions, caller: Caller): Promise<CappedOutput>;
  /** A request that no typed verb covers. */
  request(raw: RawRequest, options: RequestOptions, caller: Caller): Promise<unknown>;
}
