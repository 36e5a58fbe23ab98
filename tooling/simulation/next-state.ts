// What a write makes of an object whose state is known, before any defaults and validation. Pure.
import type { ApiCall } from "../../runtime/client/backend.js";
import { roundedCopy } from "../../runtime/core/exact-json.js";
import { formatPath, isObject, type JsonObject, jsonEqual, own, valueAt } from "../../runtime/core/json.js";
import { isBuiltIn } from "../../runtime/resource/kind.js";
import { describe, type StoredObject } from "../../runtime/resource/metadata.js";
import { withJsonPatch, withMergePatch, withStrategicPatch } from "./patches.js";
import { CannotSimulate, type Entry } from "./simulated-server.js";

export type Whole = StoredObject & JsonObject;

export function scaleOf(object: StoredObject): Whole {
  const { name, namespace, uid, resourceVersion, creationTimestamp } = object.metadata;
  const metadata = { name, namespace, uid, resourceVersion, creationTimestamp };
  const [replicas, running = 0] = ["spec", "status"].map((part) => valueAt(object, [part, "replicas"]));
  if (replicas === undefined && !isBuiltIn(object)) {
    throw new CannotSimulate(`the scale of ${describe(object, object.metadata)}, which has no spec.replicas`);
  }
  const scale = { spec: { replicas: replicas ?? 1 }, status: { replicas: running } };
  return { apiVersion: "autoscaling/v1", kind: "Scale", metadata, ...scale };
}

/** Those who owned the replicas lose them to a change, which is how a later apply knows that it has work to do. */
export function scaled(object: StoredObject, scale: unknown): Whole {
  const replicas = valueAt(scale, ["spec", "replicas"]) ?? 0;
  if (replicas === valueAt(object, ["spec", "replicas"])) return object as Whole;
  const managedFields = object.metadata.managedFields?.map((entry) =>
    valueAt(entry, ["fieldsV1", "f:spec", "f:replicas"])
      ? withMergePatch(entry, { fieldsV1: { "f:spec": { "f:replicas": null } } })
      : entry,
  );
  return withMergePatch(object, { ...(managedFields && { metadata: { managedFields } }), spec: { replicas } }) as Whole;
}

/** The part of an object that an apply can own. */
export function appliedPartOf(object: StoredObject): JsonObject {
  const { status: _status, metadata, ...content } = object as Whole;
  return { ...content, metadata: { labels: metadata.labels, annotations: metadata.annotations } };
}

/** Whether `sent` sets all that `old` has, so that a merge and a replacement come to the same. */
function overwrites(sent: unknown, old: unknown): boolean {
  if (Array.isArray(old)) {
    return old.every((item, index) => !isObject(item) || overwrites(valueAt(sent, [index]), item));
  }
  if (!isObject(old)) return sent !== undefined;
  const isSameItem = isObject(sent) && (old.name === undefined || old.name === sent.name);
  return isSameItem && Object.entries(old).every(([key, value]) => overwrites(own(sent, key), value));
}

/** `last` is what the same manager applied before. That goes if it is not sent again, unless it has been changed. */
function withApply(name: string, old: unknown, last: unknown, sent: unknown, path: string[] = []): unknown {
  if (old === undefined || jsonEqual(old, last)) return sent;
  if (isObject(old) && (isObject(sent) || (sent === undefined && isObject(last)))) {
    const inner = (key: string): unknown =>
      withApply(name, own(old, key), valueAt(last, [key]), valueAt(sent, [key]) ?? undefined, [...path, key]);
    const entries = Object.keys({ ...old, ...sent }).map((key) => [key, inner(key)] as const);
    const kept = entries.filter(([, value]) => value !== undefined);
    return sent || kept.length > 0 ? Object.fromEntries(kept) : undefined;
  }
  const place = formatPath(path);
  if (Array.isArray(old) && Array.isArray(sent)) {
    if (place === "metadata.finalizers") return [...new Set<unknown>([...(old as unknown[]), ...(sent as unknown[])])];
    if (place === "metadata.ownerReferences") return withStrategicPatch(name, old, sent, path);
  }
  if (Array.isArray(old) && (sent ?? last) !== undefined && !overwrites(sent ?? last, old)) {
    throw new CannotSimulate(`what an apply makes of ${place} in ${name}, which another writer has set`);
  }
  return sent ?? old;
}

function withBody(call: ApiCall, old: Whole, lastApplied: unknown): Whole {
  const { verb, kind, ref, patchType } = call;
  const [name, body] = [describe(kind, ref), roundedCopy(call.body ?? {}) as Whole];
  if (verb === "apply") return withApply(name, old, lastApplied, body) as Whole;
  if (patchType === "json") return withJsonPatch(old, body) as Whole;
  if (patchType === "merge") return withMergePatch(old, body) as Whole;
  if (!patchType) return { status: old.status, ...body, metadata: { ...body.metadata, uid: old.metadata.uid } };
  return withStrategicPatch(name, old, body) as Whole;
}

/** The object after a create, replace, apply or patch of it, its status or its scale. */
export function nextState(call: ApiCall, { now, applied }: Entry): Whole {
  const { ref, subresource, fieldManager = "" } = call;
  if (now && subresource === "scale") return scaled(now, withBody(call, scaleOf(now), undefined));
  if (now && subresource) return { ...now, status: withBody(call, now as Whole, undefined).status };
  const next = now ? withBody(call, now as Whole, applied?.get(fieldManager)) : (roundedCopy(call.body) as Whole);
  // The server stores no empty list or map in the metadata.
  const isEmpty = (value: unknown): boolean => typeof value === "object" && Object.keys(value ?? {}).length === 0;
  const metadata = Object.entries({ ...next.metadata, namespace: ref.namespace }).filter(([, it]) => !isEmpty(it));
  return { ...next, metadata: Object.fromEntries(metadata) as unknown as Whole["metadata"] };
}

/** The entry after a write that left `now`. An object that is all one manager's is that manager's with its defaults. */
export function entryAfter(call: ApiCall, entry: Entry, now: StoredObject): Entry {
  const { verb, subresource, fieldManager = "", body } = call;
  const { live, deleted, applied } = entry;
  if (verb !== "apply" || subresource) return { live, deleted, applied, now };
  const isAllTheirs = !entry.now || jsonEqual(appliedPartOf(entry.now), applied?.get(fieldManager));
  const fields = appliedPartOf(isAllTheirs ? now : (roundedCopy(body) as Whole));
  return { live, deleted, applied: new Map(applied).set(fieldManager, fields), now };
}
