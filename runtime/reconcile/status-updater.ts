// The bases of generated status updaters, for code that has no controller.
import type { Client } from "../client/client.js";
import type { ConditionInput } from "../resource/conditions.js";
import type { Kind, Stored } from "../resource/kind.js";
import {
  type ConditionEditor,
  type ConditionOf,
  type StatusEditor,
  StatusEdits,
  type StatusFields,
  type StatusOf,
} from "./status-edits.js";

/** The base of a generated status updater. */
export class StatusUpdater<K extends Kind> implements Omit<StatusEditor<StatusOf<K>>, "flush"> {
  /** @internal */
  protected edits: StatusEdits;
  readonly #kind: K;

  protected constructor(kind: K, object: Stored<K>) {
    this.#kind = kind;
    this.edits = new StatusEdits(kind, object);
  }

  /** Sets top-level fields, and `undefined` clears one. A function gets the status so far. */
  set(fields: StatusFields<StatusOf<K>> | ((current: StatusFields<StatusOf<K>>) => StatusFields<StatusOf<K>>)): void {
    this.edits.set(fields);
  }

  /**
   * Sends the edits as one write, or none if they change nothing. Other writers' fields and conditions survive.
   * Undefined if the object is gone, or another has taken its name.
   */
  async write(
    client: Client,
    options: { readonly signal?: AbortSignal | undefined } = {},
  ): Promise<Stored<K> | undefined> {
    const written = await this.edits.write(client, options);
    if (written.was === "gone") return undefined;
    if (!this.edits.pending) this.edits = new StatusEdits(this.#kind, written.after);
    return written.after;
  }
}

/** The base of a generated status updater whose status has `conditions`. */
export class ConditionUpdater<K extends Kind>
  extends StatusUpdater<K>
  implements Omit<ConditionEditor<StatusOf<K>, ConditionOf<K>>, "flush">
{
  /** Adds or replaces the condition of this `type`. `lastTransitionTime` moves only when `status` changes. */
  setCondition(condition: ConditionInput<ConditionOf<K>>): void {
    this.edits.setCondition(condition);
  }

  /** Removes the condition of this `type`, if there is one. */
  removeCondition(type: string): void {
    this.edits.removeCondition(type);
  }
}
