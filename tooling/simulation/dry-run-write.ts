// One write to one object, as dry runs. The server knows nothing of the run's earlier writes, so each case asks it another way.
import { randomBytes, randomUUID } from "node:crypto";
import type { ApiCall } from "../../runtime/client/backend.js";
import { APPLIED_HASH, type ChildBody } from "../../runtime/controller/children/desired-child.js";
import { ONLY_IF_ABSENT } from "../../runtime/controller/children/apply-errors.js";
import { mergeBody } from "../../runtime/controller/children/repair/predict-apply.js";
import { ApiError } from "../../runtime/core/errors.js";
import { roundedCopy } from "../../runtime/core/exact-json.js";
import { type JsonObject, jsonEqual, valueAt } from "../../runtime/core/json.js";
import { isNotFound } from "../../runtime/core/predicates.js";
import { isSecret } from "../../runtime/resource/kind.js";
import { describe, type StoredObject } from "../../runtime/resource/metadata.js";
import { rebased } from "./named-lists.js";
import { entryAfter, nextState, scaled, scaleOf, type Whole } from "./next-state.js";
import { afterDelete, assertPossible, CannotSimulate, deletionOf } from "./simulated-server.js";
import type { Entry, WriteOutcome } from "./simulated-server.js";
import { withNextVersion } from "./versions.js";

const NO_VERSION = ONLY_IF_ABSENT.resourceVersion;
const ABSENT: Entry = { live: undefined, now: undefined };

