// The markers of an inventory that the controller no longer has.
// Promise: the runtime releases such a marker, or names it, before its resource goes. It would hold up its namespace.
import { isForbidden } from "../../core/predicates.js";
import type { ObjectRef } from "../../resource/metadata.js";
import { asksToForget, forgetCommand } from "../records/annotations.js";
import { markerRef, releaseCommand, releaseMarker, retiredInventories } from "../records/marker.js";
import type { Run } from "./run.js";

const FORGET_TOKEN = "marker";

function markerOf({ definition, env, object }: Run, name: string): ObjectRef | undefined {
  if (env.recordsNamespace === undefined) return undefined;
  return markerRef({ name, kind: definition.kind }, object.metadata, env.recordsNamespace);
}

/**
 * Call it before retired finalizers are removed, as nothing shows afterwards that there was a marker.
 * Under a finalizer of the user's own nothing ever shows that, so call it before the resource goes too.
 */
export async function releaseRetiredMarkers(run: Run): Promise<void> {
  for (const name of retiredInventories(run.definition)) {
    const marker = markerOf(run, name);
    if (marker) await releaseMarker(run.env.cluster.client, marker);
  }
}

/** For a resource that abandons the children of an earlier release. The rights to its marker may have gone with that. */
export async function releaseAbandonedMarker(run: Run): Promise<void> {
  const marker = markerOf(run, run.definition.name);
  if (!marker || asksToForget(run.object, FORGET_TOKEN)) return;
  await releaseMarker(run.env.cluster.client, marker).catch((error: unknown) => {
    if (!isForbidden(error)) throw error;
    const problem = "Its marker, if it has one, would hold up the deletion of a namespace";
    const fix = `Run: ${releaseCommand(marker)}; ${forgetCommand(run, FORGET_TOKEN)}`;
    run.notReady("MarkerHeld", `${problem}, and the operator may no longer release it. ${fix}`);
  });
}
