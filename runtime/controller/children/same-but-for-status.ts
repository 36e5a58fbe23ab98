import { jsonEqual } from "../../core/json.js";
import { contentOf, type StoredObject } from "../../resource/metadata.js";

/** Whether two versions of a child differ in no more than their status, and the record of who wrote what. */
export function differsOnlyInStatus(a: StoredObject, b: StoredObject): boolean {
  const essence = (object: StoredObject): object => ({
    ...contentOf(object),
    metadata: { ...object.metadata, resourceVersion: undefined, managedFields: undefined },
  });
  return jsonEqual(essence(a), essence(b));
}
