// Promise: edits land on the object that they were made for, and keep what other writers put in its status.
// Race: another writer gets in first, or a new object takes the name. So the write carries the version that it was
// made on, and after a conflict the edits are replayed on the live object, if that has the same uid.
import { type Client, unlessNotFound } from "../client/client.js";
import { type Clock, systemClock } from "../core/clock.js";
import { TerminalError } from "../core/errors.js";
import { digest, type JsonObject, jsonEqual } from "../core/json.js";
import { type ConditionInput, mergeCondition, withinLimits } from "../resource/conditions.js";
import { type Kind, resourceName, type StatusShape } from "../resource/kind.js";
import type { StoredObject } from "../resource/metadata.js";
import { DEFAULT_BACKOFF } from "../retry/backoff.js";
import { retryOnConflict } from "../retry/retry.js";
import { statusOf, statusPatch } from "./status-patch.js";

export type StatusOf<K extends Kind> = K["~types"]["status"];
export type ConditionOf<K extends Kind> = K["~types"]["condition"];

/** Top-level fields of a status. Each replaces the stored one whole, and `undefined` clears it. */
export type StatusFields<Status> = { readonly [P in keyof Status]?: Status[P] | undefined };

/** Edits to a status. They are replayed on the newer status if another writer gets in first. */
export interface StatusEditor<Status> {
  /** Sets fields. A function gets the status so far, for lists that other writers share. */
  set(fields: StatusFields<Status> | ((current: StatusFields<Status>) => StatusFields<Status>)): void;
  /** Writes the edits so far, to show progress during a long run. */
  flush(): Promise<void>;
}

/** Edits to a status that has `conditions`. */
export interface ConditionEditor<Status, Condition> extends StatusEditor<Status> {
  /** Adds or replaces the condition of this `type`. `lastTransitionTime` moves only when `status` changes. */
  setCondition(condition: ConditionInput<Condition>): void;
  removeCondition(type: string): void;
}

/** Digests of a status that the server did not store as sent, as when it drops a field that the schema lacks. */
export interface Rewording {
  readonly sent: string;
  readonly stored: string;
}

/** What came of a write. `gone` also covers a new object of the same name. */
export type StatusWrite =
  | { readonly was: "gone" }
  | { readonly was: "needless"; readonly after: StoredObject; readonly rewording: Rewording | undefined }
  | {
      readonly was: "sent";
      readonly before: StoredObject;
      readonly after: StoredObject;
      readonly rewording: Rewording | undefined;
    };

export interface StatusWriteOptions {
  readonly signal?: AbortSignal | undefined;
  /** From the last write. Sending that status again would change nothing. */
  readonly rewording?: Rewording | undefined;
  /** Distrusts the object that the edits began with. */
  readonly reread?: boolean;
}

type Edit = (status: JsonObject) => JsonObject;

const conditionsOf = (status: JsonObject): JsonObject[] => (status.conditions ?? []) as JsonObject[];

/** Gathers edits to one object's status, whatever its shape. */
export class StatusEdits {
  readonly #kind: Kind;
  readonly #object: StoredObject;
  readonly #clock: Clock;
  /** The object as the last write left it. */
  #base: StoredObject;
  #edits: Edit[] = [];

  constructor(kind: Kind, object: StoredObject, clock: Clock = systemClock) {
    this.#kind = kind;
    this.#object = object;
    this.#base = object;
    this.#clock = clock;
  }

  get pending(): boolean {
    return this.#edits.length > 0;
  }

  get #shape(): StatusShape {
    if (this.#kind.statusShape) return this.#kind.statusShape;
    throw new TerminalError(`${this.#kind.kind} has no status. Add one to its CRD and generate again.`);
  }

