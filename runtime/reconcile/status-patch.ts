// The merge patch of a status write. It replaces a list whole, and so resends numbers that nobody edited.
import type { Client } from "../client/client.js";
import { holdsLargeInteger } from "../core/exact-json.js";
import { type JsonObject, mergePatch } from "../core/json.js";
import { originsIn, restoreDigits } from "../core/restore-digits.js";
import type { Kind } from "../resource/kind.js";
import { describe, type StoredObject } from "../resource/metadata.js";

export const statusOf = (object: StoredObject): JsonObject => (object as { status?: JsonObject | null }).status ?? {};

/** It reads the live object only if it would send a large integer that may have come from `base`. */
export async function statusPatch(
  client: Client,
  kind: Kind,
  base: StoredObject,
  desired: JsonObject,
  signal: AbortSignal | undefined,
): Promise<JsonObject> {
  const patch = mergePatch(statusOf(base), desired);
  const origins = holdsLargeInteger(patch) ? originsIn(base) : undefined;
  const stored = origins && (await client.readExact(kind, base, { signal }));
  if (!stored) return patch;
  const { status } = restoreDigits(describe(kind, base.metadata), { status: desired }, stored, origins);
  return mergePatch(statusOf(stored), status);
}
