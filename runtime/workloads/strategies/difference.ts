// Sends only what an edit changed, and only to the version that was edited.
import { type Client, unlessNotFound } from "../../client/client.js";
import { ApiError, findApiError } from "../../core/errors.js";
import { isObject, type JsonObject, jsonEqual, mergePatch, own } from "../../core/json.js";
import { isInvalid } from "../../core/predicates.js";
import { groupOf, type Kind } from "../../resource/kind.js";
import { describe, type StoredObject } from "../../resource/metadata.js";

export function conflict(object: StoredObject, why: string): ApiError {
  return new ApiError({ code: 409, reason: "Conflict", message: `${describe(object, object.metadata)} ${why}` });
}

/** The RFC 6902 operations that turn `before` into `after`, touching only what differs. */
export function jsonPatch(before: unknown, after: unknown, path = ""): object[] {
  if (jsonEqual(before, after)) return [];
  if (before === undefined) return [{ op: "add", path, value: after }];
  if (after === undefined) return [{ op: "remove", path }];
  if (Array.isArray(before) && Array.isArray(after)) {
    const removals = before.slice(after.length).map(() => ({ op: "remove", path: `${path}/${after.length}` }));
    return [...after.flatMap((item, index) => jsonPatch(before[index], item, `${path}/${index}`)), ...removals];
  }
  if (!isObject(before) || !isObject(after)) return [{ op: "replace", path, value: after }];
  return Object.keys({ ...before, ...after }).flatMap((key) =>
    jsonPatch(own(before, key), own(after, key), `${path}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`),
  );
}

/** Sends the difference, guarded by the version that was read. False if the object has vanished. */
export async function patchDifference(
  client: Client,
  kind: Kind,
  current: StoredObject,
  changed: StoredObject,
  signal: AbortSignal | undefined,
): Promise<boolean> {
  const { resourceVersion } = current.metadata;
  const send = (type: "json" | "merge", body: unknown): Promise<unknown> =>
    client.patch(kind, current.metadata, { type, body, signal }).catch(unlessNotFound);
  if (groupOf(kind).includes(".")) {
    const patch = mergePatch(current as unknown as JsonObject, changed as unknown as JsonObject);
    return (
      (await send("merge", { ...patch, metadata: { ...(patch.metadata as JsonObject), resourceVersion } })) !==
      undefined
    );
  }
  try {
    const guard = { op: "replace", path: "/metadata/resourceVersion", value: resourceVersion };
    return (await send("json", [...jsonPatch(current, changed), guard])) !== undefined;
  } catch (error) {
    // On a newer object the operations may not apply at all, and that fails before the version is compared.
    if (isInvalid(error) && findApiError(error)?.causes.length === 0) throw conflict(current, "has been modified");
    throw error;
  }
}
