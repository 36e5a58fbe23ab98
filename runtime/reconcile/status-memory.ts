// Promise: a status write is skipped only if the server is known to have that status.
// Race: a write whose reply was lost may have landed, and the cache may not show it yet. The next one then reads first.
import type { Client } from "../client/client.js";
import type { Rewording, StatusEdits, StatusWrite } from "./status-edits.js";

/** What one resource's last status write leaves for the next. */
export class StatusMemory {
  #rewording: Rewording | undefined;
  /** Set while a write may have landed without our knowing. The cached status then proves nothing. */
  #inDoubt = false;

  async write(edits: StatusEdits, client: Client): Promise<StatusWrite> {
    const reread = this.#inDoubt;
    this.#inDoubt = true;
    const written = await edits.write(client, { rewording: this.#rewording, reread });
    this.#inDoubt = false;
    this.#rewording = written.was === "gone" ? undefined : written.rewording;
    return written;
  }
}
