// One dry write to one object. The server knows nothing of the run's earlier ones, so each case asks it another way.
import { randomBytes, randomUUID } from "node:crypto";
import jsonPatch, { type Operation } from "fast-json-patch";
import type { HttpReply, HttpRequest } from "../../runtime/client/transport/transport.js";
import { APPLIED_HASH, type ChildBody } from "../../runtime/controller/children/desired-child.js";
import { appliedFields } from "../../runtime/controller/children/field-sets.js";
import { mergeBody } from "../../runtime/controller/children/repair/merge.js";
import { cloneJson, type JsonObject, jsonEqual, valueAt } from "../../runtime/core/json.js";
import { isSecret } from "../../runtime/resource/kind.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";
import { applyMergePatch } from "./patches.js";
import { parsePath, verbOf } from "./parse-request.js";
import { rebased } from "./named-lists.js";

export type Ask = (request: HttpRequest) => Promise<HttpReply>;

export type Deletion = "alone" | "with-dependents";

/** An object that the run has written. */
export interface Entry {
  /** As the cluster has it. Undefined if it does not. */
  readonly live: StoredObject | undefined;
  /** As the run has left it. */
  readonly now: StoredObject | undefined;
  /** How the run has deleted it, if it has. */
  readonly deleted?: Deletion;
  /** Set if all that the run did to it was applies by this manager. The next of those replaces them whole. */
  readonly appliedBy?: string | undefined;
}

export interface Asked {
  readonly request: HttpRequest;
  readonly body: unknown;
  readonly collection: string;
  /** Undefined with a `generateName`. */
  readonly name: string | undefined;
  readonly subresource: string | undefined;
  readonly query: URLSearchParams;
}

interface Outcome {
  readonly reply: HttpReply;
  /** Undefined if the write was refused. */
  readonly entry?: Entry;
}

type Whole = StoredObject & JsonObject;

const JSON_HEADERS = { accept: "application/json", "content-type": "application/json" };

export const isSuccess = ({ code }: HttpReply): boolean => code >= 200 && code < 300;
const objectIn = ({ text }: HttpReply): Whole => JSON.parse(text) as Whole;

export function answered(body: unknown, code = 200): HttpReply {
  return { code, headers: { "content-type": "application/json" }, text: JSON.stringify(body) };
}

export function notFound(name: string | undefined): HttpReply {
  return answered({ kind: "Status", reason: "NotFound", message: `"${name}" not found` }, 404);
}

export function deletionOf({ body }: HttpRequest): Deletion {
  return valueAt(JSON.parse(body || "{}"), ["propagationPolicy"]) === "Orphan" ? "alone" : "with-dependents";
}

/** A dry create has no version, which the runtime expects of every object. */
function asStored(made: Whole): Whole {
  return { ...made, metadata: { ...made.metadata, uid: made.metadata.uid ?? randomUUID(), resourceVersion: "1" } };
}

export class DryWrite {
  readonly #asked: Asked;
  readonly #ask: Ask;
  readonly #doubt: (doubt: string) => void;

  constructor(asked: Asked, ask: Ask, doubt: (doubt: string) => void) {
    this.#asked = asked;
    this.#ask = ask;
    this.#doubt = doubt;
  }

  /** `earlier` is what the run has made of the object so far, and `listed` what the snapshot has. */
  async after(
    earlier: Entry | undefined,
    listed: StoredObject | undefined,
    isNewNamespace: (namespace: string | undefined) => boolean,
  ): Promise<Outcome> {
    const { request, collection, name } = this.#asked;
    const verb = verbOf(request);
    const isInNewNamespace = isNewNamespace(parsePath(`${collection}/x`).namespace);
    if (!earlier && !isInNewNamespace) return this.#first(listed);
    const entry = earlier ?? { live: undefined, now: undefined };
    if (entry.now && verb === "create") {
      return { reply: answered({ kind: "Status", reason: "AlreadyExists", message: `"${name}" already exists` }, 409) };
    }
    if (!entry.now && verb !== "create" && verb !== "apply") return { reply: notFound(name) };
    if (verb === "delete") {
      return { reply: answered({ kind: "Status" }), entry: { ...entry, now: undefined, deleted: deletionOf(request) } };
    }
    if (entry.live && entry.now && !entry.deleted) {
      return this.#overLive(entry.live, entry.now as Whole, entry.appliedBy);
    }
    return this.#asNew(entry, isInNewNamespace);
  }

