import { randomUUID } from "node:crypto";
import type { Client, Write } from "../../client/client.js";
import type { CancelScope } from "../../client/requester.js";
import { sharedAbortController } from "../../core/async.js";
import { TerminalError } from "../../core/errors.js";
import type { Logger } from "../../core/logger.js";
import type { EventRecorder } from "../../events/recorder.js";
import type { Kind } from "../../resource/kind.js";
import { keyOf, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import type { Definition } from "../define/definition.js";
import type { Rewrite } from "../tracking/hot-loop.js";
import type { KindCache } from "../../cache/kind-cache.js";
import { type Owner, type Read, readId, type Watched } from "../tracking/resource-state.js";

/** What all runs of one controller share. */
export interface RunEnvironment {
  readonly definition: Definition;
  /** Carries the controller's field manager and its fence against lost leadership. */
  readonly client: Client;
  readonly logger: Logger;
  readonly events: EventRecorder;
  readonly deps: unknown;
  readonly primary: KindCache;
  /** By `kindId`. */
  readonly watched: ReadonlyMap<string, Watched>;
}

export interface Unready {
  readonly reason: string;
  readonly message: string;
}

/** Ends a run that can only wait. Its subscriptions start the next one, so there is no backoff. */
export class Waiting extends Error {
  override readonly name = "Waiting";
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** Ends a run whose view is out of date. It is retried quietly. */
export class Superseded extends Error {
  override readonly name = "Superseded";
}

export function kindId(kind: Kind): string {
  return `${kind.apiVersion} ${kind.kind}`;
}

/** One run of one resource: what it read and wrote, and whether it may still act. */
export class Run implements CancelScope {
  readonly env: RunEnvironment;
  readonly owner: Owner;
  /** The resource, as the user's code gets it. */
  object: StoredObject;
  /** For the runtime's own writes, which go on after the user's code has ended. */
  readonly ownClient: Client;
  readonly writes: Write[] = [];
  readonly rewrites: Rewrite[] = [];
  reads: Owner["reads"];
  lists: Owner["lists"];
  /** The children that were applied or kept. */
  childIds: Set<string> | undefined;
  unready: Unready | undefined;
  #abortReason: Error | undefined;
  #controller: AbortController | undefined;
  #ended: Error | undefined;
  #cancels: Set<(reason: Error) => void> | undefined;
  #client: Client | undefined;
  #log: Logger | undefined;

  constructor(env: RunEnvironment, owner: Owner, object: StoredObject) {
    this.env = env;
    this.owner = owner;
    this.object = object;
    const { afterWrite } = env.client.parts;
    this.ownClient = env.client.derive({
      afterWrite: (write) => {
        afterWrite?.(write);
        this.writes.push(write);
      },
    });
  }

  /** For the user's code. Its requests end with the run. */
  get client(): Client {
    return (this.#client ??= this.ownClient.derive({ scope: this }));
  }

  get log(): Logger {
    const { name, namespace } = this.object.metadata;
    return (this.#log ??= this.env.logger.child({ namespace, name, reconcileID: randomUUID() }));
  }

  get signal(): AbortSignal {
    this.#controller ??= sharedAbortController();
    if (this.#abortReason) this.#controller.abort(this.#abortReason);
    return this.#controller.signal;
  }

  get aborted(): boolean {
    return this.#abortReason !== undefined;
  }

  /** A controller that reads its own kind may have subscribed the resource to itself. */
  get readOfSelf(): Read | undefined {
    const watched = this.reads && this.env.watched.get(kindId(this.env.definition.kind));
    return watched && this.reads?.get(readId(watched, this.owner.key));
  }

  /** Asks the user's code to finish. It can still write. */
  abort(reason: Error): void {
    this.#abortReason ??= reason;
    this.#controller?.abort(reason);
  }

  /** Ends the user's requests, and refuses later ones. */
  end(reason: Error): void {
    this.#ended ??= reason;
    for (const cancel of this.#cancels ?? []) cancel(reason);
  }

  onCancel(cancel: (reason: Error) => void): () => void {
    if (this.#ended) cancel(this.#ended);
    else (this.#cancels ??= new Set()).add(cancel);
    return () => this.#cancels?.delete(cancel);
  }

  assertLive(): void {
    if (this.#ended) throw this.#ended;
  }

  /** The compiler checks declarations. This holds for code that gets round it. */
  watchedFor(kind: Kind, list: "owns" | "reads" | "writes" | "workloads"): Watched {
    this.assertLive();
    const watched = this.env.watched.get(kindId(kind));
    const { definition } = this.env;
    const declared =
      list === "reads" ? [kind] : list === "workloads" ? definition.workloads.map((it) => it.kind) : definition[list];
    if (watched && declared.some((it) => kindId(it) === kindId(kind))) return watched;
    throw new TerminalError(`Declare ${kind.kind} in the controller's ${list}.`);
  }

  /** Fills in the resource's own namespace. */
  resolve(kind: Kind, ref: string | ObjectRef): ObjectRef {
    const { name, namespace: given } = typeof ref === "string" ? { name: ref, namespace: undefined } : ref;
    if (kind.scope === "Cluster") return { name };
    const namespace = given || this.object.metadata.namespace;
    if (namespace) return { name, namespace };
    throw new TerminalError(`Give the namespace of ${kind.kind} ${name}: a ${this.object.kind} has none of its own.`);
  }

  /** Subscribes to an object. Of two reads the first counts, so that a change between them starts another run. */
  subscribe(watched: Watched, ref: ObjectRef, object: StoredObject | undefined): Read {
    this.assertLive();
    const key = keyOf(ref);
    const id = readId(watched, key);
    let read = (this.reads ??= new Map<string, Read>()).get(id);
    if (!read) {
      this.reads.set(id, (read = { watched, key, version: object?.metadata.resourceVersion }));
      watched.addKey(key, this.owner);
    }
    return read;
  }

  noteRewrite(id: string, before: StoredObject | undefined, after: StoredObject | undefined, status = false): void {
    const changed = before && after && before.metadata.resourceVersion !== after.metadata.resourceVersion;
    if (changed) this.rewrites.push({ id, before, after, status });
  }
}
