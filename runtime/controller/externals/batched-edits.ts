// Promise: edits of a resource's things that wait for the same turn share one write, and one that throws fails alone.
// Each write holds the whole record, so one for each edit would cost the square of the number of things.
import { randomUUID } from "node:crypto";
import type { ResourceRecord } from "../records/resource-record.js";
import type { Thing } from "../records/things.js";

export type Edit = (things: readonly Thing[]) => readonly Thing[];

interface Batch {
  /** Each edit, with what it threw when it was last made. */
  readonly edits: Map<Edit, { readonly error: unknown } | undefined>;
  readonly stored: Promise<void>;
}

export class BatchedEdits {
  readonly #record: () => ResourceRecord;
  /** The batch whose turn has yet to come. */
  #open: Batch | undefined;

  constructor(record: () => ResourceRecord) {
    this.#record = record;
  }

  /** Resolves once the edit is stored. It may be made again, on newer things. */
  async make(edit: Edit): Promise<void> {
    this.#open ??= this.#newBatch();
    const { edits, stored } = this.#open;
    edits.set(edit, undefined);
    await stored;
    const failure = edits.get(edit);
    if (failure) throw failure.error;
  }

  #newBatch(): Batch {
    const edits: Batch["edits"] = new Map();
    const close = (): void => {
      if (this.#open?.edits === edits) this.#open = undefined;
    };
    const store = (): Promise<void> =>
      this.#record().change((entries) => {
        close();
        const { id = randomUUID(), things = [] } = entries.externals ?? {};
        return { ...entries, externals: { id, things: makeAll(edits, things) } };
      });
    return { edits, stored: Promise.resolve().then(store).finally(close) };
  }
}

function makeAll(edits: Batch["edits"], before: readonly Thing[]): readonly Thing[] {
  let things = before;
  for (const edit of edits.keys()) {
    try {
      things = edit(things);
      edits.set(edit, undefined);
    } catch (error) {
      edits.set(edit, { error });
    }
  }
  return things;
}