  /** The server's view is still the true one. */
  async #first(listed: StoredObject | undefined): Promise<Outcome> {
    const { request, subresource } = this.#asked;
    const verb = verbOf(request);
    const reply = await this.#ask(request);
    if (!isSuccess(reply)) return { reply };
    const answer = objectIn(reply);
    if (reply.code === 201 || verb === "create") {
      const now = asStored(answer);
      return { reply: answered(now, 201), entry: { live: undefined, now, appliedBy: this.#applier } };
    }
    const isFresh = listed && !isSecret(listed) && listed.metadata.resourceVersion === answer.metadata.resourceVersion;
    const live = isFresh ? listed : await this.#readLive();
    if (!live) this.#doubt(`It writes ${this.#path}, which could not be read to show the change.`);
    if (!live) return { reply };
    if (verb === "delete") return { reply, entry: { live, now: undefined, deleted: deletionOf(request) } };
    const now = subresource === "scale" ? scaled(live, answer) : answer;
    return { reply, entry: { live, now, appliedBy: this.#applier } };
  }

  /** The object exists, and the run has changed it already. */
  async #overLive(live: StoredObject, now: Whole, appliedBy: string | undefined): Promise<Outcome> {
    const { request, subresource } = this.#asked;
    const wanted =
      subresource === "scale" ? undefined : (this.#patchedHere(now) ?? (await this.#appliedHere(live, now)));
    const reply = await this.#ask(wanted ? this.#whole("PUT", request.path.split("?")[0] ?? "", wanted) : request);
    if (!isSuccess(reply)) return { reply };
    const answer = objectIn(reply);
    const outcome = (next: StoredObject): Outcome => ({
      reply: subresource === "scale" ? reply : answered(next),
      entry: { live, now: next },
    });
    if (subresource === "scale") return outcome(scaled(now, answer));
    if (subresource === "status") return outcome({ ...now, status: answer.status } as Whole);
    if (this.#replaces(appliedBy)) return { reply, entry: { live, now: answer, appliedBy } };
    if (wanted && this.#applier !== undefined) {
      // The server took it for an update, and would name other owners than an apply does.
      return outcome({ ...answer, metadata: { ...answer.metadata, managedFields: now.metadata.managedFields } });
    }
    if (!wanted) {
      // Only the server can apply, and it did so to the live object. The same difference is made to ours.
      if (!jsonEqual(contentOf(live), contentOf(now))) this.#doubtMerge();
      return outcome(rebased(live, now, answer) as Whole);
    }
    return outcome(
      jsonEqual(answer.status, (live as Whole).status) ? ({ ...answer, status: now.status } as Whole) : answer,
    );
  }

  /** The cluster has no such object, or has one that the run has deleted. So the server is asked about a create. */
  async #asNew(entry: Entry, isInNewNamespace: boolean): Promise<Outcome> {
    const { body, subresource } = this.#asked;
    const before = entry.now as Whole | undefined;
    const isFirst = !before || this.#replaces(entry.appliedBy);
    const wanted = (isFirst ? body : this.#patchedOrMerged(before)) as Whole;
    const outcome = (made: Whole): Outcome => {
      const now = asStored({ ...made, metadata: { ...made.metadata, ...(before && { uid: before.metadata.uid }) } });
      return { reply: answered(now), entry: { ...entry, now, appliedBy: isFirst ? this.#applier : undefined } };
    };
    if (isInNewNamespace) this.#doubt("The server could not check what goes into a namespace that does not exist yet.");
    if (before && subresource) return outcome(subresource === "scale" ? scaled(before, body as Whole) : wanted);
    // A create is refused for what the server itself has added to a Job, and says nothing of such a change.
    if (before && differsOnlyInBookkeeping(before, wanted)) return outcome(wanted);
    if (isInNewNamespace) {
      const { namespace } = parsePath(this.#path);
      return outcome({
        ...wanted,
        metadata: {
          ...wanted.metadata,
          name: wanted.metadata.name ?? `${wanted.metadata.generateName}xxxxx`,
          namespace,
        },
      });
    }

    // The old object still has the name. What the server derives from the stand-in's name is changed back.
    const { uid: _uid, resourceVersion: _version, managedFields: _fields, name, ...metadata } = wanted.metadata;
    const standIn = entry.live ? `${name.slice(0, -8)}x${randomBytes(4).toString("hex").slice(1)}` : name;
    const reply = await this.#ask(
      this.#whole("POST", this.#asked.collection, { ...wanted, metadata: { ...metadata, name: standIn } }),
    );
    const renamed = { ...reply, text: reply.text.replaceAll(standIn, name) };
    return isSuccess(reply) ? outcome(objectIn(renamed)) : { reply: renamed };
  }

  get #path(): string {
    return `${this.#asked.collection}/${encodeURIComponent(this.#asked.name ?? "")}`;
  }

  /** The manager, if this is an apply to the object itself. */
  get #applier(): string | undefined {
    const { request, subresource, query } = this.#asked;
    return verbOf(request) === "apply" && !subresource ? (query.get("fieldManager") ?? "") : undefined;
  }

  #replaces(appliedBy: string | undefined): boolean {
    return appliedBy !== undefined && appliedBy === this.#applier;
  }

  #doubtMerge(): void {
    this.#doubt(`It writes ${this.#path} twice in ways that only the server can merge, so the result is an estimate.`);
  }

  #patchedOrMerged(object: Whole): unknown {
    const patched = this.#patchedHere(object);
    if (patched) return patched;
    this.#doubtMerge();
    return rebased(undefined, object, this.#asked.body);
  }

  async #readLive(): Promise<StoredObject | undefined> {
    const reply = await this.#ask({ method: "GET", path: this.#path, headers: JSON_HEADERS });
    return isSuccess(reply) ? objectIn(reply) : undefined;
  }

  /** Undefined for an apply or a strategic patch, which only the server can work out. */
  #patchedHere(object: Whole): unknown {
    const { request, body } = this.#asked;
    const type = request.headers["content-type"] ?? "";
    if (request.method !== "PATCH") return body;
    if (type.includes("/merge-patch")) return applyMergePatch(object, body);
    if (!type.includes("json-patch")) return undefined;
    // Nobody else writes to our copy, so every test holds.
    return jsonPatch.applyPatch(
      cloneJson(object),
      (body as Operation[]).filter(({ op }) => op !== "test"),
    ).newDocument;
  }

