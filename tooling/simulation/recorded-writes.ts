// Sorts the writes of one `reconcileOnce` into the lists that a test reads. Pure.
import type { ApiCall } from "../../runtime/client/backend.js";
import { APPLIED_HASH } from "../../runtime/controller/children/desired-child.js";
import { JOB_TTL, ttlMarkOf } from "../../runtime/controller/children/finished-jobs.js";
import { IMMUTABLE_HASH, specOf } from "../../runtime/controller/children/immutable-spec.js";
import { APPLIED_BY, CHILD_OF, OWNED_AS, OWNER } from "../../runtime/controller/children/child-owner.js";
import { OWNED_FOR } from "../../runtime/controller/children/recreate/dependents.js";
import { MANAGED_FIELDS } from "../../runtime/controller/children/recreate/successor.js";
import { roundedCopy } from "../../runtime/core/exact-json.js";
import { cloneJson, valueAt } from "../../runtime/core/json.js";
import { isSecret } from "../../runtime/resource/kind.js";
import type { ObjectMeta, StoredObject, StringMap } from "../../runtime/resource/metadata.js";
import { SAVED_WORKLOAD } from "../../runtime/workloads/annotations.js";
import type { ExecCall } from "../control-plane/kubelet/exec-handler.js";

/** An object of any kind. `instanceof` with a kind's class narrows it. */
export interface RecordedObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: ObjectMeta & { readonly name: string };
}

/** What a run asked for, each in order. */
export interface Asked {
  /** The bodies, with their names and owner. A Secret has its values in `data`, and decoded in `stringData`. */
  readonly applied: RecordedObject[];
  readonly created: RecordedObject[];
  /** The objects as each update or patch left them, without the resource's own status and finalizers. */
  readonly updated: RecordedObject[];
  /** The objects as they were, whether `prune` or `delete` took them. */
  readonly deleted: RecordedObject[];
  /** The names of pods. */
  readonly evicted: string[];
  readonly execs: ExecCall[];
}

export function nothingAsked(): Asked {
  return { applied: [], created: [], updated: [], deleted: [], evicted: [], execs: [] };
}

const OUR_MARKS = [APPLIED_BY, CHILD_OF, OWNER, OWNED_AS, APPLIED_HASH, IMMUTABLE_HASH, JOB_TTL, MANAGED_FIELDS];

/** The body as a test would write it: without its guards, and the marks that the runtime adds. */
function asWritten(body: StoredObject & { data?: StringMap }): RecordedObject {
  const unmarked = (map: StringMap = {}): StringMap | undefined => {
    const entries = Object.entries(map).filter(([key]) => !OUR_MARKS.includes(key));
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  };
  const { uid: _uid, resourceVersion: _version, labels, annotations, ...metadata } = body.metadata;
  const decoded = Object.entries(isSecret(body) ? (body.data ?? {}) : {}).map(
    ([key, value]) => [key, Buffer.from(value, "base64").toString()] as const,
  );
  const stringData = decoded.length > 0 ? Object.fromEntries(decoded) : undefined;
  const ttl = ttlMarkOf(body);
  return cloneJson({
    ...body,
    ...(ttl && { spec: { ...specOf(body), ttlSecondsAfterFinished: ttl.seconds } }),
    metadata: { ...metadata, labels: unmarked(labels), annotations: unmarked(annotations) },
    stringData,
  });
}

/** Whether it is a patch by which a replaced child's successor gets the old one's pods, or its fields' managers. */
function movesOwners(patch: unknown): boolean {
  return [OWNED_FOR, MANAGED_FIELDS].some((key) => valueAt(patch, ["metadata", "annotations", key]) !== undefined);
}

/** `object` is as the write left it, or for a delete as it was. The runtime's own bookkeeping is left out. */
export function recordWrite(asked: Asked, resource: StoredObject, call: ApiCall, object: StoredObject): void {
  const { verb, subresource, fieldManager, body } = call;
  // The patches of our finalizers name no field manager, and those of the status have no other part.
  const isOfStatus = object.metadata.uid === resource.metadata.uid && valueAt(body, ["status"]) !== undefined;
  const isBookkeeping = verb === "patch" && (!fieldManager || isOfStatus || movesOwners(body));
  // A saved copy guards a Job while it is replaced.
  if (isBookkeeping || subresource === "eviction" || object.metadata.labels?.[SAVED_WORKLOAD]) return;
  if (verb === "apply") asked.applied.push(asWritten(roundedCopy(body) as StoredObject));
  else asked[verb === "create" ? "created" : verb === "delete" ? "deleted" : "updated"].push(object);
}
