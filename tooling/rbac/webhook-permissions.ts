import type { Permissions } from "./controller-permissions.js";
import { groupOf, type Kind, kindId, resourceName } from "../../runtime/resource/kind.js";
import type { PolicyRule } from "../../runtime/resource/kinds.generated.js";
import { handlesUpdates } from "../../runtime/webhooks/admission/definition.js";
import { mayHaveCrd } from "../../runtime/webhooks/admission/installed-crd.js";
import { mayMeetScale } from "../../runtime/webhooks/admission/scale.js";
import type { Definitions } from "../../runtime/webhooks/definitions.js";
import { type Placement, caBundleHoldersOf } from "../../runtime/webhooks/registration.js";
import { CALL_RULE, trustedRoleName } from "../../runtime/webhooks/trusted-role.js";

const CRDS = { apiGroups: ["apiextensions.k8s.io"], resources: ["customresourcedefinitions"] };

function rulesFor(kinds: readonly Kind[], scope: Kind["scope"], verbs: readonly string[]): PolicyRule[] {
  return [...new Map(kinds.map((kind) => [kindId(kind), kind])).values()]
    .filter((kind) => kind.scope === scope)
    .map((kind) => ({ apiGroups: [groupOf(kind)], resources: [kind.plural], verbs }));
}

/** What the handlers read, what is scaled, and the CRDs that say where the replicas are and what cannot change. */
export function readPermissions(
  { admissions, conversions }: Definitions,
  lacksScale?: Placement["lacksScale"],
): Permissions {
  const read = admissions.flatMap(({ reads }) => reads);
  const scaled = admissions.filter((it) => mayMeetScale(it) && !lacksScale?.(it.kind)).map(({ kind }) => kind);
  const mutated = admissions.filter((it) => it.mutate && handlesUpdates(it)).map(({ kind }) => kind);
  // A conversion holds in every namespace, whichever are watched.
  const converted = conversions.map(({ kind }) => kind).filter((kind) => !lacksScale?.(kind));
  const resourceNames = [...new Set([...scaled, ...mutated, ...converted].filter(mayHaveCrd).map(resourceName))];
  const rulesIn = (scope: Kind["scope"]): PolicyRule[] => [
    ...rulesFor(read, scope, ["get", "list"]),
    ...rulesFor(scaled, scope, ["get"]),
  ];
  const crds = resourceNames.length > 0 ? [{ ...CRDS, resourceNames, verbs: ["get"] }] : [];
  const everywhere = (["Namespaced", "Cluster"] as const).flatMap((scope) => rulesFor(converted, scope, ["get"]));
  return {
    watched: rulesIn("Namespaced"),
    cluster: [...rulesIn("Cluster"), ...everywhere, ...crds],
    own: [],
    fallback: [],
  };
}

function named(
  group: string,
  resource: string,
  resourceNames: readonly string[],
  write: readonly string[],
): PolicyRule[] {
  const verbs = ["get", "list", "watch", ...write];
  return resourceNames.length > 0 ? [{ apiGroups: [group], resources: [resource], resourceNames, verbs }] : [];
}

/** The least that a replica needs. `name` is the service's. With cert-manager it writes nothing. */
export function serverPermissions(
  definitions: Definitions,
  name: string,
  issuer: "self" | "cert-manager",
  lacksScale?: Placement["lacksScale"],
): Permissions {
  const reads = readPermissions(definitions, lacksScale);
  // A webhook that reads must tell whether its caller is a pod.
  const checksCallers = definitions.admissions.some((it) => it.reads.length > 0);
  const looks = [
    ...reads.cluster,
    ...(checksCallers ? [{ apiGroups: [""], resources: ["pods"], verbs: ["list"] }] : []),
  ];
  if (issuer === "cert-manager") return { ...reads, cluster: looks, own: named("", "secrets", [name], []) };
  const cluster = [
    ...looks,
    ...named("admissionregistration.k8s.io", "mutatingwebhookconfigurations", [name], ["patch"]),
    ...named("admissionregistration.k8s.io", "validatingwebhookconfigurations", [name], ["patch"]),
    ...named("apiextensions.k8s.io", "customresourcedefinitions", caBundleHoldersOf(definitions).crds, ["patch"]),
  ];
  const own = [
    ...named("", "secrets", [name], ["update"]),
    ...named("rbac.authorization.k8s.io", "roles", [trustedRoleName(name)], ["update"]),
    ...named("apps", "deployments", [name], []),
    CALL_RULE,
  ];
  return { ...reads, cluster, own };
}
