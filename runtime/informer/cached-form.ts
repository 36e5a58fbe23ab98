import { deepFreeze } from "../core/json.js";
import type { Kind } from "../resource/kind.js";
import { LAST_APPLIED, type StoredObject } from "../resource/metadata.js";

/** An object as caches hold it: deep-frozen, with its kind, and without `managedFields`. */
export function cachedForm(kind: Kind, object: StoredObject, metadataOnly = false): StoredObject {
  const { managedFields: _dropped, ...metadata } = object.metadata;
  if (metadataOnly && metadata.annotations?.[LAST_APPLIED] !== undefined) {
    const { [LAST_APPLIED]: _copyOfData, ...annotations } = metadata.annotations;
    metadata.annotations = annotations;
  }
  const { apiVersion, kind: name } = kind;
  return deepFreeze(
    metadataOnly ? { apiVersion, kind: name, metadata } : { ...object, apiVersion, kind: name, metadata },
  );
}
