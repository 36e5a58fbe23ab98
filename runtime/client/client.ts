import { Readable } from "node:stream";
import { type Clock, sleep } from "../core/clock.js";
import { ApiError } from "../core/errors.js";
import { assertNotRounded, holdsLargeInteger } from "../core/exact-json.js";
import { cloneJson, jsonEqual } from "../core/json.js";
import type { Logger } from "../core/logger.js";
import type { Metrics } from "../core/metrics.js";
import { isNotFound } from "../core/predicates.js";
import { type Origins, originsIn, restoreDigits } from "../core/restore-digits.js";
import type { Draft, Input, Kind, ObjectInit, Stored } from "../resource/kind.js";
import { describe, type ObjectRef, type StoredObject } from "../resource/metadata.js";
import { formatSelector, selectorIn } from "../resource/selector.js";
import { DEFAULT_BACKOFF } from "../retry/backoff.js";
import { retryOnConflict, type RetryOptions } from "../retry/retry.js";
import type { ApiBackend, ApiCall, WriteVerb } from "./backend.js";
import type { Connections } from "./transport/connections.js";
import { inDefaultContainer } from "./pods/default-container.js";
import { assertCommand, type EncodedExecOptions, type ExecOptions, type ExecResult } from "./pods/exec.js";
import { listAllPages } from "./list-watch.js";
import type {
  ApplyOptions,
  DeleteAllOptions,
  DeleteOptions,
  GetOptions,
  ListOptions,
  PatchOptions,
  RawRequest,
  UpdateOptions,
  WriteOptions,
} from "./options.js";
import { type EvictOptions, evictPod, type LogOptions, POD } from "./pods/logs-and-eviction.js";
import { type Caller, Requester, type RequesterSettings, type RequestOptions } from "./transport/requester.js";
import type { HttpRequest } from "./transport/transport.js";

/** A write that the server accepted and stored. */
export interface Write {
  readonly verb: "create" | "replace" | "apply" | "patch" | "delete";
  readonly kind: Kind;
  readonly ref: ObjectRef;
  readonly subresource: string | undefined;
  /** The object afterwards. A delete may answer with only the uid. */
  readonly object: StoredObject | undefined;
  readonly uid: string | undefined;
  /** Whether the object no longer exists. */
  readonly gone: boolean;
}

/** @internal */
export interface ClientParts extends Caller {
  readonly backend: ApiBackend;
  readonly connections: Connections;
  readonly namespace: string;
  readonly fieldManager: string;
  /** Called as a `get` is sent. What it returns gets the answer. */
  readonly beforeRead?: ((kind: Kind, ref: ObjectRef) => (live: StoredObject | undefined) => void) | undefined;
  readonly afterWrite?: ((write: Write) => void) | undefined;
}

/** Typed verbs for any kind, over shared connections. Get one from `createClient`. */
export class Client {
  /** @internal */
  readonly parts: ClientParts;

  /** @internal */
  constructor(parts: ClientParts) {
    this.parts = parts;
  }

  /** The namespace for an object or reference that names none: the context's, or the pod's. */
  get namespace(): string {
    return this.parts.namespace;
  }

