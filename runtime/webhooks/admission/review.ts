// The `AdmissionReview` on the wire.
import { isObject, valueAt } from "../../core/json.js";
import { groupOf } from "../../resource/kind.js";
import { BadReview } from "../bad-review.js";
import type { LargeIntegers } from "../large-integers.js";
import type { AdmissionRequest, AdmissionResult } from "./context.js";
import type { AdmissionDefinition } from "./definition.js";
import type { Mutated } from "./judge.js";

export function requestIn(review: unknown): AdmissionRequest {
  const request = valueAt(review, ["request"]);
  if (!isObject(request) || typeof request.uid !== "string") throw new BadReview("This is not an AdmissionReview.");
  const subject = request.operation === "DELETE" ? request.oldObject : request.object;
  if (!isObject(subject) || !isObject(subject.metadata)) throw new BadReview("The request has no object.");
  return request as unknown as AdmissionRequest;
}

function isAllowed({ problems, denials }: AdmissionResult): boolean {
  return problems.length + denials.length === 0;
}

/** kubectl prints the causes of a 422 and the message of a 403, so both say everything. */
function statusOf(
  { problems, denials }: AdmissionResult,
  { kind }: AdmissionDefinition,
  request: AdmissionRequest,
): object {
  if (problems.length === 0) return { code: 403, reason: "Forbidden", message: denials.join(" ") };
  const name = request.name || valueAt(request.object ?? request.oldObject, ["metadata", "name"]);
  const causes = [
    ...problems.map(({ field, message }) => ({ reason: "FieldValueInvalid", field, message })),
    ...denials.map((message) => ({ reason: "FieldValueForbidden", field: kind.kind, message })),
  ];
  const message = [...problems.map((it) => `${it.field}: ${it.message}`), ...denials].join(" ");
  return { code: 422, reason: "Invalid", message, details: { group: groupOf(kind), kind: kind.kind, name, causes } };
}

export function answerTo(
  request: AdmissionRequest,
  said: AdmissionResult | Mutated,
  definition: AdmissionDefinition,
  json: LargeIntegers,
): string {
  const allowed = isAllowed(said);
  const hasPatch = allowed && "patch" in said && said.patch.length > 0;
  const response = {
    uid: request.uid,
    allowed,
    status: allowed ? undefined : statusOf(said, definition, request),
    // The server drops a warning that holds a control character.
    warnings: said.warnings.length > 0 ? said.warnings.map((it) => String(it).replace(/\p{Cc}+/gu, " ")) : undefined,
    patchType: hasPatch ? "JSONPatch" : undefined,
    patch: hasPatch ? Buffer.from(json.stringify(said.patch)).toString("base64") : undefined,
  };
  return reviewWith(response);
}

export function reviewWith(response: object): string {
  return JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response });
}
