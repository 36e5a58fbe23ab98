import { versionSchemasOf } from "../../../runtime/schema/crd.js";
import { ClusterRole } from "../../../runtime/resource/kinds.generated.js";
import type { Crd } from "../../../generator/crd/model.js";

/** Nobody gets to write a status. */
const ROLES = {
  view: { into: ["view", "edit", "admin"], verbs: ["get", "list", "watch"] },
  edit: { into: ["edit", "admin"], verbs: ["create", "update", "patch", "delete", "deletecollection"] },
};

/** ClusterRoles that add these kinds to the cluster's own roles for people. */
export function userRoles(project: string, crds: readonly Crd[]): object[] {
  if (crds.length === 0) return [];
  const resourcesOf = ({ plural, manifest }: Crd): string[] =>
    versionSchemasOf(manifest).some(({ scale }) => scale) ? [plural, `${plural}/scale`] : [plural];
  return Object.entries(ROLES).map(([role, { into, verbs }]) => {
    const aggregation = into.map((it) => [`rbac.authorization.k8s.io/aggregate-to-${it}`, "true"] as const);
    return new ClusterRole({
      metadata: {
        name: `${project}:${role}`,
        labels: { "app.kubernetes.io/part-of": project, ...Object.fromEntries(aggregation) },
      },
      rules: crds.map((crd) => ({ apiGroups: [crd.group], resources: resourcesOf(crd), verbs })),
    });
  });
}
