// A StatefulSet's claim templates are only for claims that do not exist yet. This compares them with those that do.
import type { Client } from "../../../client/client.js";
import { PersistentVolumeClaim, type PersistentVolumeClaimSpec } from "../../../resource/kinds.generated.js";
import { describe } from "../../../resource/metadata.js";
import { parseQuantity } from "../../../resource/quantity.js";
import { listFor, ordinalOf, type StoredSet } from "./stateful-set.js";

export const CLAIM_TOO_SMALL = "ClaimTooSmall";

const sizeOf = (spec: PersistentVolumeClaimSpec | undefined): string => `${spec?.resources?.requests?.storage ?? 0}`;

/** Names the first claim in use that asks for less than its template, with the fix. */
export async function findSmallClaim(client: Client, set: StoredSet): Promise<string | undefined> {
  const { volumeClaimTemplates: templates = [], replicas = 1, ordinals } = set.spec;
  if (templates.length === 0) return undefined;
  const first = ordinals?.start ?? 0;
  for (const claim of await listFor(client, PersistentVolumeClaim, set)) {
    for (const template of templates) {
      const ordinal = ordinalOf(claim, `${template.metadata?.name}-${set.metadata.name}`);
      const [has, wanted] = [sizeOf(claim.spec), sizeOf(template.spec)];
      const isInUse = ordinal !== undefined && ordinal >= first && ordinal < first + replicas;
      if (!isInUse || parseQuantity(has) >= parseQuantity(wanted)) continue;
      const fix = "Kubernetes does not grow claims by itself: raise spec.resources.requests.storage of each claim.";
      return `${describe(claim, claim.metadata)} asks for ${has}, and its template for ${wanted}. ${fix}`;
    }
  }
  return undefined;
}
