// Takes the requests of one `reconcileOnce` in the place of a connection. It records each write, and answers with what
// was sent. It defaults and validates only the kinds whose CRDs it was given.
import { duplexPair } from "node:stream";
import { PROTOCOL } from "../../runtime/client/pods/exec-session.js";
import type { HttpReply, HttpRequest } from "../../runtime/client/transport/transport.js";
import { acceptKeyFor } from "../../runtime/client/pods/websocket.js";
import { APPLIED_HASH } from "../../runtime/controller/children/desired-child.js";
import { JOB_TTL, ttlMarkOf } from "../../runtime/controller/children/finished-jobs.js";
import { IMMUTABLE_HASH, specOf } from "../../runtime/controller/children/immutable-spec.js";
import { APPLIED_BY, CHILD_OF } from "../../runtime/controller/children/child-owner.js";
import { OWNED_FOR } from "../../runtime/controller/children/recreate/dependents.js";
import { MANAGED_FIELDS } from "../../runtime/controller/children/recreate/successor.js";
import { cloneJson, formatPath, type JsonObject, valueAt } from "../../runtime/core/json.js";
import { isSecret, type Kind, type ObjectInit } from "../../runtime/resource/kind.js";
import type { ObjectMeta, ObjectRef, StoredObject, StringMap } from "../../runtime/resource/metadata.js";
import { selectorMatcher } from "../../runtime/resource/selector.js";
import { describeProblem, type Problem } from "../../runtime/schema/problem.js";
import { SAVED_WORKLOAD } from "../../runtime/workloads/annotations.js";
import { commandFor, type ExecCall, type ExecHandler } from "../control-plane/kubelet/exec-handler.js";
import { tailOf } from "../control-plane/kubelet/logs.js";
import { serveOverWebSocket } from "../control-plane/kubelet/websocket-exec.js";
import { parsePath, verbOf } from "./parse-request.js";
import type { GivenCrds } from "./given-crds.js";
import type { GivenObjects } from "./given-objects.js";
import { applyJsonPatch, applyMergePatch, type Operation } from "./patches.js";

/** An object of any kind. `instanceof` with a kind's class narrows it. */
export interface RecordedObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: ObjectMeta & { readonly name: string };
}

/** What a run asked for, each in order. */
export interface Asked {
  /** The bodies, with their names and owner. A Secret has its values in `data`, and decoded in `stringData`. */
  readonly applied: RecordedObject[];
  readonly created: RecordedObject[];
  /** The objects as each update or patch left them, without the resource's own status and finalizers. */
  readonly updated: RecordedObject[];
  /** The objects as they were, whether `prune` or `delete` took them. */
  readonly deleted: RecordedObject[];
  /** The names of pods. */
  readonly evicted: string[];
  readonly execs: ExecCall[];
}

export interface Answers {
  readonly exec: ExecHandler;
  readonly logs: Readonly<Record<string, string>>;
  readonly evict: (pod: string) => boolean;
}

interface Given {
  readonly objects: GivenObjects;
  readonly crds: GivenCrds;
}

interface Target {
  readonly kind: Kind;
  readonly ref: ObjectRef;
  readonly subresource: string | undefined;
  readonly query: URLSearchParams;
}

const OUR_MARKS = [APPLIED_BY, CHILD_OF, APPLIED_HASH, IMMUTABLE_HASH, JOB_TTL, MANAGED_FIELDS];

function json(code: number, body: unknown): HttpReply {
  return { code, headers: { "content-type": "application/json" }, text: JSON.stringify(body) };
}

function refusal(code: number, reason: string, { kind, ref }: Target, causes: object[] = []): HttpReply {
  return json(code, {
    kind: "Status",
    reason,
    message: `${kind.plural} "${ref.name}": ${reason}`,
    details: { causes },
  });
}

