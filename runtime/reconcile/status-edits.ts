import { type Client, unlessNotFound } from "../client/client.js";
import { type Clock, systemClock } from "../core/clock.js";
import { TerminalError } from "../core/errors.js";
import { digest, type JsonObject, jsonEqual, mergePatch } from "../core/json.js";
import { type ConditionInput, mergeCondition } from "../resource/conditions.js";
import { type Kind, resourceName, type StatusShape } from "../resource/kind.js";
import type { StoredObject } from "../resource/metadata.js";
import { DEFAULT_BACKOFF } from "../retry/backoff.js";
import { retryOnConflict } from "../retry/retry.js";

export type StatusOf<K extends Kind> = K["~types"]["status"];
export type ConditionOf<K extends Kind> = K["~types"]["condition"];

/** Top-level fields of a status. Each replaces the stored one whole, and `undefined` clears it. */
export type StatusFields<Status> = { readonly [P in keyof Status]?: Status[P] | undefined };

/** Edits to a status. They are replayed on the newer status if another writer gets in first. */
export interface StatusEditor<Status> {
  /** Sets fields. A function gets the status so far, for lists that other writers share. */
  set(fields: StatusFields<Status> | ((current: StatusFields<Status>) => StatusFields<Status>)): void;
}

/** Edits to a status that has `conditions`. */
export interface ConditionEditor<Status, Condition> extends StatusEditor<Status> {
  /** Adds or replaces the condition of this `type`. `lastTransitionTime` moves only when `status` changes. */
  setCondition(condition: ConditionInput<Condition>): void;
  removeCondition(type: string): void;
}

/** A status that the server did not store as sent, as when it drops a field that the schema lacks. */
export interface StatusEcho {
  readonly sent: string;
  readonly stored: string;
}

export interface StatusWrite {
  /** Undefined if the object is gone, or another has taken its name. */
  readonly object: StoredObject | undefined;
  /** The version that the write was made on. Undefined if nothing was written. */
  readonly base?: StoredObject;
  readonly echo?: StatusEcho | undefined;
}

type Edit = (status: JsonObject) => JsonObject;

const statusOf = (object: StoredObject): JsonObject => (object as { status?: JsonObject | null }).status ?? {};
const conditionsOf = (status: JsonObject): JsonObject[] => (status.conditions ?? []) as JsonObject[];

/** Gathers edits to one object's status, whatever its shape. */
export class StatusEdits {
  readonly #kind: Kind;
  readonly #object: StoredObject;
  readonly #clock: Clock;
  #edits: Edit[] = [];

  constructor(kind: Kind, object: StoredObject, clock: Clock = systemClock) {
    this.#kind = kind;
    this.#object = object;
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
      if (!subresource && typeof next.observedGeneration === "number")
        next.observedGeneration = status.observedGeneration;
      return next;
    });
  }

  setCondition(condition: JsonObject): void {
    const { subresource, conditionFields: fields } = this.#shape;
    if (!fields) throw new TerminalError(`The status of ${this.#kind.kind} has no conditions.`);
    const options = {
      fields,
      nowMs: this.#clock.now(),
      generation: subresource ? this.#object.metadata.generation : undefined,
    };
    const given = subresource ? condition : { ...condition, observedGeneration: undefined };
    this.#edits.push((status) => ({ ...status, conditions: mergeCondition(conditionsOf(status), given, options) }));
  }

  removeCondition(type: string): void {
    this.#edits.push((status) => {
      const conditions = conditionsOf(status).filter((condition) => condition.type !== type);
      return conditions.length === conditionsOf(status).length ? status : { ...status, conditions };
    });
  }

  /** One guarded write, or none if nothing would change. `reread` distrusts the object that the edits began with. */
  async write(
    client: Client,
    {
      signal,
      echo,
      reread = false,
    }: { signal?: AbortSignal | undefined; echo?: StatusEcho | undefined; reread?: boolean },
  ): Promise<StatusWrite> {
    const edits = [...this.#edits];
    const attempt = async (): Promise<StatusWrite> => {
      const base = reread ? await this.#live(client, signal) : this.#object;
      reread = true;
      if (!base) return { object: undefined };
      const stored = statusOf(base);
      const edited = edits.reduce((status, edit) => edit(status), stored);
      if (jsonEqual(stored, edited)) return { object: base, echo };
      const desired = { ...edited };
      for (const [key, empty] of Object.entries(this.#shape.initial ?? {})) desired[key] ??= empty;
      if (jsonEqual(stored, desired) || (echo && echo.stored === digest(stored) && echo.sent === digest(desired)))
        return { object: base, echo };

      const object = await this.#patch(client, base, desired, signal);
      if (!object || jsonEqual(statusOf(object), desired)) return { object, base };
      const replayed = edits.reduce((status, edit) => edit(status), statusOf(object));
      return { object, base, echo: { sent: digest(replayed), stored: digest(statusOf(object)) } };
    };
    const written = await retryOnConflict(attempt, { backoff: DEFAULT_BACKOFF, ...client.waits(signal) });
    this.#edits = this.#edits.slice(edits.length);
    return written;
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
      status: mergePatch(statusOf(base), desired),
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
