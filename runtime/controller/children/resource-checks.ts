// Checks, before a write to a child, that the run still knows what the resource asks for.
import { jsonEqual } from "../../core/json.js";
import { contentOf, type StoredObject } from "../../resource/metadata.js";
import { Superseded } from "../define/interruptions.js";
import type { Parent } from "./parent.js";

/** A write for a resource that is going could undo an orphaning delete. `latest` is its newest known state. */
export function assertResourceStays({ object }: Parent, latest: StoredObject | undefined): void {
  if (latest?.metadata.uid === object.metadata.uid && !latest.metadata.deletionTimestamp) return;
  throw new Superseded("the resource is being deleted");
}

/** Someone else's change to a child may follow from a newer state of the resource, which this run must not undo. */
export function assertResourceUnchanged(parent: Parent, latest: StoredObject | undefined): void {
  assertResourceStays(parent, latest);
  const known = parent.objectAsWritten;
  if (latest === known || jsonEqual(intentOf(known), latest && intentOf(latest))) return;
  throw new Superseded("the resource has changed");
}

/** The resource as the server has it now. The next run starts from that. */
export async function readResource({ cluster, definition, object }: Parent): Promise<StoredObject | undefined> {
  const live = await cluster.client.get(definition.kind, object.metadata);
  if (live) cluster.resources.noteLive(live);
  return live;
}

function intentOf(resource: StoredObject): object {
  const { labels, annotations } = resource.metadata;
  return { ...contentOf(resource), labels, annotations };
}
