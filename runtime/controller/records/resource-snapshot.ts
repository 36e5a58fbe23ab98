// A resource at one moment, as a record holds it. Later releases must read this format. Pure.
// Promise: it holds no Secret's data, and a filter's answer counts only if the filter looked at nothing that is left out.
import { deflateSync, inflateSync } from "node:zlib";
import { cloneJson, isObject, type JsonObject, valueAt } from "../../core/json.js";
import { isSecret } from "../../resource/kind.js";
import { LAST_APPLIED, type StoredObject, type StringMap } from "../../resource/metadata.js";

/** A ConfigMap holds 1 MiB, and a record may hold several states. */
const MAX_STATE_BYTES = 128 * 1024;
/** A map with more keys is left out as one field. */
const MAX_KEYS = 64;
const MAX_KEPT_FIELD_BYTES = 512;
const ANNOTATIONS = ["metadata", "annotations"];

type Path = readonly string[];
type Filter = (object: StoredObject) => boolean;

export interface State {
  readonly object: StoredObject;
  /** A large resource, deflated and in base64. `object` then only names it. */
  readonly packed?: string;
  /** The fields that `object` lacks, for a Secret or a resource that is too large even when packed. */
  readonly omitted?: readonly Path[];
  /** Beside `omitted`: the leader that saw the whole resource. */
  readonly seenBy?: string;
}

const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value) ?? "");

/** Where it cannot be whole, it keeps the small fields that `filter` looks at. */
export function stateOf(resource: StoredObject, filter: Filter, seenBy: string): State {
  const { managedFields: _fields, annotations: all, ...bare } = resource.metadata;
  const { [LAST_APPLIED]: _copy, ...annotations } = all ?? {};
  const object = { ...resource, metadata: { ...bare, annotations } };
  if (isSecret(object)) {
    const paths = [...(valueAt(object, ["data"]) ? [["data"]] : []), ...membersOf(object, ANNOTATIONS)];
    return partOf(object, paths, filter, seenBy);
  }
  if (bytesOf(object) <= MAX_STATE_BYTES) return { object };
  const packed = deflateSync(JSON.stringify(object)).toString("base64");
  const { apiVersion, kind, metadata: _metadata, ...fields } = object;
  if (packed.length <= MAX_STATE_BYTES) return { object: { apiVersion, kind, metadata: bare }, packed };
  const paths = [ANNOTATIONS, ...Object.keys(fields).map((key) => [key])].flatMap((path) => membersOf(object, path));
  return partOf(object, paths, filter, seenBy);
}

/** Undefined if the state holds only a part of the resource. */
export function wholeOf({ object, packed, omitted }: State): StoredObject | undefined {
  if (omitted) return undefined;
  return packed ? (JSON.parse(inflateSync(Buffer.from(packed, "base64")).toString()) as StoredObject) : object;
}

/** Undefined if `filter` looks at a field that the state lacks. */
export function verdictOn(state: State, filter: Filter): boolean | undefined {
  const whole = wholeOf(state);
  if (whole) return filter(whole);
  const { passes, seen } = watchFilter(state.object, state.omitted ?? [], filter);
  return seen.size === 0 ? passes : undefined;
}

function membersOf(object: StoredObject, path: Path): Path[] {
  const value = valueAt(object, path);
  const keys = isObject(value) ? Object.keys(value) : undefined;
  return keys && keys.length <= MAX_KEYS ? keys.map((key) => [...path, key]) : [path];
}

function partOf(whole: StoredObject, paths: readonly Path[], filter: Filter, seenBy: string): State {
  const { seen } = watchFilter(whole, paths, filter);
  const omitted = paths.filter((path) => !seen.has(path) || !mayKeep(whole, valueAt(whole, path)));
  const object = cloneJson(whole);
  for (const path of omitted) delete holderOf(object, path)[path.at(-1) ?? ""];
  return omitted.length > 0 ? { object, omitted, seenBy } : { object };
}

/** Many tools keep a copy of a Secret that they applied, or of an earlier one, as JSON in an annotation. */
function mayKeep(whole: StoredObject, value: unknown): boolean {
  if (bytesOf(value) > MAX_KEPT_FIELD_BYTES) return false;
  if (!isSecret(whole)) return true;
  const encoded = Object.values((valueAt(whole, ["data"]) ?? {}) as StringMap);
  const signs = ["{", ...encoded, ...encoded.map((it) => Buffer.from(it, "base64").toString())];
  return typeof value === "string" && !signs.some((sign) => sign !== "" && value.includes(sign));
}

function holderOf(object: StoredObject, path: Path): JsonObject {
  return valueAt(object, path.slice(0, -1)) as JsonObject;
}

/** Asks the filter, and notes at which of `paths` it looks. */
function watchFilter(
  object: StoredObject,
  paths: readonly Path[],
  filter: Filter,
): { readonly passes: boolean; readonly seen: ReadonlySet<Path> } {
  const seen = new Set<Path>();
  const copy = cloneJson(object);
  for (const path of paths) {
    const value = valueAt(copy, path);
    const get = (): unknown => {
      seen.add(path);
      return value;
    };
    Object.defineProperty(holderOf(copy, path), path.at(-1) ?? "", { get, enumerable: true });
  }
  return { passes: filter(copy), seen };
}
