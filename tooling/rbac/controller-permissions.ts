import type { Permission } from "../../runtime/controller/abilities/ability.js";
import { ABILITIES } from "../../runtime/controller/abilities/all-abilities.js";
import type { Definition } from "../../runtime/controller/define/definition.js";
import { keepsRecords } from "../../runtime/controller/records/resource-record.js";
import { getOrCreate } from "../../runtime/core/collections.js";
import { compareText } from "../../runtime/core/json.js";
import { groupOf, isSecret, sameKind } from "../../runtime/resource/kind.js";
import {
  ControllerRevision,
  PersistentVolumeClaim,
  Pod,
  type PolicyRule,
  StatefulSet,
} from "../../runtime/resource/kinds.generated.js";
import { takenOverLease } from "../../runtime/operator/election/claim.js";

/** Rules by where they must hold. */
export interface Permissions {
  /** In each watched namespace. */
  readonly watched: readonly PolicyRule[];
  /** For cluster-scoped kinds. */
  readonly cluster: readonly PolicyRule[];
  /** In the operator's own namespace. */
  readonly own: readonly PolicyRule[];
  /** In `default`, where the Events of cluster-scoped objects go. */
  readonly fallback: readonly PolicyRule[];
}

const LEASES = { group: "coordination.k8s.io", resource: "leases" };
const WATCH = ["list", "watch"];
const RECORD_VERBS = ["get", "list", "create", "update", "delete"];
const VERB_ORDER = ["get", "list", "watch", "create", "update", "patch", "delete", "impersonate"];

/** What `namespaceSelector` needs, beside the watched kinds in all namespaces. */
export const FOLLOW_NAMESPACES: PolicyRule = { apiGroups: [""], resources: ["namespaces"], verbs: WATCH };

export function followingNamespaces(permissions: Permissions): Permissions {
  return { ...permissions, cluster: [...permissions.cluster, FOLLOW_NAMESPACES] };
}

/** Gathers verbs into one rule per resource, in a fixed order. */
class Rules {
  readonly #verbs = new Map<string, Set<string>>();
  readonly others: PolicyRule[] = [];

  allow(group: string, resource: string, verbs: readonly string[]): void {
    for (const verb of verbs) getOrCreate(this.#verbs, `${group} ${resource}`, () => new Set()).add(verb);
  }

  list(): PolicyRule[] {
    const gathered = [...this.#verbs]
      .sort(([a], [b]) => compareText(a, b))
      .map(([key, verbs]): PolicyRule => {
        const [group = "", resource = ""] = key.split(" ");
        return { apiGroups: [group], resources: [resource], verbs: VERB_ORDER.filter((verb) => verbs.has(verb)) };
      });
    return [...gathered, ...this.others];
  }
}

/** The least that these controllers need. */
export function permissionsOf(definitions: readonly Definition[], { isElected = false } = {}): Permissions {
  const [watched, cluster, own, fallback] = [new Rules(), new Rules(), new Rules(), new Rules()];
  const allow = (kind: Permission["kind"], verbs: readonly string[], subresource = ""): void =>
    (kind.scope === "Cluster" ? cluster : watched).allow(groupOf(kind), kind.plural + subresource, verbs);

  for (const definition of definitions) {
    const { kind, owns, reads, writes, rbac, finalizer, retiredFinalizers } = definition;
    if (keepsRecords(definition)) own.allow("", "configmaps", RECORD_VERBS);
    allow(kind, ["get", ...WATCH]);
    if (finalizer !== undefined || retiredFinalizers.length > 0) allow(kind, ["patch"]);
    if (kind.statusShape) allow(kind, ["patch"], kind.statusShape.subresource ? "/status" : "");
    // OwnerReferencesPermissionEnforcement asks for this before it allows `blockOwnerDeletion`.
    if (owns.length > 0) allow(kind, ["update"], "/finalizers");
    (kind.scope === "Cluster" ? fallback : watched).allow("", "events", ["create", "patch"]);

    for (const child of owns) allow(child, ["get", ...WATCH, "create", "patch", "delete"]);
    if (owns.some((child) => sameKind(child, StatefulSet))) {
      // A recreate changes their owners. OwnerReferencesPermissionEnforcement asks for `delete` before it allows that.
      for (const dependent of [Pod, ControllerRevision]) allow(dependent, ["list", "patch", "delete"]);
      allow(PersistentVolumeClaim, ["list"]);
    }
    for (const read of reads) allow(read.kind, isSecret(read.kind) ? ["get", ...WATCH] : WATCH);
    for (const written of writes) allow(written.kind, ["get", ...WATCH, ...written.verbs]);
    for (const needed of ABILITIES.flatMap((ability) => ability.permissions(definition))) {
      const subresource = needed.subresource ? `/${needed.subresource}` : "";
      if (needed.inOwnNamespace) own.allow(groupOf(needed.kind), needed.kind.plural + subresource, needed.verbs);
      else allow(needed.kind, needed.verbs, subresource);
    }
    for (const { clusterWide, ...rule } of rbac) {
      (clusterWide || rule.nonResourceURLs ? cluster : watched).others.push(rule);
    }
  }
  if (isElected) {
    // A leader takes the Leases of other scopes that have expired, whatever their names.
    own.allow(LEASES.group, LEASES.resource, ["get", "list", "create", "update"]);
    own.allow("", "pods", ["get"]);
    const elsewhere = definitions.flatMap((it) => takenOverLease(it) ?? []).filter(({ namespace }) => namespace);
    const resourceNames = [...new Set(elsewhere.map(({ name }) => name))];
    // A Role could not be installed once the other operator's namespace has gone.
    const rule = { apiGroups: [LEASES.group], resources: [LEASES.resource], resourceNames, verbs: ["get", "update"] };
    if (resourceNames.length > 0) cluster.others.push(rule);
  }
  return { watched: watched.list(), cluster: cluster.list(), own: own.list(), fallback: fallback.list() };
}
