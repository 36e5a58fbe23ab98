// Whether what `find` gave is ours. Pure.
import type { ExternalDefinition, Found } from "../define/external.js";
import type { Thing } from "../records/things.js";

/** `unproven`: it has the key of a thing of ours that has vanished or changed its id or mark, and may be another's. */
export type Ownership = "ours" | "unproven" | "anothers";

export function ownershipOf({ foundBy }: ExternalDefinition, thing: Thing, found: Found<unknown>): Ownership {
  if (foundBy === "id" || found.mark === thing.mark) return "ours";
  if (thing.stage === "wanted" || (foundBy === "mark" && !thing.adopted)) return "anothers";
  // Under "key", an external may give marks too. Then another's shows that we lost the race for the name.
  if (found.mark !== undefined && thing.stage === "sent") return "anothers";
  if (thing.id !== undefined && found.id !== undefined) return thing.id === found.id ? "ours" : "unproven";
  const hasOtherMark = found.mark !== undefined && !thing.adopted;
  return thing.stage === "vanished" || hasOtherMark ? "unproven" : "ours";
}