/** A dry create has no version, which the runtime expects of every object. */
function asStored(made: Whole, uid = made.metadata.uid ?? randomUUID()): Whole {
  return { ...made, metadata: { ...made.metadata, uid, resourceVersion: NO_VERSION } };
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
    const isQuestion = call.options.dryRun && (!earlier || (call.verb === "create" && earlier.now));
    if (isQuestion && !isInNewNamespace) {
      const answer = await this.#ask(call);
      if (earlier) assertPossible(call, earlier.now);
      return { answer };
    }
    if (!earlier && !isInNewNamespace) return this.#first(listed);
    const entry = earlier ?? ABSENT;
    assertPossible(call, entry.now);
    if (call.verb === "delete") return deletionOf(call, entry);
    const { live, now, deleted } = entry;
    const next = await (live && now && !deleted
      ? this.#overLive(entry, live as Whole, now as Whole)
      : this.#asNew(entry, isInNewNamespace));
    return this.#outcome(entry, next);
  }

  #outcome(entry: Entry, next: Whole): WriteOutcome {
    const { verb, subresource, body } = this.#call;
    const now = withNextVersion(entry.now, next);
    const setsOwners = verb === "patch" && valueAt(body, ["metadata", "managedFields"]) !== undefined;
    const keepsContent = entry.now && differsOnlyInOwners(entry.now, now);
    const onlyAppliedBy = this.#replacesEarlier(entry) ? this.#applier : keepsContent ? entry.onlyAppliedBy : undefined;
    return {
      answer: subresource === "scale" ? scaleOf(now) : now,
      entry: { ...entryAfter(this.#call, entry, now), onlyAppliedBy, hasNewOwners: entry.hasNewOwners || setsOwners },
    };
  }

  /** Whether this is an apply that leaves nothing of the run's earlier changes to the content. */
  #replacesEarlier({ live, now, onlyAppliedBy }: Entry): boolean {
    if (this.#applier === undefined) return false;
    return (
      this.#applier === onlyAppliedBy || (live !== undefined && now !== undefined && differsOnlyInOwners(live, now))
    );
  }

  /** The server's view is still the true one. */
  async #first(listed: StoredObject | undefined): Promise<WriteOutcome> {
    const { verb, kind, ref, subresource, body } = this.#call;
    const answer = await this.#ask(this.#call);
    const { resourceVersion } = answer.metadata;
    const created = (): WriteOutcome => this.#outcome(ABSENT, asStored(answer));
    // A dry create has no version, but for one that it was sent.
    const isNew = verb === "apply" && (resourceVersion || NO_VERSION) === NO_VERSION;
    if (verb === "create" || isNew) return created();
    let live = listed;
    try {
      const isFresh = listed && !isSecret(listed) && listed.metadata.resourceVersion === resourceVersion;
      if (!live || !isFresh) live = await this.#ask({ verb: "get", kind, ref, options: {} });
    } catch (error) {
      if (verb === "apply" && isNotFound(error)) return created();
      unlessRefused(error);
      this.#warn(`It writes ${this.#name}, which could not be read to show the change.`);
      return { answer };
    }
    if (verb === "delete") return { answer, entry: afterDelete(live, body) };
    const now = subresource === "scale" ? scaled(live, answer) : answer;
    const outcome = this.#outcome({ live, now: live }, now);
    // Only the server knows the status of a scale.
    const { metadata } = outcome.answer as Whole;
    return subresource === "scale" ? { ...outcome, answer: { ...answer, metadata } } : outcome;
  }

  /** The object exists, and the run has changed it already. */
  async #overLive(entry: Entry, live: Whole, now: Whole): Promise<Whole> {
    const call = this.#call;
    if (call.subresource === "scale") {
      return scaled(now, await this.#askAbout("replace", scaleOf(nextState(call, entry))));
    }
    // The server knows nothing of a status that the run has written.
    const withStatus = (next: Whole): Whole =>
      jsonEqual(next.status, live.status) ? { ...next, status: now.status } : next;
    if (this.#replacesEarlier(entry)) {
      return withStatus(await (entry.hasNewOwners ? this.#applyOverTaken(withOwnersOf(now, live)) : this.#ask(call)));
    }
    const wanted = call.verb === "apply" ? undefined : this.#patched(entry);
    const next = await (wanted ? this.#askAbout("replace", wanted) : this.#mergedByServer(live, now));
    return call.subresource ? { ...now, status: next.status } : withStatus(next);
  }

  /** The server can only merge with the live object. The same difference is made to ours, and a refusal is in doubt too. */
  async #mergedByServer(live: Whole, now: Whole): Promise<Whole> {
    const partOf = (object: Whole): unknown => (this.#call.subresource ? object.status : contentOf(object));
    if (!jsonEqual(partOf(live), partOf(now))) {
      this.#warn(`It writes ${this.#name} twice in ways that only the server can merge, so the result is an estimate.`);
    }
    return rebased(live, now, await this.#ask(this.#call)) as Whole;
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

  /** Undefined for a patch that only the server can work out. */
  #patched(entry: Entry): Whole | undefined {
    try {
      return nextState(this.#call, entry);
    } catch (error) {
      if (error instanceof CannotSimulate) return undefined;
      throw error;
    }
  }

  /**
   * The server would judge an apply by the live owners, and so keep the fields that the run has taken over, for
   * `takesOver` or a repair. `taken` is the live object with its new owners.
   */
  async #applyOverTaken(taken: Whole): Promise<Whole> {
    // The server still does the rest, as only it knows which maps are atomic. It refuses if a taken field clashes.
    const merged = (await this.#ask(this.#call).catch(unlessRefused)) ?? taken;
    const body = roundedCopy(this.#call.body) as ChildBody;
    const { object } = mergeBody(withOwnersOf(taken, merged), body, this.#applier ?? "");
    // The server takes this for an update, and would name other owners than an apply does.
    return withOwnersOf(taken, await this.#askAbout("replace", object));
  }

  #askAbout(verb: "create" | "replace", body: object): Promise<Whole> {
    const { options } = this.#call;
    return this.#ask({ ...this.#call, verb, patchType: undefined, body, options: { ...options, force: false } });
  }
}

/** Without what changes though a write changes nothing that a later one builds on. */
function contentOf(object: StoredObject): JsonObject {
  return { ...object, metadata: { ...object.metadata, resourceVersion: null, managedFields: null }, status: null };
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
