// When a release moves admission to another version, its configuration changes at once, while the old pods run on.
// Those have the converter already, so they judge the new version's objects as their own.
import jsonPatch from "fast-json-patch";
import type { JsonObject } from "../core/json.js";
import { kindId, sameKind } from "../resource/kind.js";
import type { AdmissionRequest } from "./admission/context.js";
import type { AdmissionDefinition } from "./admission/definition.js";
import type { Judge, Verdict } from "./admission/judge.js";
import { BadReview } from "./bad-review.js";
import { convert } from "./conversion/convert.js";
import type { Definitions } from "./definitions.js";
import type { LargeIntegers } from "./large-integers.js";

export async function atOwnVersion(
  request: AdmissionRequest,
  { kind }: AdmissionDefinition,
  { conversions }: Definitions,
  json: LargeIntegers,
  judge: Judge,
): Promise<Verdict> {
  const given = (request.object ?? request.oldObject) as JsonObject & { apiVersion: string; kind: string };
  if (kindId(given) === kindId(kind)) return judge(request);
  const conversion = conversions.find(
    (it) => sameKind(it.kind, kind) && [it.hub, ...it.spokes].some((version) => kindId(version.kind) === kindId(given)),
  );
  if (!conversion) {
    throw new BadReview(`This webhook takes a ${kindId(kind)}. Apply the manifests of the release that is running.`);
  }
  const to = (apiVersion: string, object: unknown): unknown =>
    object && convert(conversion, object as JsonObject, apiVersion, json).object;
  const said = await judge({
    ...request,
    object: to(kind.apiVersion, request.object),
    oldObject: to(kind.apiVersion, request.oldObject),
  });
  if (!("patch" in said)) return said;
  const object = said.patch.length === 0 ? given : (to(given.apiVersion, said.object) as object);
  return { ...said, object, patch: jsonPatch.compare(given, object) };
}