  /** The object, or undefined when it does not exist. */
  async get<K extends Kind>(kind: K, ref: ObjectRef, options: GetOptions = {}): Promise<Stored<K> | undefined> {
    const afterRead = options.subresource ? undefined : this.parts.beforeRead?.(kind, this.#located(kind, ref));
    const live = (await this.#read(kind, ref, options, false)) as Stored<K> | undefined;
    afterRead?.(live);
    return live;
  }

  /** All matching objects as of one moment, fetched in pages. */
  list<K extends Kind>(kind: K, options: ListOptions = {}): Promise<{ items: Stored<K>[]; resourceVersion: string }> {
    return listAllPages(this, kind, options, (item) => item);
  }

  /** Creates the object. Fails with `AlreadyExists` if its name is in use. */
  async create<K extends Kind>(kind: K, object: NoInfer<Input<K>>, options: WriteOptions = {}): Promise<Stored<K>> {
    return this.#write("create", kind, refIn(object), complete(kind, object), options);
  }

  /** Overwrites the object. A stale `metadata.resourceVersion` is a conflict. */
  async replace<K extends Kind>(kind: K, object: NoInfer<Input<K>>, options: WriteOptions = {}): Promise<Stored<K>> {
    return this.#put(kind, holdsLargeInteger(object) ? await this.#withDigits(kind, object, options) : object, options);
  }

  /** Server-side apply: creates the object, or sets the fields given and drops those applied before. */
  async apply<K extends Kind>(kind: K, object: NoInfer<Input<K>>, options: ApplyOptions = {}): Promise<Stored<K>> {
    const body = complete(kind, { ...object, metadata: { ...object.metadata, managedFields: undefined } });
    return this.#write("apply", kind, refIn(object), body, options);
  }

  /** Patches the object. Put `metadata.resourceVersion` in a merge patch to guard it. */
  async patch<K extends Kind>(kind: K, ref: ObjectRef, options: PatchOptions): Promise<Stored<K>> {
    return this.#write("patch", kind, ref, options.body, options, options.type);
  }

  /**
   * Reads the object, lets `change` edit a copy, and writes that back, starting again on a conflict.
   * Nothing is written if `change` returns false or edits nothing. Undefined when the object does not exist.
   */
  update<K extends Kind>(
    kind: K,
    ref: ObjectRef,
    change: (draft: Draft<Stored<K>>) => boolean | void | Promise<boolean | void>,
    options: UpdateOptions = {},
  ): Promise<Stored<K> | undefined> {
    const attempt = async (): Promise<Stored<K> | undefined> => {
      const current = await this.get(kind, ref, options);
      if (!current) return undefined;
      const draft = cloneJson(current);
      const origins = originsIn(draft);
      if ((await change(draft as Draft<Stored<K>>)) === false || jsonEqual(current, draft)) return current;
      return this.#put(kind, origins ? await this.#withDigits(kind, draft, options, origins) : draft, options);
    };
    return retryOnConflict(attempt, { backoff: options.backoff ?? DEFAULT_BACKOFF, ...this.waits(options.signal) });
  }

  /** Asks for the object's deletion. False if it did not exist. Finalizers may keep it for a while. */
  async delete(kind: Kind, ref: ObjectRef, options: DeleteOptions = {}): Promise<boolean> {
    const { preconditions, propagationPolicy = "Background", gracePeriodSeconds, dryRun } = options;
    const body = { preconditions, propagationPolicy, gracePeriodSeconds, dryRun: dryRun ? ["All"] : undefined };
    const sent = this.#write("delete", kind, ref, body, { ...options, fieldManager: "" });
    return (await sent.catch(unlessNotFound)) !== undefined;
  }

  /** Asks for the deletion of every matching object in one namespace. It needs the verb `deletecollection`. */
  async deleteAll(kind: Kind, options: DeleteAllOptions = {}): Promise<void> {
    const {
      namespace = this.namespace,
      fieldSelector,
      propagationPolicy = "Background",
      gracePeriodSeconds,
      dryRun,
    } = options;
    const selection = { namespace, labelSelector: formatSelector(selectorIn(options)), fieldSelector };
    const body = { propagationPolicy, gracePeriodSeconds, dryRun: dryRun ? ["All"] : undefined };
    await this.parts.backend.deleteAll({ kind, selection, body, options }, this.parts);
  }

  /** Sets the replicas through the `scale` subresource. */
  async scale(
    kind: Kind,
    ref: ObjectRef,
    replicas: number,
    options: Omit<WriteOptions, "subresource"> = {},
  ): Promise<void> {
    if (!Number.isInteger(replicas) || replicas < 0) {
      throw new RangeError(`replicas is ${replicas}. Use a whole number from 0.`);
    }
    await this.patch(kind, ref, { ...options, type: "merge", subresource: "scale", body: { spec: { replicas } } });
  }

  /** Runs a program in a pod, and gives its output as bytes. */
  exec(
    pod: ObjectRef,
    command: readonly string[],
    options: ExecOptions & { readonly encoding: "buffer" },
  ): Promise<ExecResult<Uint8Array>>;
  /** Runs a program in a pod, with no shell, and waits for its end. Its stdout must be UTF-8. */
  exec(pod: ObjectRef, command: readonly string[], options?: ExecOptions): Promise<ExecResult>;
  async exec(
    pod: ObjectRef,
    command: readonly string[],
    options: EncodedExecOptions = {},
  ): Promise<ExecResult<string | Uint8Array>> {
    assertCommand(command);
    const ref = this.#located(POD, pod);
    const result = await inDefaultContainer(this, ref, options, (container) =>
      this.parts.backend.exec(ref, command, { ...options, container }, this.parts),
    );
    if (result.truncated) this.logger.warn("A command's output was cut at limitBytes", { pod: describe(POD, ref) });
    return result;
  }

  /** What a pod's container has logged so far. */
  async logs(pod: ObjectRef, options: LogOptions = {}): Promise<string> {
    const ref = this.#located(POD, pod);
    const output = await inDefaultContainer(this, ref, options, (container) =>
      this.parts.backend.logs(ref, { ...options, container }, this.parts),
    );
    const name = describe(POD, ref);
    output.assertWithinDefault(`The log of ${name}`);
    if (output.isCut) this.logger.warn("A log was cut at limitBytes. Use tailLines for its end", { pod: name });
    return output.text;
  }

  /** Asks for a pod's deletion, unless a disruption budget refuses, which gives false. True if the pod is gone already. */
  evict(pod: ObjectRef, options: EvictOptions = {}): Promise<boolean> {
    return evictPod(this, this.#located(POD, pod), options);
  }

  /** Any other request, with the same credentials, retries and errors. It gives parsed JSON, or else text. */
  async request(raw: RawRequest, options: RequestOptions = {}): Promise<unknown> {
    return this.parts.backend.request(raw, options, this.parts);
  }

  /** Ends every request and connection. */
  close(): Promise<void> {
    return this.parts.connections.close();
  }

  /** @internal */
  get clock(): Clock {
    return this.parts.requester.settings.clock;
  }

  /** @internal */
  get logger(): Logger {
    return this.parts.requester.settings.logger;
  }

  /** @internal */
  get metrics(): Metrics {
    return this.parts.requester.settings.metrics;
  }

  /** @internal Retry options that wait on this client's clock. */
  waits(signal?: AbortSignal): RetryOptions {
    return { signal, sleep: (delayMs, until) => sleep(delayMs, until, this.clock) };
  }

  /** @internal A client on the same connections. */
  derive(parts: Partial<ClientParts>, settings?: Partial<RequesterSettings>): Client {
    const requester = settings
      ? new Requester({ ...this.parts.requester.settings, ...settings })
      : this.parts.requester;
    return new Client({ ...this.parts, requester, ...parts });
  }

  /** @internal */
  fetch(request: HttpRequest, options: RequestOptions = {}): Promise<unknown> {
    return this.parts.requester.json(request, options, this.parts.scope);
  }

  /** @internal `signal` covers only the opening. The caller destroys the stream. */
  openStream(request: HttpRequest, options: RequestOptions): Promise<Readable> {
    return this.parts.requester.run(request, options, this.parts.scope, (reply) => reply.stream ?? Readable.from([]));
  }

  /** @internal Reads an object again, in the form of `exact-json.ts`. A conflict if it has left the version given. */
  async readExact(kind: Kind, seen: ObjectInit, options: GetOptions): Promise<StoredObject | undefined> {
    const ref = refIn(seen);
    const exact = await this.#read(kind, ref, options, true);
    const version = seen.metadata?.resourceVersion;
    if (!exact || !version || exact.metadata.resourceVersion === version) return exact;
    throw new ApiError({ code: 409, reason: "Conflict", message: `${describe(kind, ref)} has been modified` });
  }

  async #withDigits(kind: Kind, edited: ObjectInit, options: GetOptions, origins?: Origins): Promise<ObjectInit> {
    const stored = await this.readExact(kind, edited, options);
    return restoreDigits(describe(kind, refIn(edited)), edited, stored, origins);
  }

  #put(kind: Kind, object: ObjectInit, options: WriteOptions): Promise<StoredObject> {
    return this.#write("replace", kind, refIn(object), complete(kind, object), options);
  }

  #located(kind: Kind, { name, namespace }: ObjectRef): ObjectRef {
    return { name, namespace: kind.scope === "Namespaced" ? (namespace ?? this.namespace) : undefined };
  }

