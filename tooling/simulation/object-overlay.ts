// The cluster as one run sees it: the objects that were there before, with the run's own writes laid over them.
// Promise: nothing is stored, each write builds on the one before, and what cannot be worked out is refused by name.
import type { ApiBackend, ApiCall, DeleteAllCall, ListCall, Page } from "../../runtime/client/backend.js";
import { objectPath } from "../../runtime/client/paths.js";
import type { Caller, RequestOptions } from "../../runtime/client/transport/requester.js";
import { parseExact } from "../../runtime/core/exact-json.js";
import { cloneJson, compareText } from "../../runtime/core/json.js";
import { type Kind, kindId, type ObjectId, objectId } from "../../runtime/resource/kind.js";
import { describe, keyOf, type StoredObject } from "../../runtime/resource/metadata.js";
import { selectorMatcher } from "../../runtime/resource/selector.js";
import { scaleOf } from "./next-state.js";
import { afterDelete, CannotSimulate, type Entry, notFound } from "./simulated-server.js";
import type { SimulatedServer, Written } from "./simulated-server.js";
import { assertNotStale } from "./versions.js";

export interface OverlayListener {
  /** Hears of each refusal, also of one that the run's code catches. */
  onRefused(what: string): void;
  /** `object` is as the write left it, or for a delete as it was. */
  onWrite?(call: ApiCall, object: StoredObject): void;
}

/** As over HTTP, nothing is sent for a run that has ended. */
function assertNotCancelled({ signal }: RequestOptions, { scope }: Caller): void {
  signal?.throwIfAborted();
  const reasons: Error[] = [];
  scope?.onCancel((reason) => reasons.push(reason))();
  if (reasons[0]) throw reasons[0];
}

export class ObjectOverlay implements ApiBackend {
  readonly #server: SimulatedServer;
  readonly #listener: OverlayListener;
  readonly #entries = new Map<ObjectId, Entry>();
  /** Of the kinds that the run has written. */
  readonly #plurals = new Set<string>();
  /** What the run has deleted, and finalizers hold. */
  readonly #held = new Map<ObjectId, StoredObject>();
  #lastWrite: Promise<unknown> = Promise.resolve();

  constructor(server: SimulatedServer, listener: OverlayListener) {
    this.#server = server;
    this.#listener = listener;
  }

  get entries(): Entry[] {
    return [...this.#entries.values()];
  }

  readonly written: Written = ({ kind, ref }) => this.#entries.get(objectId(kind, ref));

  /** `found`, without what the run has written, and with those of its results that belong there. */
  over(kind: Kind, found: readonly StoredObject[], belongs: (object: StoredObject) => boolean): StoredObject[] {
    const results = this.entries.flatMap(({ now }) => (now && kindId(now) === kindId(kind) && belongs(now) ? now : []));
    return [...found.filter(({ metadata }) => !this.written({ kind, ref: metadata })), ...results];
  }

  /** Only the controllers of its finalizers know how long a deleted object stays. So a look for one is in doubt. */
  doubtHeld(kind: Kind, belongs: (object: StoredObject) => boolean): void {
    for (const object of this.#held.values()) {
      if (kindId(object) !== kindId(kind) || !belongs(object)) continue;
      try {
        this.#server.warn(
          `It deletes ${describe(kind, object.metadata)} and looks for it, while finalizers may hold it.`,
        );
      } catch (error) {
        if (error instanceof CannotSimulate) this.#listener.onRefused(error.what);
        throw error;
      }
    }
  }

