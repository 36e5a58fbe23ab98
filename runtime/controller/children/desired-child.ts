// Makes the body that is applied for a child, from what the user gave.
import { hash } from "node:crypto";
import { TerminalError } from "../../core/errors.js";
import { assertNotRounded } from "../../core/exact-json.js";
import { cloneJson, type JsonObject } from "../../core/json.js";
import { BUCKET_LABEL } from "../../resource/buckets.js";
import { isBuiltIn, isSecret, type Kind, type ObjectInit } from "../../resource/kind.js";
import {
  describe,
  type ObjectMeta,
  type ObjectRef,
  type StoredObject,
  type StringMap,
  withoutServerFields,
} from "../../resource/metadata.js";
import type { ChildOptions } from "../define/context-types.js";
import { APPLIED_BY, OWNED_AS, OWNER, type OwnerIdentity, type OwnerMarks } from "./child-owner.js";
import { OnceFields } from "./once-fields.js";
import { markForRestart, type RestartMarks } from "./restart-on.js";

/** A hash of the rest of the body, by which a restarted operator knows what it last applied. */
export const APPLIED_HASH = "kubewright.dev/applied-hash";

export type ChildBody = JsonObject & { readonly metadata: ObjectMeta };

/** What a run asks a child to be. */
export interface DesiredChild {
  readonly body: ChildBody;
  readonly once: OnceFields;
  readonly restartMarks?: RestartMarks | undefined;
}

/** A key dropped from `stringData` would stay in the Secret. One dropped from `data` goes. */
export function withEncodedData({ stringData, ...secret }: ChildBody): ChildBody {
  const encoded = Object.entries((stringData ?? {}) as StringMap).map(([key, text]) => [
    key,
    Buffer.from(text).toString("base64"),
  ]);
  return encoded.length === 0
    ? secret
    : { ...secret, data: { ...(secret.data as StringMap), ...(Object.fromEntries(encoded) as StringMap) } };
}

/** What is applied for a child, before its guards. It is a copy, so the user may go on to change what they gave. */
export function desiredChildFor(
  owner: OwnerIdentity,
  marks: OwnerMarks,
  kind: Kind,
  ref: ObjectRef,
  given: ObjectInit,
  options: ChildOptions,
): DesiredChild {
  const once = new OnceFields(kind, options.once);
  const { status: _status, metadata = {}, ...fields } = cloneJson(given) as ObjectInit & JsonObject;
  if (metadata.generateName !== undefined && metadata.name === undefined) {
    throw new TerminalError(
      `A child needs a fixed name, so that a second run finds it. Give this ${kind.kind} a name, not generateName.`,
    );
  }
  const otherOwners = metadata.ownerReferences?.filter((it) => !it.controller && it.uid !== owner.uid) ?? [];
  const owners = marks.reference ? [...otherOwners, marks.reference] : otherOwners;
  const ownerReferences = owners.length > 0 ? owners : undefined;
  const { [APPLIED_HASH]: _hash, [OWNER]: _owner, [OWNED_AS]: _key, ...givenAnnotations } = metadata.annotations ?? {};
  const annotations = { ...givenAnnotations, ...marks.annotations };
  const labels = takesLabel(kind, metadata) ? { ...metadata.labels, [APPLIED_BY]: owner.controller } : metadata.labels;
  const body: ChildBody = {
    ...fields,
    metadata: {
      ...withoutServerFields(metadata),
      name: ref.name,
      namespace: ref.namespace,
      labels,
      annotations,
      ownerReferences,
    },
  };
  // The client would refuse it too, but an apply that matches a rounded child is never sent.
  assertNotRounded(describe(kind, ref), once.without(body));
  if (isSecret(kind)) return withHash(withEncodedData(body), once, kind);

  const restartMarks = markForRestart(kind, body, options.restartOn);
  return { ...withHash(body, once, kind), restartMarks };
}

/**
 * The label lets one list fetch all children. Another operator may copy a custom resource's labels to its pods, which
 * would restart. A Job or ReplicationController with no labels gets those of its template, and ours would prevent that.
 */
function takesLabel(kind: Kind, { labels = {} }: ObjectMeta): boolean {
  const inheritsLabels = ["Job", "ReplicationController"].includes(kind.kind) && Object.keys(labels).length === 0;
  return isBuiltIn(kind) && !inheritsLabels;
}

/** Users copy a child's labels to a selector or a pod template, where ours would select nothing or restart pods. */
export function withoutOurLabel(child: StoredObject): StoredObject {
  if (child.metadata.labels?.[APPLIED_BY] === undefined) return child;
  const { labels: all, ...metadata } = child.metadata;
  const { [APPLIED_BY]: _ours, [BUCKET_LABEL]: _bucket, ...labels } = all;
  const rest = Object.keys(labels).length > 0 ? { ...metadata, labels: Object.freeze(labels) } : metadata;
  return Object.freeze({ ...child, metadata: Object.freeze(rest) });
}

/** Wraps a user's edit, so that it neither sees our label nor removes it. */
export function hidingOurLabel<T extends { metadata: { labels?: Record<string, string> | undefined } }>(
  change: (draft: T) => boolean | void,
): (draft: T) => boolean | void {
  return (draft) => {
    const { [APPLIED_BY]: ours, [BUCKET_LABEL]: bucket, ...labels } = draft.metadata.labels ?? {};
    if (ours === undefined) return change(draft);
    if (Object.keys(labels).length > 0) draft.metadata.labels = labels;
    else delete draft.metadata.labels;
    const result = change(draft);
    draft.metadata.labels = { ...draft.metadata.labels, [APPLIED_BY]: ours, ...(bucket && { [BUCKET_LABEL]: bucket }) };
    return result;
  };
}

/** Annotations are shown more freely than a Secret's data, so its hash covers only the keys of that. */
function withHash(body: ChildBody, once: OnceFields, kind: Kind): DesiredChild {
  const steady = once.without(body);
  const hashed = isSecret(kind) ? { ...steady, data: Object.keys(steady.data ?? {}) } : steady;
  const annotations = { ...body.metadata.annotations, [APPLIED_HASH]: fingerprint([hashed, ...once.paths]) };
  return { body: { ...body, metadata: { ...body.metadata, annotations } }, once };
}

export function fingerprint(value: unknown): string {
  return hash("sha256", JSON.stringify(value), "base64url").slice(0, 22);
}
