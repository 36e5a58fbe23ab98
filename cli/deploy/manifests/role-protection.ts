// Deleting a namespace deletes our Role and RoleBinding together with the resources that we have yet to finalize.
// Promise: both stay until those are finalized, even if no operator runs meanwhile. Nothing else is ever held up.
// An admission policy refuses the namespace controller's delete. A finalizer on them would do too, but after an
// uninstall nobody would remove it.
import {
  ValidatingAdmissionPolicy,
  ValidatingAdmissionPolicyBinding,
} from "../../../runtime/resource/kinds.generated.js";
import type { Component } from "./component.js";

/** The namespace controller copies it into the namespace's conditions, where the policy looks for it. */
const REFUSAL = "kubewright keeps its rights until its resources are finalized";

const messageOf = (type: string): string =>
  `namespaceObject.?status.?conditions.orValue([]).filter(c, c.type == '${type}').map(c, c.?message.orValue('')).join()`;

/** `namespaces` is a list, or what stands for one in a chart. */
export function roleProtection({ account, finalizers = [] }: Component, namespaces: unknown): object[] {
  if (finalizers.length === 0) return [];
  const metadata = { name: `${account.name}.${account.namespace}`, labels: account.labels };
  const watched = { key: "kubernetes.io/metadata.name", operator: "In", values: namespaces as string[] };
  const policy = new ValidatingAdmissionPolicy({
    metadata,
    spec: {
      failurePolicy: "Ignore",
      matchConstraints: {
        namespaceSelector: { matchExpressions: [watched] },
        resourceRules: [
          {
            apiGroups: ["rbac.authorization.k8s.io"],
            apiVersions: ["v1"],
            resources: ["roles", "rolebindings"],
            operations: ["DELETE"],
          },
        ],
      },
      matchConditions: [
        { name: "ours", expression: `oldObject.metadata.name == '${account.name}'` },
        // The namespace controller deletes collections. An uninstall, or a person who revokes the rights, gives a name.
        { name: "collection", expression: "request.?name.orValue('') == ''" },
      ],
      variables: [
        { name: "failures", expression: messageOf("NamespaceDeletionContentFailure") },
        { name: "remaining", expression: messageOf("NamespaceFinalizersRemaining") },
        // Finalizers are counted only by a pass that got as far as our refusal, and failed for no third kind.
        {
          name: "areCounted",
          expression: `variables.failures.contains('${REFUSAL}') && !variables.failures.matches('types, ([3-9]|[0-9]{2,}) remaining')`,
        },
        {
          name: "areLeft",
          expression: `${JSON.stringify([...new Set(finalizers)])}.exists(name, variables.remaining.contains(' ' + name + ' in '))`,
        },
      ],
      validations: [
        {
          expression: "namespaceObject.status.phase != 'Terminating' || (variables.areCounted && !variables.areLeft)",
          message: REFUSAL,
        },
      ],
    },
  });
  const spec = { policyName: metadata.name, validationActions: ["Deny"] };
  return [policy, new ValidatingAdmissionPolicyBinding({ metadata, spec })];
}
