import type { Client } from "../../runtime/client/client.js";
import type { Permissions } from "../rbac/controller-permissions.js";
import { type Account, type RbacObject, rbacObjects } from "../rbac/rbac-objects.js";
import type { Kind } from "../../runtime/resource/kind.js";
import {
  ClusterRole,
  ClusterRoleBinding,
  Role,
  RoleBinding,
  ServiceAccount,
  SubjectAccessReview,
} from "../../runtime/resource/kinds.generated.js";
import { untilNothingPending } from "./wait.js";

const KINDS: Readonly<Record<RbacObject["kind"], Kind>> = {
  ServiceAccount,
  Role,
  RoleBinding,
  ClusterRole,
  ClusterRoleBinding,
};
const TOKEN_SECONDS = 7 * 24 * 3600;

export interface Grant {
  readonly token: string;
  revoke(): Promise<void>;
}

export async function requestToken(admin: Client, { name, namespace }: Account): Promise<string> {
  const request = {
    apiVersion: "authentication.k8s.io/v1",
    kind: "TokenRequest",
    metadata: { name, namespace },
    spec: { expirationSeconds: TOKEN_SECONDS },
  };
  const answer = await admin.create<Kind>(ServiceAccount, request, { subresource: "token" });
  return (answer as unknown as { status: { token: string } }).status.token;
}

/** The authorizer learns of roles through a watch. A request that beats it would cost a backoff. */
async function notYetAllowed(admin: Client, account: Account, objects: readonly RbacObject[]): Promise<string[]> {
  const user = `system:serviceaccount:${account.namespace}:${account.name}`;
  const reviews = objects.flatMap((object) => {
    const rules = "rules" in object ? (object.rules ?? []) : [];
    // A role arrives whole, so one rule speaks for a new role. The last one is the likeliest to be new to an old role.
    return rules
      .filter((rule) => rule.resources?.length)
      .slice(-1)
      .map(({ apiGroups, resources, verbs, resourceNames }) => {
        const [resource, subresource] = resources?.[0]?.split("/") ?? [];
        return {
          namespace: object.metadata.namespace,
          group: apiGroups?.[0],
          resource,
          subresource,
          verb: verbs[0],
          name: resourceNames?.[0],
        };
      });
  });
  const answers = await Promise.all(
    reviews.map((resourceAttributes) => admin.create(SubjectAccessReview, { spec: { user, resourceAttributes } })),
  );
  return answers.filter(({ status }) => !status?.allowed).map(({ spec }) => JSON.stringify(spec.resourceAttributes));
}

/** Installs the RBAC that `kubewright manifests` would, and gets a token that has just those rights. */
export async function grantAccess(
  admin: Client,
  account: Account,
  permissions: Permissions,
  namespaces: readonly string[],
): Promise<Grant> {
  const objects = rbacObjects(account, permissions, namespaces);
  await Promise.all(objects.map((object) => admin.apply(KINDS[object.kind], object, { force: true })));
  const token = await requestToken(admin, account);
  await untilNothingPending("RBAC has not taken effect", () => notYetAllowed(admin, account, objects), {
    timeoutMs: 30_000,
  });
  const revoke = async (): Promise<void> => {
    await Promise.all(
      objects.map(({ kind, metadata }) =>
        admin.delete(KINDS[kind], { name: account.name, namespace: metadata.namespace }),
      ),
    );
  };
  return { token, revoke };
}
