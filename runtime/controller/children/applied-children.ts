// Promise: an apply is skipped only if it would change nothing, and no Secret's data is kept.
// Comparing the body with the cached child would not do, as the server rewrites values. So two hashes must still
// match: that of the body last sent, and that of what the server made of it.
import { type JsonObject, own } from "../../core/json.js";
import { isSecret, type Kind, type ObjectId } from "../../resource/kind.js";
import type { StoredObject } from "../../resource/metadata.js";
import { APPLIED_HASH, type ChildBody, fingerprint, type DesiredChild } from "./desired-child.js";

interface Named {
  readonly id: ObjectId;
  readonly kind: Kind;
}

export type Comparison = "unchanged" | "new-body" | "drifted" | "unknown";

interface Applied {
  readonly sent: string | undefined;
  readonly answered: string;
  readonly version: string;
}

/** The body's own hash leaves out only the data of a Secret. */
function sentFingerprint(body: ChildBody, kind: Kind): string | undefined {
  return isSecret(kind) ? fingerprint(body) : body.metadata.annotations?.[APPLIED_HASH];
}

/** Covers all that an apply of `body` could repair, and leaves out what changes by itself. */
function answerFingerprint(object: StoredObject, body: ChildBody): string {
  const { apiVersion, kind, metadata, status, ...fields } = object as StoredObject & JsonObject;
  const sent = (map: "labels" | "annotations"): unknown[] =>
    Object.keys(body.metadata[map] ?? {}).map((key) => own(metadata[map], key));
  const finalizers = body.metadata.finalizers && metadata.finalizers;
  return fingerprint([fields, metadata.uid, sent("labels"), sent("annotations"), metadata.ownerReferences, finalizers]);
}

/** What one resource has applied. */
export class AppliedChildren {
  readonly #applied = new Map<ObjectId, Applied>();
  /** For each StatefulSet, the uid and generation at which its claims were large enough. Claims never shrink. */
  #claimsFit: Map<ObjectId, string> | undefined;

  has({ id }: Named): boolean {
    return this.#applied.has(id);
  }

  /** `drifted`: someone has changed or deleted the child since our last apply. `unknown`: we remember none. */
  compare({ id, kind }: Named, desired: DesiredChild, current: StoredObject | undefined): Comparison {
    const known = this.#applied.get(id);
    if (!known) return "unknown";
    if (!current) return "drifted";
    const { once } = desired;
    const body = once.without(desired.body);
    const isAsAnswered =
      known.version === current.metadata.resourceVersion ||
      known.answered === answerFingerprint(once.without(current), body);
    if (!isAsAnswered) return "drifted";
    const isSame = known.sent === sentFingerprint(body, kind) && once.missingData(desired.body, current).length === 0;
    return isSame ? "unchanged" : "new-body";
  }

  remember({ id, kind }: Named, { body: whole, once }: DesiredChild, answer: StoredObject): void {
    const body = once.without(whole);
    const { resourceVersion: version } = answer.metadata;
    this.#applied.set(id, {
      sent: sentFingerprint(body, kind),
      answered: answerFingerprint(once.without(answer), body),
      version,
    });
  }

  claimsFit(id: ObjectId, { metadata }: StoredObject): boolean {
    return this.#claimsFit?.get(id) === `${metadata.uid} ${metadata.generation}`;
  }

  foundClaimsFit(id: ObjectId, { metadata }: StoredObject): void {
    this.#claimsFit ??= new Map();
    this.#claimsFit.set(id, `${metadata.uid} ${metadata.generation}`);
  }

  keepOnly(isStillUsed: (id: ObjectId) => boolean): void {
    for (const remembered of [this.#applied, this.#claimsFit]) {
      for (const id of remembered?.keys() ?? []) {
        if (!isStillUsed(id)) remembered?.delete(id);
      }
    }
  }
}
