import { type JsonObject, valueAt } from "../../runtime/core/json.js";
import { groupOf } from "../../runtime/resource/kind.js";
import type { Source } from "../../generator/crd/read-crds.js";

const namespaceOf = (object: JsonObject): unknown => valueAt(object, ["metadata", "namespace"]) || undefined;

function keyOf(object: JsonObject): string {
  const group = groupOf({ apiVersion: String(object.apiVersion) });
  return JSON.stringify([group, object.kind, valueAt(object, ["metadata", "name"])]);
}

export type OldObjects = (object: JsonObject) => JsonObject[];

/** Finds what a resource may be an update of. A file that leaves the namespace to kubectl fits any namespace. */
export async function readOldObjects(sources: readonly Source[]): Promise<OldObjects> {
  const byName = new Map<string, Map<unknown, JsonObject>>();
  for (const source of sources) {
    for (const object of await source.read()) {
      const byNamespace = byName.get(keyOf(object)) ?? new Map<unknown, JsonObject>();
      byName.set(keyOf(object), byNamespace.set(namespaceOf(object), object));
    }
  }
  return (object) => {
    const byNamespace = byName.get(keyOf(object));
    const namespace = namespaceOf(object);
    const found = byNamespace?.get(namespace) ?? byNamespace?.get(undefined);
    if (found) return [found];
    return namespace === undefined ? [...(byNamespace?.values() ?? [])] : [];
  };
}
