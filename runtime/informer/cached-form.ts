import { deepFreeze, type JsonObject, jsonEqual, valueAt } from "../core/json.js";
import type { Kind } from "../resource/kind.js";
import { LAST_APPLIED, type StoredObject } from "../resource/metadata.js";

/**
 * An object as caches hold it: deep-frozen, with its kind, and without `managedFields`. It shares what is unchanged
 * with its `previous` version, so that a status update leaves little for the collector's slow generation.
 */
export function cachedForm(
  kind: Kind,
  object: StoredObject,
  metadataOnly = false,
  previous?: StoredObject,
): StoredObject {
  const metadata: JsonObject = {};
  for (const key in object.metadata) {
    if (key !== "managedFields") metadata[key] = unchanged(key, object.metadata, previous?.metadata);
  }
  if (metadataOnly && object.metadata.annotations?.[LAST_APPLIED] !== undefined) {
    const { [LAST_APPLIED]: _copyOfData, ...annotations } = object.metadata.annotations;
    metadata.annotations = annotations;
  }
  const cached: JsonObject = { apiVersion: kind.apiVersion, kind: kind.kind, metadata };
  for (const key in metadataOnly ? undefined : object) {
    if (key === "__proto__") Object.defineProperty(cached, key, { value: valueAt(object, [key]), enumerable: true });
    else if (!Object.hasOwn(cached, key)) cached[key] = unchanged(key, object, previous);
  }
  return deepFreeze(cached) as unknown as StoredObject;
}

function unchanged(key: string, next: object, previous: object | undefined): unknown {
  const value = (next as JsonObject)[key];
  const old = (previous as JsonObject | undefined)?.[key];
  return jsonEqual(value, old) ? old : value;
}