function invalid({ kind, metadata }: StoredObject, errors: readonly Problem[]): HttpReply {
  return json(422, {
    kind: "Status",
    reason: "Invalid",
    message: `${kind} "${metadata.name}" is invalid: ${errors.map(describeProblem).join("; ")}`,
    details: { causes: errors.map(({ path, message }) => ({ field: formatPath(path), message })) },
  });
}

/** The body as a test would write it: without its guards, and the marks that the runtime adds. */
function asWritten(body: StoredObject & { data?: StringMap }): RecordedObject {
  const unmarked = (map: StringMap = {}): StringMap | undefined => {
    const entries = Object.entries(map).filter(([key]) => !OUR_MARKS.includes(key));
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  };
  const { uid: _uid, resourceVersion: _version, labels, annotations, ...metadata } = body.metadata;
  const decoded = Object.entries(isSecret(body) ? (body.data ?? {}) : {}).map(
    ([key, value]) => [key, Buffer.from(value, "base64").toString()] as const,
  );
  const stringData = decoded.length > 0 ? Object.fromEntries(decoded) : undefined;
  const ttl = ttlMarkOf(body);
  return cloneJson({
    ...body,
    ...(ttl && { spec: { ...specOf(body), ttlSecondsAfterFinished: ttl.seconds } }),
    metadata: { ...metadata, labels: unmarked(labels), annotations: unmarked(annotations) },
    stringData,
  });
}

/** Whether it is a patch by which a replaced child's successor gets the old one's pods, or its fields' managers. */
function movesOwners(patch: unknown): boolean {
  return [OWNED_FOR, MANAGED_FIELDS].some((key) => valueAt(patch, ["metadata", "annotations", key]) !== undefined);
}

export class Recorder {
  readonly asked: Asked = { applied: [], created: [], updated: [], deleted: [], evicted: [], execs: [] };
  readonly #kinds: readonly Kind[];
  readonly #objects: GivenObjects;
  readonly #crds: GivenCrds;
  readonly #resource: StoredObject;
  readonly #answers: Answers;
  #last: Promise<unknown> = Promise.resolve();

  constructor(kinds: readonly Kind[], { objects, crds }: Given, resource: StoredObject, answers: Answers) {
    this.#crds = crds;
    this.#kinds = kinds;
    this.#objects = objects;
    this.#resource = resource;
    this.#answers = answers;
  }

  /** One at a time, so that each write builds on the one before. */
  take(request: HttpRequest): Promise<HttpReply> {
    const reply = this.#last.then(() => this.#answer(request));
    this.#last = reply.catch(() => undefined);
    return reply;
  }

  #answer(request: HttpRequest): HttpReply | Promise<HttpReply> {
    const target = this.#targetOf(request);
    const { kind, ref, subresource, query } = target;
    if (subresource === "exec") return this.#exec(request, target);
    if (subresource === "log") {
      return { code: 200, headers: {}, text: tailOf(this.#answers.logs[ref.name] ?? "", query) };
    }
    if (subresource === "eviction") return this.#evict(target);
    if (request.method !== "GET") return this.#write(request, target);
    if (ref.name) {
      const object = this.#objects.get(kind, ref);
      return object ? json(200, object) : refusal(404, "NotFound", target);
    }
    const selects = selectorMatcher(query.get("labelSelector") ?? "");
    const items = this.#objects.all(kind, ref.namespace).filter(({ metadata }) => selects(metadata.labels));
    return json(200, { metadata: { resourceVersion: "1" }, items });
  }

  #targetOf({ method, path: url }: HttpRequest): Target {
    const [path = "", search] = url.split("?");
    const { namespace, resource, name = "" } = parsePath(path);
    const [plural, subresource] = resource.split("/");
    const query = new URLSearchParams(search);
    const kind = this.#kinds.find((it) => it.plural === plural && new RegExp(`^/apis?/${it.apiVersion}/`).test(path));
    if (!kind || query.has("fieldSelector") || (method === "DELETE" && !name)) {
      throw new Error(`reconcileOnce cannot answer ${method} ${path}. Test this in a sandbox.`);
    }
    return { kind, ref: { name, namespace }, subresource, query };
  }