  set(fields: JsonObject | ((current: JsonObject) => JsonObject)): void {
    const { subresource } = this.#shape;
    this.#edits.push((status) => {
      const next = { ...status, ...(typeof fields === "function" ? fields(status) : fields) };
      // Without the subresource each write raises the generation, so this field could never catch up.
      if (!subresource && typeof next.observedGeneration === "number") {
        next.observedGeneration = status.observedGeneration;
      }
      return next;
    });
  }

  setCondition(condition: JsonObject): void {
    const { subresource, conditionFields: fields, conditionLimits } = this.#shape;
    if (!fields) throw new TerminalError(`The status of ${this.#kind.kind} has no conditions.`);
    const options = {
      fields,
      nowMs: this.#clock.now(),
      generation: subresource ? this.#object.metadata.generation : undefined,
    };
    const given = subresource ? condition : { ...condition, observedGeneration: undefined };
    this.#edits.push((status) => {
      const cut = withinLimits(given, conditionLimits ?? {});
      return { ...status, conditions: mergeCondition(conditionsOf(status), cut, options) };
    });
  }

  removeCondition(type: string): void {
    this.#edits.push((status) => {
      const conditions = conditionsOf(status).filter((condition) => condition.type !== type);
      return conditions.length === conditionsOf(status).length ? status : { ...status, conditions };
    });
  }

  /** One guarded write, or none if nothing would change. */
  async write(client: Client, options: StatusWriteOptions): Promise<StatusWrite> {
    const edits = [...this.#edits];
    const replay: Edit = (stored) => edits.reduce((status, edit) => edit(status), stored);
    let reread = options.reread ?? false;
    const attempt = async (): Promise<StatusWrite> => {
      const base = reread ? await this.#live(client, options.signal) : this.#base;
      reread = true;
      return base ? this.#writeOn(client, base, replay, options) : { was: "gone" };
    };
    const written = await retryOnConflict(attempt, { backoff: DEFAULT_BACKOFF, ...client.waits(options.signal) });
    this.#edits = this.#edits.slice(edits.length);
    if (written.was !== "gone") this.#base = written.after;
    return written;
  }

  async #writeOn(
    client: Client,
    before: StoredObject,
    replay: Edit,
    { signal, rewording }: StatusWriteOptions,
  ): Promise<StatusWrite> {
    const needless = { was: "needless", after: before, rewording } as const;
    const stored = statusOf(before);
    const edited = replay(stored);
    if (jsonEqual(stored, edited)) return needless;
    const desired = { ...edited };
    for (const [key, empty] of Object.entries(this.#shape.initial ?? {})) desired[key] ??= empty;
    if (jsonEqual(stored, desired)) return needless;
    if (rewording && rewording.stored === digest(stored) && rewording.sent === digest(desired)) return needless;

    const after = await this.#patch(client, before, desired, signal);
    if (!after) return { was: "gone" };
    const answered = statusOf(after);
    if (jsonEqual(answered, desired)) return { was: "sent", before, after, rewording: undefined };
    return { was: "sent", before, after, rewording: { sent: digest(replay(answered)), stored: digest(answered) } };
  }

  /** `/status` ignores a uid, so the version is the guard, and the uid is compared here. */
  async #live(client: Client, signal: AbortSignal | undefined): Promise<StoredObject | undefined> {
    const live = await client.get(this.#kind, this.#object.metadata, { signal });
    return live?.metadata.uid === this.#object.metadata.uid ? live : undefined;
  }

  async #patch(
    client: Client,
    base: StoredObject,
    desired: JsonObject,
    signal?: AbortSignal,
  ): Promise<StoredObject | undefined> {
    const body = {
      metadata: { resourceVersion: base.metadata.resourceVersion },
      status: await statusPatch(client, this.#kind, base, desired, signal),
    };
    const subresource = this.#shape.subresource ? "status" : undefined;
    const object = await client
      .patch(this.#kind, base.metadata, { type: "merge", body, subresource, signal })
      .catch(unlessNotFound);
    if (object || !(await this.#live(client, signal))) return object;
    throw new Error(
      `The cluster's CRD ${resourceName(this.#kind)} has no status subresource. Install the one that the code was generated from.`,
    );
  }
}
