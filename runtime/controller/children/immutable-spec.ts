// The part of a Job's or a StatefulSet's spec that cannot change. Pure.
// Admission may alter that part as the child is made, and the same body is then refused for ever. So the child carries a
// digest of what we sent, and only another digest counts as a change.
import { digest, type JsonObject, valueAt } from "../../core/json.js";
import { type Kind, sameKind } from "../../resource/kind.js";
import { Job, StatefulSet } from "../../resource/kinds.generated.js";
import type { StoredObject } from "../../resource/metadata.js";
import { APPLIED_HASH, type ChildBody, type DesiredChild } from "./desired-child.js";
import { fieldsOf, ownedPart, ownershipOfField } from "./owned-fields.js";

export const IMMUTABLE_HASH = "kubewright.dev/immutable-hash";

const MUTABLE_IN_JOB = ["parallelism", "suspend", "activeDeadlineSeconds", "ttlSecondsAfterFinished", "backoffLimit"];
const MUTABLE_IN_STATEFUL_SET = [
  "replicas",
  "ordinals",
  "template",
  "updateStrategy",
  "revisionHistoryLimit",
  "persistentVolumeClaimRetentionPolicy",
  "minReadySeconds",
];

type Spec = Readonly<JsonObject> | undefined;

export function specOf(object: object): Spec {
  return valueAt(object, ["spec"]) as Spec;
}

/** The mutable fields of one spec and the immutable ones of another. With the `prefix` "f:" it combines field sets. */
export function combineSpecs(
  kind: Kind,
  { mutable = {}, immutable = {} }: { readonly mutable?: Spec; readonly immutable?: Spec },
  prefix = "",
): JsonObject {
  const names = (sameKind(kind, Job) ? MUTABLE_IN_JOB : MUTABLE_IN_STATEFUL_SET).map((name) => prefix + name);
  return Object.fromEntries([
    ...Object.entries(mutable).filter(([name]) => names.includes(name)),
    ...Object.entries(immutable).filter(([name]) => !names.includes(name)),
  ]);
}

export function withAnnotation(body: ChildBody, key: string, value: string): ChildBody {
  return { ...body, metadata: { ...body.metadata, annotations: { ...body.metadata.annotations, [key]: value } } };
}

export function withImmutableHash(kind: Kind, desired: DesiredChild): DesiredChild {
  if (!sameKind(kind, Job) && !sameKind(kind, StatefulSet)) return desired;
  const hash = digest(combineSpecs(kind, { immutable: specOf(desired.once.without(desired.body)) }), 22);
  return { ...desired, body: withAnnotation(desired.body, IMMUTABLE_HASH, hash) };
}

/** Whether the child was made from the same immutable fields. One from before 0.3 has only the hash of its whole body. */
export function hasSameImmutablePart(body: ChildBody, child: StoredObject): boolean {
  const [sent = {}, stored = {}] = [body.metadata.annotations, child.metadata.annotations];
  const key = stored[IMMUTABLE_HASH] === undefined ? APPLIED_HASH : IMMUTABLE_HASH;
  return sent[IMMUTABLE_HASH] !== undefined && sent[key] === stored[key];
}

/** The body, with our immutable fields as the server has stored them. `child` has its `managedFields`. */
export function withStoredImmutablePart(kind: Kind, body: ChildBody, child: StoredObject, manager: string): ChildBody {
  const ours = ownedPart(specOf(child), ownershipOfField(fieldsOf(manager, child.metadata), "spec")) as Spec;
  return { ...body, spec: combineSpecs(kind, { mutable: specOf(body), immutable: ours }) };
}
