// A write to `scale` carries only a number. The handlers get the update of the whole object that it amounts to.
import { cloneJson, isObject, type JsonObject, own, setKey, valueAt } from "../../core/json.js";
import { groupOf, type Kind, resourceName } from "../../resource/kind.js";
import { requirementsMatcher } from "../../resource/selector.js";
import { BadReview } from "../bad-review.js";
import { type AdmissionRequest, EMPTY_RESULT, type AdmissionEnvironment } from "./context.js";
import { type AdmissionDefinition, handlesUpdates } from "./definition.js";
import { installedCrd, mayHaveCrd } from "./installed-crd.js";
import type { Judge, Verdict } from "./judge.js";

const BUILT_IN = ["deployments.apps", "statefulsets.apps", "replicasets.apps", "replicationcontrollers"];
const REPLICAS = ["spec", "replicas"];

/** Whether a write to `scale` may concern this webhook, as far as that is known without the kind's CRD. */
export function mayMeetScale(definition: AdmissionDefinition): boolean {
  const { kind } = definition;
  return handlesUpdates(definition) && (BUILT_IN.includes(resourceName(kind)) || mayHaveCrd(kind));
}

/** The version at which to read the object, and where that version holds the replicas. */
async function replicasField(
  kind: Kind,
  request: AdmissionRequest,
  environment: AdmissionEnvironment,
): Promise<{ readonly at: Kind; readonly path: readonly string[] }> {
  const crd = await installedCrd(kind, environment);
  if (!crd) return { at: kind, path: REPLICAS };
  const pathAt = (apiVersion: string): string[] | undefined =>
    crd.versions
      .find((it) => it.apiVersion === apiVersion)
      ?.scale?.specReplicasPath?.split(".")
      .slice(1);
  const apiVersion = `${groupOf(kind)}/${request.resource?.version}`;
  const [ours, written] = [pathAt(kind.apiVersion), pathAt(apiVersion)];
  if (crd.isConverted && ours) return { at: kind, path: ours };
  if (!written) throw new BadReview(`${apiVersion} ${kind.kind} has no scale subresource.`);
  // With no conversion, a field has one path in all versions.
  return { at: crd.isConverted ? kindAt(kind, apiVersion) : kind, path: written };
}

function kindAt({ kind, plural, scope }: Kind, apiVersion: string): Kind {
  return { apiVersion, kind, plural, scope } as Kind;
}

function withValue(object: unknown, [key, ...rest]: readonly string[], value: unknown): unknown {
  if (key === undefined) return value;
  const copy: JsonObject = isObject(object) ? { ...object } : {};
  setKey(copy, key, withValue(own(copy, key), rest, value));
  return copy;
}

/** Of what a `mutate` changes, only the replicas can be stored. */
export async function asUpdate(
  request: AdmissionRequest,
  { kind, objectRequirements }: Pick<AdmissionDefinition, "kind" | "objectRequirements">,
  environment: AdmissionEnvironment,
  judge: Judge,
): Promise<Verdict> {
  const { at, path } = await replicasField(kind, request, environment);
  const ref = { name: request.name ?? "", namespace: request.namespace || undefined };
  const old = await environment.reader.get(at, ref, { signal: environment.signal() });
  // Only a caller that has seen the object knows its uid, so no other learns anything of it.
  if (!old || old.metadata.uid !== valueAt(request.oldObject, ["metadata", "uid"])) {
    return { ...EMPTY_RESULT, denials: [`The ${kind.kind} has been deleted or replaced. Try again.`] };
  }
  // A Scale has no labels, so the server cannot apply the selector.
  if (!requirementsMatcher(objectRequirements)(old.metadata.labels)) return EMPTY_RESULT;
  const replicas = valueAt(request.object, REPLICAS) ?? 0;
  const said = await judge({ ...request, object: withValue(cloneJson(old), path, replicas), oldObject: old });
  if (!("patch" in said)) return said;
  const wanted = valueAt(said.object, path) ?? replicas;
  return { ...said, patch: wanted === replicas ? [] : [{ op: "add", path: "/spec", value: { replicas: wanted } }] };
}
