// A StatefulSet's claim template counts only for new claims, so those that exist are grown one by one.
import { type Context, parseQuantity, type Stored, TerminalError } from "kubewright";
import { PersistentVolumeClaim } from "kubewright/kinds";
import type { Database } from "./generated/db.kubewright.dev/v2/index.js";
import { labelsOf } from "./objects.js";

type Ctx = Context<typeof Database, { writes: { of: typeof PersistentVolumeClaim; verbs: ["update"] } }>;

export async function growClaims(db: Stored<typeof Database>, ctx: Ctx): Promise<void> {
  const { storage } = db.spec;
  const wanted = parseQuantity(storage);
  for (const { metadata, spec, status } of await ctx.list(PersistentVolumeClaim, { labelSelector: labelsOf(db) })) {
    const size = spec.resources?.requests?.storage ?? 0;
    if (parseQuantity(size) > wanted) {
      throw new TerminalError(`${metadata.name} has ${size}, and cannot shrink to ${storage}.`, {
        reason: "CannotShrink",
      });
    }
    // Only a bound claim can grow. Its binding starts another run.
    if (parseQuantity(size) === wanted || status?.phase !== "Bound") continue;
    await ctx.update(PersistentVolumeClaim, metadata, (claim) => {
      claim.spec.resources = { ...claim.spec.resources, requests: { storage } };
    });
  }
}
