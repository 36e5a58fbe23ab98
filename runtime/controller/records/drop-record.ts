// Removes the record of a resource that has gone.
// Promise: nothing that the record lists is deleted, since nothing shows that anyone wanted that. The log names it all.
import type { Logger } from "../../core/logger.js";
import { describe } from "../../resource/metadata.js";
import type { Definition } from "../define/definition.js";
import type { StoredRecord, Subject } from "./format.js";
import { describeInventory } from "./inventory.js";
import type { RecordStore } from "./record-store.js";
import { describeWithId, mayExist } from "./things.js";

interface Environment {
  readonly definition: Definition;
  readonly logger: Logger;
  readonly inventories?: { resourceGone?(resource: Subject): Promise<void> } | undefined;
}

export async function dropRecord(env: Environment, store: RecordStore, record: StoredRecord): Promise<void> {
  const { externals, inventory } = record.entries;
  const object = describe(env.definition.kind, record.resource);
  const things = externals?.things.filter(mayExist).map(describeWithId).join(", ");
  if (things) {
    const message = "A resource has gone, and its outside things were not deleted. Delete them by hand, or adopt them";
    env.logger.error(message, { object, things });
  }
  const children = describeInventory(inventory).join(", ");
  if (children) {
    const message = "A resource has gone without deleting its children. Delete those that are left by hand";
    env.logger.error(message, { object, children });
  }
  if (inventory) await env.inventories?.resourceGone?.(record.resource);
  await store.remove(record);
}
