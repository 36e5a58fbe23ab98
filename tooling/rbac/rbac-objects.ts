import {
  ClusterRole,
  ClusterRoleBinding,
  type PolicyRule,
  Role,
  RoleBinding,
  ServiceAccount,
} from "../../runtime/resource/kinds.generated.js";
import type { StringMap } from "../../runtime/resource/metadata.js";
import type { Permissions } from "./controller-permissions.js";

export interface Account {
  readonly name: string;
  readonly namespace: string;
  readonly labels?: StringMap;
}

export type RbacObject = ServiceAccount | Role | RoleBinding | ClusterRole | ClusterRoleBinding;

/** A ServiceAccount with these permissions: Roles where `namespaces` limits it, and a ClusterRole otherwise. */
export function rbacObjects(
  account: Account,
  permissions: Permissions,
  namespaces: readonly string[] = [],
): RbacObject[] {
  const { name, labels } = account;
  const subjects = [{ kind: "ServiceAccount", name, namespace: account.namespace }];
  const roles = new Map<string, PolicyRule[]>();
  const grant = (namespace: string, rules: readonly PolicyRule[]): void => {
    if (rules.length > 0) roles.set(namespace, [...(roles.get(namespace) ?? []), ...rules]);
  };
  grant("", permissions.cluster);
  for (const namespace of namespaces.length > 0 ? namespaces : [""]) grant(namespace, permissions.watched);
  grant(account.namespace, permissions.own);
  grant("default", permissions.fallback);

  const bound = [...roles].flatMap(([namespace, rules]): RbacObject[] => {
    const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: namespace ? "Role" : "ClusterRole", name };
    const metadata = { name, namespace: namespace || undefined, labels };
    return namespace
      ? [new Role({ metadata, rules }), new RoleBinding({ metadata, roleRef, subjects })]
      : [new ClusterRole({ metadata, rules }), new ClusterRoleBinding({ metadata, roleRef, subjects })];
  });
  return [new ServiceAccount({ metadata: { name, namespace: account.namespace, labels } }), ...bound];
}
