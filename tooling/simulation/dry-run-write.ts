// One write to one object, as dry runs. The server knows nothing of the run's earlier writes, so each case asks it another way.
import { randomBytes, randomUUID } from "node:crypto";
import type { ApiCall } from "../../runtime/client/backend.js";
import { APPLIED_HASH, type ChildBody } from "../../runtime/controller/children/body.js";
import { appliedFields } from "../../runtime/controller/children/field-sets.js";
import { mergeBody } from "../../runtime/controller/children/repair/merge.js";
import { ApiError } from "../../runtime/core/errors.js";
import { roundedCopy } from "../../runtime/core/exact-json.js";
import { type JsonObject, jsonEqual } from "../../runtime/core/json.js";
import { isSecret } from "../../runtime/resource/kind.js";
import { describe, type StoredObject } from "../../runtime/resource/metadata.js";
import { rebased } from "./named-lists.js";
import { entryAfter, nextState, scaled, scaleOf, type Whole } from "./next-state.js";
import { afterDelete, assertExistence, CannotSimulate, deletionOf } from "./simulated-server.js";
import type { Entry, WriteOutcome } from "./simulated-server.js";

const ABSENT: Entry = { live: undefined, now: undefined };

/** A dry create has no version, which the runtime expects of every object. */
function asStored(made: Whole, uid = made.metadata.uid ?? randomUUID()): Whole {
  return { ...made, metadata: { ...made.metadata, uid, resourceVersion: "1" } };
}

function withOwnersOf({ metadata: { managedFields } }: StoredObject, object: Whole): Whole {
  return { ...object, metadata: { ...object.metadata, managedFields } };
}

/** For `catch`: the server's refusal becomes undefined. */
function unlessRefused(error: unknown): undefined {
  if (error instanceof ApiError) return undefined;
  throw error;
}

export class DryRunWrite {
  readonly #call: ApiCall;
  readonly #ask: (call: ApiCall) => Promise<Whole>;
  readonly #warn: (caveat: string) => void;
  readonly #name: string;
  /** The manager, if this is an apply to the object itself. */
  readonly #applier: string | undefined;

  constructor(call: ApiCall, ask: (call: ApiCall) => Promise<unknown>, warn: (caveat: string) => void) {
    this.#call = call;
    this.#ask = ask as (call: ApiCall) => Promise<Whole>;
    this.#warn = warn;
    this.#name = describe(call.kind, call.ref);
    this.#applier = call.verb === "apply" && !call.subresource ? (call.fieldManager ?? "") : undefined;
  }

