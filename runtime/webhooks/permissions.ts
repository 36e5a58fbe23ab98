import type { Permissions } from "../operator/permissions.js";
import { groupOf, type Kind, kindId } from "../resource/kind.js";
import type { PolicyRule } from "../resource/kinds.generated.js";
import type { Definitions } from "./definitions.js";
import { trustersOf } from "./registration.js";

/** What the handlers read. */
export function readPermissions({ admissions }: Definitions): Permissions {
  const kinds = [...new Map(admissions.flatMap(({ reads }) => reads.map((kind) => [kindId(kind), kind]))).values()];
  const rulesFor = (scope: Kind["scope"]): PolicyRule[] =>
    kinds
      .filter((kind) => kind.scope === scope)
      .map((kind) => ({ apiGroups: [groupOf(kind)], resources: [kind.plural], verbs: ["get", "list"] }));
  return { watched: rulesFor("Namespaced"), cluster: rulesFor("Cluster"), own: [], fallback: [] };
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
): Permissions {
  const reads = readPermissions(definitions);
  if (issuer === "cert-manager") return { ...reads, own: named("", "secrets", [name], []) };
  const { mutating, validating, crds } = trustersOf(definitions);
  const cluster = [
    ...reads.cluster,
    ...named("admissionregistration.k8s.io", "mutatingwebhookconfigurations", mutating ? [name] : [], ["patch"]),
    ...named("admissionregistration.k8s.io", "validatingwebhookconfigurations", validating ? [name] : [], ["patch"]),
    ...named("apiextensions.k8s.io", "customresourcedefinitions", crds, ["patch"]),
  ];
  return { ...reads, cluster, own: named("", "secrets", [name], ["update"]) };
}
