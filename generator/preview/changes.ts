// What a run's dry writes come to, without the noise. Pure.
import { APPLIED_HASH } from "../../runtime/controller/children/body.js";
import { APPLIED_BY, CHILD_OF } from "../../runtime/controller/children/kinship.js";
import { formatPath, isObject, type JsonObject, jsonEqual, own, valueAt } from "../../runtime/core/json.js";
import { isSecret } from "../../runtime/resource/kind.js";
import { LAST_APPLIED, type StoredObject } from "../../runtime/resource/metadata.js";
import type { Entry } from "./dry-write.js";
import { HIDDEN, type SecretValues } from "./secret-values.js";

export interface FieldChange {
  /** The items of a list whose items have names are named by those. */
  readonly path: string;
  /** Absent if there was no value. */
  readonly before?: unknown;
  readonly after?: unknown;
}

export interface Change {
  readonly action: "create" | "update" | "delete" | "recreate";
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
  readonly fields: readonly FieldChange[];
  /** Whether its running pods would be replaced. */
  readonly restarts: boolean;
}

const WORKLOADS = ["Deployment", "StatefulSet", "DaemonSet", "Rollout"];
const BOOKKEEPING = [APPLIED_BY, APPLIED_HASH, CHILD_OF, LAST_APPLIED];
const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d/;

function contentOf(object: StoredObject | undefined, withStatus: boolean): JsonObject {
  if (!object) return {};
  const { apiVersion: _apiVersion, kind: _kind, metadata, status, ...rest } = object as StoredObject & JsonObject;
  const { finalizers, ownerReferences } = metadata;
  const [labels, annotations] = [metadata.labels, metadata.annotations].map((map = {}) =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !BOOKKEEPING.includes(key))),
  );
  const owners = ownerReferences?.map(({ apiVersion, kind, name }) => `${apiVersion} ${kind} ${name}`);
  return {
    metadata: { labels, annotations, finalizers, ownerReferences: owners },
    ...rest,
    status: withStatus ? status : undefined,
  };
}

/** Undefined unless each item has a name, or a type, of its own. */
function byName(list: unknown): JsonObject | undefined {
  if (!Array.isArray(list)) return undefined;
  const names = list.map((item) => valueAt(item, ["name"]) ?? valueAt(item, ["type"]));
  const isNamed = names.every((name) => typeof name === "string") && new Set(names).size === names.length;
  return isNamed ? Object.fromEntries(names.map((name, index) => [name, list[index] as unknown])) : undefined;
}

function differences(before: unknown, after: unknown, path: string): FieldChange[] {
  if (jsonEqual(before, after)) return [];
  const isNewTime =
    path.startsWith("status") && typeof before === "string" && TIME.test(before) && TIME.test(String(after));
  if (isNewTime || path.endsWith(".lastTransitionTime")) return [];
  const into = (old: JsonObject, next: JsonObject, pathOf: (key: string) => string): FieldChange[] =>
    Object.keys({ ...old, ...next }).flatMap((key) => differences(own(old, key), own(next, key), pathOf(key)));
  const [oldItems, newItems] = [byName(before ?? []), byName(after ?? [])];
  const [old, next] = [before ?? {}, after ?? {}];
  const inner =
    oldItems && newItems
      ? into(oldItems, newItems, (key) => `${path}[${key}]`)
      : isObject(old) && isObject(next)
        ? into(old, next, (key) => `${path}${formatPath(["_", key]).slice(1)}`.replace(/^\./, ""))
        : undefined;
  // With nothing to show inside, what differs is an order, an empty value, or noise.
  const isNoise =
    inner?.length === 0 && (path === "" || /^(status|metadata)/.test(path) || (isObject(before) && isObject(after)));
  return inner?.length || isNoise ? (inner ?? []) : [{ path, before, after }];
}

function restarts(live: StoredObject, now: StoredObject): boolean {
  const templateOf = (object: StoredObject): unknown => valueAt(object, ["spec", "template"]);
  const isHeld =
    valueAt(now, ["spec", "updateStrategy", "type"]) === "OnDelete" || valueAt(now, ["spec", "replicas"]) === 0;
  return WORKLOADS.includes(now.kind) && !isHeld && !jsonEqual(templateOf(live), templateOf(now));
}

export function changeOf({ live, now, wasDeleted }: Entry, secrets: SecretValues): Change[] {
  const object = now ?? live;
  if (!object) return [];
  const action = !now ? "delete" : !live ? "create" : wasDeleted ? "recreate" : "update";
  const isUpdate = action === "update";
  const hide = (value: unknown, path: string): unknown =>
    value !== undefined && isSecret(object) && /^(data|stringData)\b/.test(path) ? HIDDEN : secrets.hiddenIn(value);
  const fields = (now ? differences(contentOf(live, isUpdate), contentOf(now, isUpdate), "") : []).map(
    ({ path, before, after }) => ({
      path: secrets.hiddenIn(path),
      before: hide(before, path),
      after: hide(after, path),
    }),
  );
  if (isUpdate && fields.length === 0) return [];
  const { apiVersion, kind, metadata } = object;
  // A workload that is made again loses its pods, but for a StatefulSet, which leaves them to its successor.
  const losesPods = action === "recreate" && kind !== "StatefulSet" && [...WORKLOADS, "Job"].includes(kind);
  const isRestarted = losesPods || (live !== undefined && now !== undefined && restarts(live, now));
  return [
    { action, apiVersion, kind, namespace: metadata.namespace, name: metadata.name, fields, restarts: isRestarted },
  ];
}