  call(call: ApiCall, caller: Caller): Promise<unknown> {
    const { verb, kind, ref, subresource, options } = call;
    const work = async (): Promise<unknown> => {
      // It throws for a name that could not be sent.
      if (verb !== "create") objectPath(kind, ref, subresource);
      if (verb !== "delete") this.doubtHeld(kind, ({ metadata }) => objectId(kind, metadata) === objectId(kind, ref));
      const answer = await (verb === "get" ? this.#get(call, caller) : this.#write(call, caller));
      return call.exact ? parseExact(JSON.stringify(answer)) : cloneJson(answer);
    };
    return verb === "get" ? this.#answer(options, caller, work) : this.#inTurn(options, caller, work);
  }

  list<T>(call: ListCall, adopt: (item: StoredObject) => T, caller: Caller): Promise<Page<T>> {
    return this.#answer(call.options, caller, async () => {
      const { items, metadata } = await this.#list(call, caller);
      return { items: items.map((item) => adopt(cloneJson(item))), metadata };
    });
  }

  deleteAll(call: DeleteAllCall, caller: Caller): Promise<unknown> {
    const { kind, selection, body, options } = call;
    return this.#inTurn(options, caller, async () => {
      await this.#server.deleteAll(call, caller);
      if (options.dryRun) return;
      const listed = await this.#list({ kind, page: {}, options: selection }, caller).catch(() =>
        this.#server.warn(`It deletes many ${kind.plural}, which could not be listed.`),
      );
      for (const item of listed?.items ?? []) {
        const one: ApiCall = { verb: "delete", kind, ref: item.metadata, body, options };
        this.#keep(one, afterDelete((this.written(one) ?? { live: item }).live, body));
      }
    });
  }

  readonly exec: ApiBackend["exec"] = (pod, command, options, caller) =>
    this.#answer(options, caller, () => this.#server.exec(pod, command, options, caller));

  readonly logs: ApiBackend["logs"] = (pod, options, caller) =>
    this.#answer(options, caller, () => this.#server.logs(pod, options, caller));

  readonly request: ApiBackend["request"] = (raw, options, caller) =>
    this.#answer(options, caller, async () => {
      const answer = await this.#server.request(raw, options, caller);
      const isRead = (raw.method ?? "GET") === "GET";
      if (isRead && [...this.#plurals].some((plural) => raw.path.includes(`/${plural}`))) {
        this.#server.warn("A read by client.request does not show what the run wrote before it.");
      }
      return answer;
    });

  async #answer<T>(options: RequestOptions, caller: Caller, work: () => Promise<T>): Promise<T> {
    assertNotCancelled(options, caller);
    try {
      return await work();
    } catch (error) {
      if (error instanceof CannotSimulate) this.#listener.onRefused(error.what);
      throw error;
    }
  }

  #inTurn<T>(options: RequestOptions, caller: Caller, work: () => Promise<T>): Promise<T> {
    const writing = this.#lastWrite.then(() => this.#answer(options, caller, work));
    this.#lastWrite = writing.catch(() => undefined);
    return writing;
  }

  async #get(call: ApiCall, caller: Caller): Promise<unknown> {
    const entry = this.written(call);
    if (!entry || !["status", "scale", undefined].includes(call.subresource)) return this.#server.call(call, caller);
    if (!entry.now) throw notFound(call);
    return call.subresource === "scale" ? scaleOf(entry.now) : entry.now;
  }

  async #list(call: ListCall, caller: Caller): Promise<Page<StoredObject>> {
    const { kind, page, options } = call;
    const { items, metadata } = await this.#server.list(call, (item) => item, caller);
    const selects = selectorMatcher(options.labelSelector);
    const isInScope = ({ metadata: { namespace } }: StoredObject): boolean =>
      kind.scope === "Cluster" || (options.namespace ?? namespace) === namespace;
    if (options.fieldSelector && this.over(kind, [], isInScope).length > 0) {
      this.#server.warn("A list by a field selector may not show what the run wrote before it.");
    }
    this.doubtHeld(kind, (it) => isInScope(it) && selects(it.metadata.labels));
    const all = this.over(kind, items, (it) => !page.continue && isInScope(it) && selects(it.metadata.labels));
    return { items: all.sort((a, b) => compareText(keyOf(a.metadata), keyOf(b.metadata))), metadata };
  }

  async #write(call: ApiCall, caller: Caller): Promise<unknown> {
    assertNotStale(call, this.written(call));
    const { answer, entry } = await this.#server.write(call, this.written, caller);
    if (entry && !call.options.dryRun) this.#keep(call, entry);
    return answer;
  }

  #keep(call: ApiCall, entry: Entry): void {
    const object = entry.now ?? this.written(call)?.now ?? entry.live;
    if (!object) return;
    this.#entries.set(objectId(call.kind, object.metadata), entry);
    if (!entry.now && object.metadata.finalizers?.length) this.#held.set(objectId(call.kind, object.metadata), object);
    this.#plurals.add(call.kind.plural);
    this.#listener.onWrite?.(call, object);
  }
}