  /**
   * The server would judge an apply by the owners in `live`, and so keep the fields that the run has just taken over.
   * Undefined if it has taken none.
   */
  async #appliedHere(live: StoredObject, now: Whole): Promise<unknown> {
    const manager = this.#applier;
    if (manager === undefined) return undefined;
    const hasTaken = !jsonEqual(appliedFields(manager, live.metadata), appliedFields(manager, now.metadata));
    if (!hasTaken || !differsOnlyInOwners(live, now)) return undefined;
    // The server still does the rest, as only it knows which maps are atomic. It refuses if a taken field clashes.
    const reply = await this.#ask(this.#asked.request);
    const merged = isSuccess(reply) ? objectIn(reply) : now;
    const { managedFields } = now.metadata;
    return mergeBody(
      { ...merged, metadata: { ...merged.metadata, managedFields } },
      this.#asked.body as ChildBody,
      manager,
    ).object;
  }

  #whole(method: "PUT" | "POST", path: string, object: unknown): HttpRequest {
    const manager = new URLSearchParams({ fieldManager: this.#asked.query.get("fieldManager") ?? "" });
    return { method, path: `${path}?${manager.toString()}`, headers: JSON_HEADERS, body: JSON.stringify(object) };
  }
}

/** Without what changes though a write changes nothing that a later one builds on. */
function contentOf(object: StoredObject): JsonObject {
  return { ...object, metadata: { ...object.metadata, managedFields: null }, status: null };
}

/** A write that takes fields over also removes the hash of the last apply. */
function differsOnlyInOwners(before: StoredObject, after: StoredObject): boolean {
  const unhashed = (object: StoredObject): JsonObject => {
    const annotations = { ...object.metadata.annotations, [APPLIED_HASH]: "" };
    return contentOf({ ...object, metadata: { ...object.metadata, annotations, generation: 0 } });
  };
  return jsonEqual(unhashed(before), unhashed(after));
}

/** Finalizers, or the owners of fields and the annotation that held them. */
function differsOnlyInBookkeeping(before: Whole, after: Whole): boolean {
  const { finalizers, managedFields, annotations } = after.metadata;
  return jsonEqual({ ...before, metadata: { ...before.metadata, finalizers, managedFields, annotations } }, after);
}

function scaled(object: StoredObject, scale: Whole): Whole {
  return applyMergePatch(object, { spec: { replicas: valueAt(scale, ["spec", "replicas"]) ?? 0 } }) as Whole;
}