  #read(kind: Kind, ref: ObjectRef, options: GetOptions, exact: boolean): Promise<StoredObject | undefined> {
    const { subresource } = options;
    const call: ApiCall = { verb: "get", kind, ref: this.#located(kind, ref), subresource, exact, options };
    return this.parts.backend.call(call, this.parts).catch(unlessNotFound) as Promise<StoredObject | undefined>;
  }

  async #write(
    verb: WriteVerb,
    kind: Kind,
    given: ObjectRef,
    body: unknown,
    options: ApplyOptions,
    patchType?: ApiCall["patchType"],
  ): Promise<StoredObject> {
    const { dryRun, subresource, fieldManager = this.parts.fieldManager } = options;
    assertNotRounded(describe(kind, given), body);
    const ref = this.#located(kind, given);
    const call: ApiCall = { verb, kind, ref, subresource, patchType, body, fieldManager, options };
    const answer = (await this.parts.backend.call(call, this.parts)) as StoredObject & { details?: { uid?: string } };
    if (!dryRun && this.parts.afterWrite) {
      const object = answer.kind === kind.kind ? answer : undefined;
      const uid = object?.metadata.uid ?? answer.details?.uid;
      const gone = isGoneAfter(verb, object);
      this.parts.afterWrite({ verb, kind, ref: object?.metadata ?? ref, subresource, object, uid, gone });
    }
    return answer;
  }
}

/** The server answers the removal of the last finalizer, and some deletes, with the object that it has just removed. */
function isGoneAfter(verb: WriteVerb, object: StoredObject | undefined): boolean {
  if (!object) return verb === "delete";
  const { deletionTimestamp, deletionGracePeriodSeconds, finalizers } = object.metadata;
  if (deletionTimestamp === undefined) return verb === "delete";
  const heldBySpec = object.kind === "Namespace" && object.apiVersion === "v1";
  return !finalizers?.length && !deletionGracePeriodSeconds && !heldBySpec;
}

function refIn({ metadata }: ObjectInit): ObjectRef {
  return { name: metadata?.name ?? "", namespace: metadata?.namespace };
}

function complete(kind: Kind, object: ObjectInit): ObjectInit {
  return { ...object, apiVersion: object.apiVersion ?? kind.apiVersion, kind: object.kind ?? kind.kind };
}

/** For `catch`: a missing object becomes undefined. */
export function unlessNotFound(error: unknown): undefined {
  if (isNotFound(error)) return undefined;
  throw error;
}