  /** `earlier` is what the run has made of the object so far, and `listed` what the snapshot has. */
  async after(
    earlier: Entry | undefined,
    listed: StoredObject | undefined,
    isInNewNamespace: boolean,
  ): Promise<WriteOutcome> {
    const call = this.#call;
    // The server validates a create before it looks at the name, and that is what a dry create asks for.
    const isQuestion = call.options.dryRun && (!earlier || call.verb === "create");
    if (isQuestion && !isInNewNamespace) return { answer: await this.#ask(call) };
    if (!earlier && !isInNewNamespace) return this.#first(listed);
    const entry = earlier ?? ABSENT;
    assertExistence(call, entry.now);
    if (call.verb === "delete") return deletionOf(call, entry);
    const { live, now, deleted } = entry;
    const isOnlyApplied = this.#applier !== undefined && this.#applier === entry.onlyAppliedBy;
    if (isOnlyApplied && live) return this.#outcome(entry, await this.#ask(call), true);
    const next = await (live && now && !deleted
      ? this.#overLive(entry, live as Whole, now as Whole)
      : this.#asNew(entry, isInNewNamespace));
    return this.#outcome(entry, next, false);
  }

  #outcome(entry: Entry, now: Whole, isFirst: boolean): WriteOutcome {
    const answer = this.#call.subresource === "scale" ? scaleOf(now) : now;
    const onlyAppliedBy = isFirst ? this.#applier : undefined;
    return { answer, entry: { ...entryAfter(this.#call, entry, now), onlyAppliedBy } };
  }

  /** The server's view is still the true one. */
  async #first(listed: StoredObject | undefined): Promise<WriteOutcome> {
    const { verb, kind, ref, subresource, body } = this.#call;
    const answer = await this.#ask(this.#call);
    const { resourceVersion } = answer.metadata;
    if (verb === "create" || (verb === "apply" && !resourceVersion)) {
      return this.#outcome(ABSENT, asStored(answer), true);
    }
    const isFresh = listed && !isSecret(listed) && listed.metadata.resourceVersion === resourceVersion;
    const live = isFresh ? listed : await this.#ask({ verb: "get", kind, ref, options: {} }).catch(unlessRefused);
    if (!live) {
      this.#warn(`It writes ${this.#name}, which could not be read to show the change.`);
      return { answer };
    }
    if (verb === "delete") return { answer, entry: afterDelete(live, body) };
    const now = subresource === "scale" ? scaled(live, answer) : answer;
    return { ...this.#outcome({ live, now: live }, now, true), answer };
  }

  /** The object exists, and the run has changed it already. */
  async #overLive(entry: Entry, live: Whole, now: Whole): Promise<Whole> {
    const call = this.#call;
    if (call.subresource === "scale")
      return scaled(now, await this.#askAbout("replace", scaleOf(nextState(call, entry))));
    const wanted = call.verb === "apply" ? await this.#appliedOverTaken(live, now) : this.#patched(entry);
    const answer = await (wanted ? this.#askAbout("replace", wanted) : this.#ask(call));
    if (!wanted && !jsonEqual(partOf(live, call), partOf(now, call))) {
      this.#warn(`It writes ${this.#name} twice in ways that only the server can merge, so the result is an estimate.`);
    }
    // The server merged with the live object. The same difference is made to ours.
    const next = wanted ? answer : (rebased(live, now, answer) as Whole);
    if (call.subresource) return { ...now, status: next.status };
    // The server knows nothing of a status that the run has written.
    const whole = jsonEqual(next.status, live.status) ? { ...next, status: now.status } : next;
    // It took a whole object for an update, and would name other owners than an apply does.
    return wanted && call.verb === "apply" ? withOwnersOf(now, whole) : whole;
  }

  /** The cluster has no such object, or has one that the run has deleted. So the server is asked about a create. */
  async #asNew(entry: Entry, isInNewNamespace: boolean): Promise<Whole> {
    const before = entry.now as Whole | undefined;
    const wanted = nextState(this.#call, entry);
    const stored = (made: Whole): Whole => asStored(made, before?.metadata.uid);
    if (isInNewNamespace) this.#warn("The server could not check what goes into a namespace that does not exist yet.");
    // A create is refused for what the server itself has added to a Job, and says nothing of such a change.
    if (before && (this.#call.subresource || differsOnlyInBookkeeping(before, wanted))) return stored(wanted);
    const { uid: _uid, resourceVersion: _version, managedFields: _fields, ...metadata } = wanted.metadata;
    const name = metadata.name ?? `${metadata.generateName}xxxxx`;
    if (isInNewNamespace) return stored({ ...wanted, metadata: { ...wanted.metadata, name } });

    // The old object still has the name. What the server derives from the stand-in's name is changed back.
    const standIn = entry.live ? `${name.slice(0, -8)}x${randomBytes(4).toString("hex").slice(1)}` : name;
    const renamed = <T>(value: T): T => JSON.parse(JSON.stringify(value).replaceAll(standIn, name)) as T;
    const body = { ...wanted, metadata: { ...metadata, name: standIn } };
    const made = await this.#askAbout("create", body).catch((error: unknown) => {
      throw error instanceof ApiError ? new ApiError(renamed({ ...error, message: error.message })) : error;
    });
    return stored(renamed(made));
  }

  /** Undefined for a strategic patch that only the server can work out. */
  #patched(entry: Entry): Whole | undefined {
    try {
      return nextState(this.#call, entry);
    } catch (error) {
      if (error instanceof CannotSimulate) return undefined;
      throw error;
    }
  }

  /**
   * The server would judge an apply by the owners in `live`, and so keep the fields that the run has just taken over,
   * for `takesOver` or a repair. Undefined if it has taken none.
   */
  async #appliedOverTaken(live: Whole, now: Whole): Promise<Whole | undefined> {
    const manager = this.#applier;
    if (manager === undefined) return undefined;
    const hasTaken = !jsonEqual(appliedFields(manager, live.metadata), appliedFields(manager, now.metadata));
    if (!hasTaken || !differsOnlyInOwners(live, now)) return undefined;
    // The server still does the rest, as only it knows which maps are atomic. It refuses if a taken field clashes.
    const merged = (await this.#ask(this.#call).catch(unlessRefused)) ?? now;
    return mergeBody(withOwnersOf(now, merged), roundedCopy(this.#call.body) as ChildBody, manager).object as Whole;
  }

  #askAbout(verb: "create" | "replace", body: object): Promise<Whole> {
    const { options } = this.#call;
    return this.#ask({ ...this.#call, verb, patchType: undefined, body, options: { ...options, force: false } });
  }
}

/** What this write builds on. */
function partOf(object: Whole, { subresource }: ApiCall): unknown {
  return subresource ? object.status : contentOf(object);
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
