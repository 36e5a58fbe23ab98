// What one run's dry writes would have made of the cluster. Its reads see that, and each later write builds on it.
import type { HttpReply, HttpRequest, Send } from "../../runtime/client/transport/transport.js";
import { isObject, type JsonObject } from "../../runtime/core/json.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";
import { selectorMatcher } from "../../runtime/resource/selector.js";
import { parsePath, verbOf } from "./parse-request.js";
import { reachesBeyondServer } from "./force-dry-run.js";
import { answered, type Ask, deletionOf, DryWrite, type Entry, isSuccess, notFound } from "./dry-write.js";
import type { SecretValues } from "./secret-values.js";
import type { Snapshot } from "./snapshot.js";

/** What a run asked of a pod. It is listed, and not done. */
export interface Action {
  readonly verb: string;
  readonly target: string;
}

export class DryWorld {
  readonly actions: Action[] = [];
  /** What the server could not be asked about. */
  readonly doubts = new Set<string>();
  readonly #line: Send;
  readonly #snapshot: Snapshot;
  readonly #onStopped: (why: string) => void;
  /** By the object's path. */
  readonly #entries = new Map<string, Entry>();
  #lastWrite: Promise<unknown> = Promise.resolve();

  /** `onStopped` hears of a request whose answer cannot be known. */
  constructor(line: Send, snapshot: Snapshot, secrets: SecretValues, onStopped: (why: string) => void) {
    this.#line = secrets.listeningTo(line);
    this.#snapshot = snapshot;
    this.#onStopped = onStopped;
  }

  get entries(): Entry[] {
    return [...this.#entries.values()];
  }

  has(path: string): boolean {
    return this.#entries.has(path);
  }

  at(path: string): StoredObject | undefined {
    return this.#entries.get(path)?.now;
  }

  objects(): StoredObject[] {
    return this.entries.flatMap(({ now }) => now ?? []);
  }

  readonly send: Send = (request, cancellation) => {
    const ask: Ask = (sent) => this.#line(sent, cancellation);
    const [path = "", search] = request.path.split("?");
    const query = new URLSearchParams(search);
    const { resource, name, namespace } = parsePath(path);
    const [, subresource] = resource.split("/");
    const target = [namespace, name].filter(Boolean).join("/");
    if (reachesBeyondServer(request)) {
      this.actions.push({ verb: subresource ?? "connect", target: `${target}: ${query.getAll("command").join(" ")}` });
      this.#onStopped(`it depends on the answer to its ${subresource} in ${target}`);
      return Promise.reject(new Error("A preview does not reach into pods."));
    }
    if (subresource === "eviction") {
      this.actions.push({ verb: "evict", target });
      return Promise.resolve(answered({ kind: "Status" }));
    }
    if (request.method === "GET" || request.method === "HEAD") return this.#read(request, path, query, ask);
    if (query.has("dryRun") || (request.method === "DELETE" && request.body?.includes('"dryRun"'))) return ask(request);
    const writing = this.#lastWrite.then(() => this.#write(request, path, query, ask));
    this.#lastWrite = writing.catch(() => undefined);
    return writing;
  };

  async #read(request: HttpRequest, path: string, query: URLSearchParams, ask: Ask): Promise<HttpReply> {
    const { collection, name, resource } = parsePath(path);
    if (name) {
      const entry = /\/(?!status)/.test(resource) ? undefined : this.#entries.get(`${collection}/${name}`);
      return entry ? (entry.now ? answered(entry.now) : notFound(name)) : ask(request);
    }
    if (request.watch) return ask(request);
    // The list is taken whole, so that it can be edited, and so that its Secrets' values are known.
    const reply = await ask({ ...request, receive: undefined });
    if (!isSuccess(reply)) return reply;
    const text = this.#entries.size > 0 ? this.#listWithWrites(reply.text, path, query) : reply.text;
    request.receive?.()(Buffer.from(text));
    return { ...reply, text: request.receive ? "" : text };
  }

  #listWithWrites(text: string, path: string, query: URLSearchParams): string {
    const isInList = ([its]: readonly [string, Entry]): boolean =>
      [its, its.replace(/\/namespaces\/[^/]+(?=\/[^/]+\/)/, "")].some(
        (it) => it.slice(0, it.lastIndexOf("/")) === path,
      );
    const touched = [...this.#entries].filter(isInList).map(([, entry]) => entry);
    if (touched.length === 0) return text;
    if (query.has("fieldSelector")) {
      this.doubts.add("A list by a field selector may not show what the run wrote before it.");
    }
    const list = JSON.parse(text) as JsonObject & { items: StoredObject[] };
    const gone = new Set(touched.map(({ live }) => live?.metadata.uid));
    const selects = selectorMatcher(query.get("labelSelector") ?? "");
    const added = query.has("continue")
      ? []
      : touched.flatMap(({ now }) => (now && selects(now.metadata.labels) ? now : []));
    return JSON.stringify({
      ...list,
      items: [...list.items.filter(({ metadata }) => !gone.has(metadata.uid)), ...added],
    });
  }

  async #write(request: HttpRequest, path: string, query: URLSearchParams, ask: Ask): Promise<HttpReply> {
    const { collection, name: inPath, resource } = parsePath(path);
    const [, subresource] = resource.split("/");
    const body: unknown = JSON.parse(request.body || "{}");
    if (verbOf(request) === "delete" && !inPath) return this.#deleteAll(request, collection, query, ask);
    const isReview = /^\/apis\/auth(entication|orization)\.k8s\.io\//.test(path);
    if (isReview || !["status", "scale", undefined].includes(subresource)) {
      if (!isReview) this.doubts.add(`It writes ${resource}, whose effect is not shown.`);
      return ask(request);
    }
    const name = inPath ?? (isObject(body) ? (body as Partial<StoredObject>).metadata?.name : undefined);
    const key = `${collection}/${name}`;
    const write = new DryWrite({ request, body, collection, name, subresource, query }, ask, (doubt) =>
      this.doubts.add(doubt),
    );
    const { reply, entry } = await write.after(this.#entries.get(key), this.#snapshot.at(key), (its) =>
      this.#isMadeHere(its),
    );
    const written = entry?.now ?? entry?.live;
    if (entry && written) this.#entries.set(`${collection}/${written.metadata.name}`, entry);
    else if (entry) this.#entries.delete(key);
    return reply;
  }

  #isMadeHere(namespace: string | undefined): boolean {
    const entry = this.#entries.get(`/api/v1/namespaces/${namespace}`);
    return entry !== undefined && entry.live === undefined;
  }

  async #deleteAll(request: HttpRequest, collection: string, query: URLSearchParams, ask: Ask): Promise<HttpReply> {
    const reply = await ask(request);
    if (!isSuccess(reply)) return reply;
    const listed = await this.#read({ method: "GET", path: request.path, headers: {} }, collection, query, ask);
    if (!isSuccess(listed)) this.doubts.add(`It deletes many of ${collection}, which could not be listed.`);
    const {
      apiVersion,
      kind = "",
      items = [],
    } = JSON.parse(listed.text) as Partial<StoredObject> & { items?: StoredObject[] };
    for (const item of items) {
      const path = `${collection}/${item.metadata.name}`;
      const { live } = this.#entries.get(path) ?? {
        live: { ...item, apiVersion, kind: kind.replace(/List$/, "") } as StoredObject,
      };
      if (live) this.#entries.set(path, { live, now: undefined, deleted: deletionOf(request) });
      else this.#entries.delete(path);
    }
    return reply;
  }
}
