// The versions that a run's own writes give an object, so that a write on an older one is a conflict. Pure.
import type { ApiCall } from "../../runtime/client/backend.js";
import { isObject, jsonEqual, valueAt } from "../../runtime/core/json.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";
import { type Entry, refusal } from "./simulated-server.js";

/** A label can hold it, as it can a real version. */
const BEFORE_COUNT = "-write-";
/** Where the body of a write, or of a delete, names the version that it requires. */
const GUARDS = ["metadata", "preconditions"];

/** As on a server, a write that changes nothing keeps the version. Otherwise a count is added to the stored one. */
export function withNextVersion<T extends StoredObject>(before: StoredObject | undefined, after: T): T {
  if (!before) return after;
  const contentOf = ({ metadata, ...content }: StoredObject): object => ({
    ...content,
    metadata: { ...metadata, resourceVersion: "", generation: 0, managedFields: [] },
  });
  const old = before.metadata.resourceVersion;
  const [stored, count = "0"] = old.split(BEFORE_COUNT);
  const resourceVersion = jsonEqual(contentOf(before), contentOf(after))
    ? old
    : `${stored}${BEFORE_COUNT}${Number(count) + 1}`;
  return { ...after, metadata: { ...after.metadata, resourceVersion } };
}

/** For the real server, which knows nothing of the counts. */
export function withStoredVersion(call: ApiCall): ApiCall {
  let { body } = call;
  for (const key of GUARDS) {
    const version = valueAt(body, [key, "resourceVersion"]);
    if (!isObject(body) || typeof version !== "string" || !version.includes(BEFORE_COUNT)) continue;
    body = { ...body, [key]: { ...(body[key] as object), resourceVersion: version.split(BEFORE_COUNT)[0] } };
  }
  return { ...call, body };
}

function versionRequiredBy({ verb, body }: ApiCall): unknown {
  if (verb === "create") return undefined;
  if (!Array.isArray(body)) return GUARDS.map((key) => valueAt(body, [key, "resourceVersion"])).find(Boolean);
  const isGuard = (it: unknown): boolean =>
    valueAt(it, ["op"]) === "replace" && valueAt(it, ["path"]) === "/metadata/resourceVersion";
  return valueAt(body.find(isGuard), ["value"]);
}

export function assertNotStale(call: ApiCall, entry: Entry | undefined): void {
  const [required, current] = [versionRequiredBy(call), entry?.now?.metadata.resourceVersion];
  if (!required || !current?.includes(BEFORE_COUNT) || required === current) return;
  const why = "the object has been modified; please apply your changes to the latest version and try again";
  throw refusal(409, "Conflict", `Operation cannot be fulfilled on ${call.kind.plural} "${call.ref.name}": ${why}`);
}
