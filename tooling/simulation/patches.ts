// Applies each type of patch to an object as the API server does, or refuses it. Pure.
import jsonPatch, { type Operation } from "fast-json-patch";
import { cloneJson, formatPath, isObject, type JsonObject, own, valueAt } from "../../runtime/core/json.js";
import { CannotSimulate, refusal } from "./simulated-server.js";

/** `merge` gives the new value of each key that the patch sets. A null removes its key. */
function mergeKeys(target: unknown, patch: JsonObject, merge: (old: unknown, key: string) => unknown): JsonObject {
  const old = isObject(target) ? target : {};
  const keys = Object.keys({ ...old, ...patch }).filter((key) => own(patch, key) !== null);
  return Object.fromEntries(
    keys.map((key) => [key, own(patch, key) === undefined ? own(old, key) : merge(own(old, key), key)]),
  );
}

export function withMergePatch(target: unknown, patch: unknown): unknown {
  return isObject(patch) ? mergeKeys(target, patch, (old, key) => withMergePatch(old, own(patch, key))) : patch;
}

function lacksKey(document: unknown, pointer: string): boolean {
  const keys = pointer.split("/").slice(1).map(jsonPatch.unescapePathComponent);
  return isObject(valueAt(document, keys.slice(0, -1))) && valueAt(document, keys) === undefined;
}

/** Kubernetes takes a missing key for null in a `test` and a `copy`, and lets `replace` add one. */
function asServerReads(operation: Operation, document: unknown): Operation[] {
  // Only the server knows what a null becomes in that field.
  if (operation.op === "copy" && lacksKey(document, operation.from)) {
    throw new CannotSimulate(`what a JSON patch copies from ${operation.from}, which is missing`);
  }
  const isMissingKey = lacksKey(document, operation.path);
  if (isMissingKey && operation.op === "test" && operation.value === null) return [];
  return [isMissingKey && operation.op === "replace" ? { ...operation, op: "add" } : operation];
}

export function withJsonPatch(target: unknown, patch: unknown): unknown {
  if (!Array.isArray(patch)) throw refusal(400, "BadRequest", "a JSON patch is a list of operations");
  return (patch as Operation[]).reduce((document, operation) => {
    try {
      return jsonPatch.applyPatch(document, asServerReads(operation, document), true).newDocument;
    } catch (error) {
      if (error instanceof CannotSimulate) throw error;
      // The library's message quotes the document, which may be a Secret.
      throw refusal(422, "Invalid", `the JSON patch failed at its ${operation.op} of ${operation.path}`);
    }
  }, cloneJson(target));
}

/** Owners merge by their uid. A new one comes first. */
function withOwners(old: readonly JsonObject[], patch: readonly JsonObject[]): JsonObject[] {
  const changeOf = ({ uid }: JsonObject): JsonObject => patch.find((it) => it.uid === uid) ?? {};
  const added = patch.filter(({ uid }) => !old.some((it) => it.uid === uid));
  return [...added, ...old.map((owner) => ({ ...owner, ...changeOf(owner) }))].filter((it) => it.$patch !== "delete");
}

/**
 * Only the server knows by which key a list merges, and which selectors are replaced whole. So a patch that meets one
 * of those, or has a directive, is refused. `name` describes the object.
 */
export function withStrategicPatch(name: string, target: unknown, patch: unknown, path: string[] = []): unknown {
  const place = formatPath(path);
  if (place === "metadata.ownerReferences" && Array.isArray(patch)) {
    return withOwners((target ?? []) as JsonObject[], patch as JsonObject[]);
  }
  const needsServer = Array.isArray(patch)
    ? target !== undefined || JSON.stringify(patch).includes('"$')
    : isObject(patch) && (place === "spec.selector" || Object.keys(patch).some((key) => key.startsWith("$")));
  if (needsServer) throw new CannotSimulate(`what a strategic patch makes of ${place || "the fields"} in ${name}`);
  if (!isObject(patch)) return patch;
  return mergeKeys(target, patch, (old, key) => withStrategicPatch(name, old, own(patch, key), [...path, key]));
}
