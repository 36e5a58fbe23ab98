// Judges whether an object of any kind is ready. Pure.
// The rules are kstatus's, but for its false positives: a running Job, a failed Pod, a load balancer with no address, a
// custom resource with no status yet, and a condition about an earlier generation are not ready here.
import { own, valueAt } from "../core/json.js";
import type { Condition } from "../resource/conditions.js";
import { groupOf, isBuiltIn, type Kind } from "../resource/kind.js";
import type { StoredObject } from "../resource/metadata.js";
import { hasRollout, type RolloutStatus, rolloutStatus, type RolloutWorkload } from "./rollout-status.js";

/** On an object: the type of the condition that tells whether it is ready, or `Exists` if none does. */
export const READY_WHEN = "kubewright.dev/ready-when";

/** Conditions that stand in for `Ready` in kinds that have none. */
const OTHER_SIGNS = ["Available", "Established", "Accepted", "Programmed"];

const READY: RolloutStatus = { state: "complete", message: "it is ready" };
const progressing = (message: string): RolloutStatus => ({ state: "progressing", message });
const failed = (message: string): RolloutStatus => ({ state: "failed", message });
const BEHIND = progressing("its controller has not seen the latest change");

function conditionOf(object: StoredObject, type: string): Partial<Condition> | undefined {
  const conditions = valueAt(object, ["status", "conditions"]);
  return Array.isArray(conditions)
    ? ((conditions as (Condition | null)[]).find((it) => it?.type === type) ?? undefined)
    : undefined;
}

/** The message is left out, as two objects that wait for each other would make it grow for ever. */
function wordsOf({ type, status, reason }: Partial<Condition>): string {
  return `${type} is ${status}${reason ? ` (${reason})` : ""}`;
}

/** Some controllers write the generation as text. */
function isBehind({ metadata: { generation } }: StoredObject, observed: unknown): boolean {
  const number = typeof observed === "string" && /^\d+$/.test(observed) ? Number(observed) : observed;
  return typeof number === "number" && generation !== undefined && number !== generation;
}

export function conditionReadiness(object: StoredObject, type: string): RolloutStatus {
  const condition = conditionOf(object, type);
  if (!condition) return progressing(`it has no condition ${type}`);
  if (isBehind(object, condition.observedGeneration ?? valueAt(object, ["status", "observedGeneration"]))) {
    return BEHIND;
  }
  return condition.status === "True" ? READY : progressing(wordsOf(condition));
}

const phaseOf = (object: StoredObject): unknown => valueAt(object, ["status", "phase"]);

function replicas(object: StoredObject): RolloutStatus {
  const wanted = Number(valueAt(object, ["spec", "replicas"]) ?? 1);
  const available = Number(valueAt(object, ["status", "availableReplicas"]) ?? 0);
  return available < wanted ? progressing(`${available} of ${wanted} pods are available`) : READY;
}

const BY_KIND: Readonly<Record<string, (object: StoredObject) => RolloutStatus>> = {
  "/Namespace": () => READY,
  "/Pod"(pod) {
    if (phaseOf(pod) === "Failed") return failed("it has failed");
    return phaseOf(pod) === "Succeeded" ? READY : conditionReadiness(pod, "Ready");
  },
  "/PersistentVolumeClaim": (claim) => (phaseOf(claim) === "Bound" ? READY : progressing("it is not bound")),
  "/Service": (service) =>
    valueAt(service, ["spec", "type"]) === "LoadBalancer" && !valueAt(service, ["status", "loadBalancer", "ingress", 0])
      ? progressing("its load balancer has no address")
      : READY,
  "/ReplicationController": replicas,
  "apps/ReplicaSet": replicas,
  "apiextensions.k8s.io/CustomResourceDefinition"(crd) {
    const names = conditionOf(crd, "NamesAccepted");
    return names?.status === "False" ? failed(wordsOf(names)) : conditionReadiness(crd, "Established");
  },
};

function byConventions(object: StoredObject, expectsStatus: boolean): RolloutStatus {
  const [stalled, reconciling] = [conditionOf(object, "Stalled"), conditionOf(object, "Reconciling")];
  if (stalled?.status === "True") {
    return isBehind(object, stalled.observedGeneration) ? BEHIND : failed(wordsOf(stalled));
  }
  if (reconciling?.status === "True") return progressing(wordsOf(reconciling));
  if (conditionOf(object, "Ready")) return conditionReadiness(object, "Ready");
  if (expectsStatus && valueAt(object, ["status"]) === undefined) {
    return progressing(`it has no status yet. If it never gets one, give it the annotation ${READY_WHEN}: Exists`);
  }
  const signs = OTHER_SIGNS.filter((type) => conditionOf(object, type)).map((type) => conditionReadiness(object, type));
  return signs.find((it) => it !== READY) ?? READY;
}

/** `kind` tells whether the object is to get a status. Without it, any custom resource is. */
export function objectReadiness(object: StoredObject, kind: Kind | undefined): RolloutStatus {
  if (object.metadata.deletionTimestamp) return progressing("it is being deleted");
  const sign = object.metadata.annotations?.[READY_WHEN];
  if (sign) return sign === "Exists" ? READY : conditionReadiness(object, sign);
  if (hasRollout(object)) return rolloutStatus(object as RolloutWorkload);
  if (isBehind(object, valueAt(object, ["status", "observedGeneration"]))) return BEHIND;
  const expectsStatus = kind ? kind.statusShape !== undefined : !isBuiltIn(object);
  return own(BY_KIND, `${groupOf(object)}/${object.kind}`)?.(object) ?? byConventions(object, expectsStatus);
}
