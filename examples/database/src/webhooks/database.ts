import { parseQuantity } from "kubewright";
import { defineAdmission } from "kubewright/webhooks";
import { Database } from "../generated/db.kubewright.dev/v2/index.js";

const MEBIBYTE = 2 ** 20;
const LOG_SHARE = 0.1;

/** Undefined unless it is a quantity above zero. */
function bytesOf(storage: unknown): number | undefined {
  try {
    const bytes = parseQuantity(String(storage));
    return bytes > 0 ? bytes : undefined;
  } catch {
    return undefined;
  }
}

export default defineAdmission(Database, {
  // A schema's default cannot depend on another field.
  mutate({ spec }, ctx) {
    const bytes = bytesOf(spec?.storage);
    // A new parameter would restart the pods of a database that exists.
    if (ctx.old || !spec || bytes === undefined) return;
    spec.parameters = { max_log_size: `${Math.ceil((bytes * LOG_SHARE) / MEBIBYTE)}MB`, ...spec.parameters };
  },

  validate({ spec }, ctx) {
    const bytes = bytesOf(spec.storage);
    const before = ctx.old?.spec.storage;
    if (bytes === undefined) ctx.invalid("spec.storage", "Write a quantity above zero, such as 10Gi.");
    else if (bytes < (bytesOf(before) ?? 0)) ctx.invalid("spec.storage", `It can only grow, and is ${before} now.`);
    if (spec.instances === 1) ctx.warn("With one instance, no replica can take over from a failed primary.");
  },
});