  async #write(request: HttpRequest, target: Target): Promise<HttpReply> {
    const { kind, ref, query, subresource } = target;
    const body = JSON.parse(request.body ?? "{}") as StoredObject & JsonObject;
    const verb = verbOf(request);
    const old = this.#objects.get(kind, verb === "create" ? { ...ref, name: body.metadata.name } : ref);
    if (verb === "create" && old) return refusal(409, "AlreadyExists", { ...target, ref: old.metadata });
    if (!old && verb !== "create" && verb !== "apply") return refusal(404, "NotFound", target);
    if (query.has("dryRun")) return json(200, old ?? body);

    if (old && verb === "delete") {
      this.#objects.remove(kind, ref);
      this.#record(this.asked.deleted, old);
      return json(200, { kind: "Status", details: { uid: old.metadata.uid } });
    }
    const asked = this.#objects.completed(kind, nextState(request, old, body, ref));
    const outcome = await this.#crds.write(kind, asked, {
      old,
      toStatus: subresource === "status",
      isApply: verb === "apply",
    });
    if (outcome.errors.length > 0) return invalid(asked, outcome.errors);
    const stored = this.#objects.put(kind, outcome.stored);
    // The patches of our finalizers name no field manager, and those of the status have no other part.
    const isOfStatus = stored.metadata.uid === this.#resource.metadata.uid && "status" in body;
    const isBookkeeping = verb === "patch" && (!query.has("fieldManager") || isOfStatus || movesOwners(body));
    if (verb === "apply") this.asked.applied.push(asWritten(body));
    else if (!isBookkeeping) this.#record(verb === "create" ? this.asked.created : this.asked.updated, stored);
    return json(200, stored);
  }

  /** The copy that guards a Job while it is replaced is the runtime's own affair. */
  #record(list: RecordedObject[], object: StoredObject): void {
    if (!object.metadata.labels?.[SAVED_WORKLOAD]) list.push(object);
  }

  #evict(target: Target): HttpReply {
    if (!this.#answers.evict(target.ref.name)) {
      return refusal(429, "TooManyRequests", target, [{ reason: "DisruptionBudget" }]);
    }
    this.asked.evicted.push(target.ref.name);
    this.#objects.remove(target.kind, target.ref);
    return json(201, { kind: "Status" });
  }

  #exec({ headers }: HttpRequest, { ref, query }: Target): HttpReply {
    const recording: ExecHandler = (call) => {
      this.asked.execs.push(call);
      return this.#answers.exec(call);
    };
    const call = {
      pod: ref.name,
      namespace: ref.namespace ?? "",
      container: query.get("container") ?? undefined,
      command: query.getAll("command"),
    };
    const [socket, farEnd] = duplexPair();
    void serveOverWebSocket(farEnd, commandFor(recording, call), { hasStdin: query.has("stdin") });
    const accepted = {
      "sec-websocket-accept": acceptKeyFor(headers["sec-websocket-key"] ?? ""),
      "sec-websocket-protocol": PROTOCOL.v5,
    };
    return { code: 101, headers: accepted, text: "", socket };
  }
}

function nextState(
  { method, headers }: HttpRequest,
  old: StoredObject | undefined,
  body: StoredObject,
  { namespace }: ObjectRef,
): ObjectInit {
  const type = method === "PATCH" ? (headers["content-type"] ?? "") : "whole";
  if (type.includes("json-patch")) return applyJsonPatch(old, body as unknown as Operation[]) as ObjectInit;
  if (type.includes("merge-patch")) return applyMergePatch(old, body) as ObjectInit;
  const { status } = (old ?? {}) as { status?: unknown };
  const metadata = { ...(type === "whole" ? {} : old?.metadata), ...body.metadata, namespace };
  return { status, ...body, metadata } as ObjectInit;
}
