// Promise: a status write is skipped only if the server is known to have that status.
// Race: a write whose reply was lost may have landed, and the cache may not show it yet. The next one then reads first.
import type { Client } from "../client/client.js";
import { findApiError } from "../core/errors.js";
import { jsonEqual } from "../core/json.js";
import type { ConditionLimits } from "../resource/conditions.js";
import type { Rewording, StatusEdits, StatusWrite } from "./status-edits.js";

/** What one resource's last status write leaves for the next. */
export class StatusMemory {
  #rewording: Rewording | undefined;
  /** Learnt from refusals. Generated code may lack them, or be older than the cluster's CRD. */
  #limits: ConditionLimits | undefined;
  /** Set while a write may have landed without our knowing. The cached status then proves nothing. */
  #inDoubt = false;

  async write(edits: StatusEdits, client: Client): Promise<StatusWrite> {
    try {
      return await this.#attempt(edits, client);
    } catch (error) {
      const limits = { ...this.#limits, ...limitsNamedIn(error) };
      if (jsonEqual(limits, this.#limits ?? {})) throw error;
      this.#limits = limits;
      return this.#attempt(edits, client);
    }
  }

  async #attempt(edits: StatusEdits, client: Client): Promise<StatusWrite> {
    const reread = this.#inDoubt;
    this.#inDoubt = true;
    const written = await edits.write(client, { rewording: this.#rewording, limits: this.#limits, reread });
    this.#inDoubt = false;
    this.#rewording = written.was === "gone" ? undefined : written.rewording;
    return written;
  }
}

function limitsNamedIn(refusal: unknown): ConditionLimits {
  const entries = (findApiError(refusal)?.causes ?? []).flatMap(({ field = "", message = "" }) => {
    const text = /^(?:status\.)?conditions\[\d+\]\.(reason|message)$/.exec(field)?.[1];
    const limit = /^Too long: \D*(\d+)/.exec(message)?.[1];
    return text && limit ? [[text, Number(limit)] as const] : [];
  });
  return Object.fromEntries(entries);
}
