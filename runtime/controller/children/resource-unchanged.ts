// Checks, before a write to a child, that the run still knows what the resource asks for.
import { formatPath, jsonEqual } from "../../core/json.js";
import type { Kind } from "../../resource/kind.js";
import { describe, type StoredObject } from "../../resource/metadata.js";
import { Superseded, Waiting } from "../define/early-exits.js";
import type { Parent } from "./run-for-children.js";
import { differences, intentOf } from "./postponed-steps.js";

/** All applies are one step. Their bodies may follow the field that keeps changing, and a later run can undo them. */
export const APPLYING = "change a child";

/** It has the uid, so that what runs asked of one child does not count for the next of its name. */
export function deleting(kind: Kind, { metadata }: StoredObject): string {
  return `delete ${describe(kind, metadata)} (${metadata.uid})`;
}

/** A write for a resource that is going could undo an orphaning delete. `latest` is its newest known state. */
export function assertResourceStays({ object }: Parent, latest: StoredObject | undefined): void {
  if (latest?.metadata.uid === object.metadata.uid && !latest.metadata.deletionTimestamp) return;
  throw new Superseded("the resource is being deleted");
}

/**
 * Someone else's change to a child may follow from a newer state of the resource, which this run must not undo. `step`
 * names what the run is about to do, in words that the next run would use too.
 */
export function assertResourceUnchanged(parent: Parent, latest: StoredObject | undefined, step: string): void {
  const stop = checkSteps(parent, latest, [step]);
  if (stop) throw stop.interruption;
}

export interface Stop {
  /** The steps that the newer resource may not ask for. The others may still be taken. */
  readonly steps: ReadonlySet<string>;
  /** Ends the run. */
  readonly interruption: Error;
}

/** The same for several steps. If any must wait, that is noted for the next run. */
export function checkSteps(
  parent: Parent,
  latest: StoredObject | undefined,
  steps: readonly string[],
): Stop | undefined {
  assertResourceStays(parent, latest);
  if (!latest || latest === parent.objectAsWritten) return undefined;
  const [known, current] = [intentOf(parent.objectAsWritten), intentOf(latest)];
  if (jsonEqual(known, current)) return undefined;
  const { postponedSteps } = parent;
  const inDoubt = postponedSteps.inDoubt(steps, known, current);
  if (inDoubt.length === 0) return undefined;
  postponedSteps.stopped(steps, known);
  const [field = []] = differences(known, current);
  const why = `it changes during every run, last in ${formatPath(field)}, so it is not safe to ${inDoubt[0]}`;
  const interruption = postponedSteps.hasWaitedLong
    ? new Waiting("KeepsChanging", why)
    : new Superseded("the resource has changed");
  return { steps: new Set(inDoubt), interruption };
}

/** The resource as the server has it now. The next run starts from that. */
export async function readResource(parent: Parent): Promise<StoredObject | undefined> {
  const { resourceClient, cluster, definition, object } = parent;
  const live = await resourceClient.get(definition.kind, object.metadata);
  if (live) cluster.resources.noteLive(live);
  return live;
}
