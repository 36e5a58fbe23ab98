// Removes the record of a resource that has gone.
// Promise: nothing that the record lists is deleted, since nothing shows that anyone wanted that. The log names it all.
import { describe } from "../../resource/metadata.js";
import type { StoredRecord } from "../records/format.js";
import { describeInventory } from "../records/inventory.js";
import type { RecordStore } from "../records/record-store.js";
import { describeWithId, mayExist } from "../records/things.js";
import type { RunEnvironment } from "../run/run.js";

export async function dropRecord(env: RunEnvironment, store: RecordStore, record: StoredRecord): Promise<void> {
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
