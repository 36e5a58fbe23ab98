// Reads the list that `applyAll` is given. Pure.
// Promise: a list with any bad item is refused whole, and the message names the item and quotes none of its values.
import { API_VERSION } from "../../client/discovery.js";
import { TerminalError } from "../../core/errors.js";
import { isObject, type JsonObject } from "../../core/json.js";
import { groupOf, isSecret, type ObjectInit } from "../../resource/kind.js";
import type { ObjectMeta } from "../../resource/metadata.js";
import { isDnsLabel } from "../../schema/names.js";
import type { DynamicKinds } from "../define/dynamic-kinds.js";

export const MAX_CHILDREN = 5000;
const MAX_NAME_LENGTH = 253;

export interface Manifest {
  /** Such as `objects[3]`. */
  readonly place: string;
  readonly object: ObjectInit & {
    readonly apiVersion: string;
    readonly kind: string;
    readonly metadata: ObjectMeta & { readonly name: string };
  };
}

export function refuseObjects(problem: string): never {
  throw new TerminalError(`Nothing was applied, because ${problem}.`, { reason: "InvalidObjects" });
}

export function describeManifest({ place, object }: Manifest): string {
  return `${place} (${object.kind} ${object.metadata.name})`;
}

function isName(name: unknown): name is string {
  return typeof name === "string" && name.length <= MAX_NAME_LENGTH && /^(?!\.\.?$)[^/%\p{Cc}]+$/u.test(name);
}

/** A template that renders nothing under a key leaves a null there. */
function withoutNulls(map: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(map).filter(([, value]) => value !== null));
}

function findTextMistake(field: string, map: unknown): string | undefined {
  if (map === undefined) return undefined;
  if (!isObject(map)) return `has ${field} that is not a map`;
  const key = Object.keys(map).find((it) => typeof map[it] !== "string" && map[it] !== undefined);
  return key === undefined ? undefined : `has a value that is not text in ${field}.${key}. Put it in quotes`;
}

function findMistake({ place, object }: Manifest, { groups }: DynamicKinds): string | undefined {
  const { apiVersion, kind, metadata, stringData, data } = object as Manifest["object"] & JsonObject;
  if (typeof kind !== "string" || !/^[A-Za-z][-A-Za-z0-9]{0,62}$/.test(kind)) return `${place} has no valid kind`;
  if (typeof apiVersion !== "string" || apiVersion.length > 320 || !API_VERSION.test(apiVersion)) {
    return `${place} (${kind}) has no valid apiVersion`;
  }
  if (!isName(metadata.name)) return `${place} (${kind}) has no valid metadata.name`;
  const { namespace, labels, annotations, ownerReferences = [], finalizers = [] } = metadata;
  const group = groupOf(object);
  const mistake = [
    namespace !== undefined && namespace !== "" && !(typeof namespace === "string" && isDnsLabel(namespace))
      ? "has a metadata.namespace that is not valid"
      : undefined,
    findTextMistake("metadata.labels", labels),
    findTextMistake("metadata.annotations", annotations),
    Array.isArray(ownerReferences) && ownerReferences.every(isObject) && Array.isArray(finalizers)
      ? undefined
      : "has metadata.ownerReferences or metadata.finalizers that is not a list",
    isSecret(object) ? (findTextMistake("stringData", stringData) ?? findTextMistake("data", data)) : undefined,
    groups === "*" || groups.includes(group)
      ? undefined
      : `is of the group "${group}", which is not in the controller's dynamicKinds`,
  ].find(Boolean);
  return mistake && `${describeManifest({ place, object })} ${mistake}`;
}

function manifestOf(item: unknown, place: string): Manifest {
  if (!isObject(item)) refuseObjects(`${place} is not an object`);
  const object: JsonObject = {
    ...withoutNulls(item),
    metadata: withoutNulls(isObject(item.metadata) ? item.metadata : {}),
  };
  // The server fills in these rules. To send the empty list that charts have there would empty it at every run.
  const isClusterRole = object.apiVersion === "rbac.authorization.k8s.io/v1" && object.kind === "ClusterRole";
  if (isClusterRole && object.aggregationRule) delete object.rules;
  return { place, object: object as unknown as Manifest["object"] };
}

/** As kubectl does, it skips empty documents, and takes the items of a `List`. */
export function readManifests(given: unknown, bounds: DynamicKinds): Manifest[] {
  if (!Array.isArray(given)) refuseObjects("applyAll was given no list of objects");
  const manifests = (given as unknown[]).flatMap((item, index) => {
    const place = `objects[${index}]`;
    if (item === null) return [];
    const isList = isObject(item) && item.apiVersion === "v1" && item.kind === "List" && Array.isArray(item.items);
    if (!isList) return [manifestOf(item, place)];
    return (item.items as unknown[]).map((inner, at) => manifestOf(inner, `${place}.items[${at}]`));
  });
  if (manifests.length > MAX_CHILDREN) {
    refuseObjects(`there are over ${MAX_CHILDREN} objects. Spread them over several resources`);
  }
  for (const manifest of manifests) {
    const mistake = findMistake(manifest, bounds);
    if (mistake) refuseObjects(mistake);
  }
  return manifests;
}
