// A release adds an entry to a configuration with no `caBundle`, and a call before a replica has written one would fail.
// An entry's condition can read no object, but it can ask the authorizer. So a Role lists the entries that have had one.
// While that Role is empty, as at a first install, every entry is called, but for those that await a rollout.
import { type PolicyRule, Role, RoleBinding } from "../resource/kinds.generated.js";
import type { StringMap } from "../resource/metadata.js";

const [GROUP, RESOURCE, VERB] = ["kubewright.dev", "webhooks", "call"];
/** Is in every list that a replica has written. No entry has a name without dots. */
const IS_KEPT = "kept";

/** No server has this resource, so the rule allows nothing. Only an account that has it may put it in a Role. */
export const CALL_RULE = { apiGroups: [GROUP], resources: [RESOURCE], verbs: [VERB] };

/** Of the Role, of its binding, and of the account that it is bound to, which need not exist. */
export function trustedRoleName(service: string): string {
  return `${service}-trusted`;
}

export function rulesListing(entries: readonly string[]): PolicyRule[] {
  return [{ ...CALL_RULE, resourceNames: [IS_KEPT, ...[...entries].sort()] }];
}

/** Undefined if no replica has written the list. */
export function entriesIn(rules: readonly PolicyRule[] | undefined): string[] | undefined {
  const names = rules?.[0]?.resourceNames;
  return names?.includes(IS_KEPT) ? names.filter((name) => name !== IS_KEPT) : undefined;
}

/** Pods of 0.2.0 fail the requests of these entries, so each is called only once it is listed, after a rollout. */
export function awaitsRollout(entry: string): boolean {
  return /\.(scale\.(mutate|validate)|annotations)\.kubewright\.dev$/.test(entry);
}

/** A CEL expression for whether the entry is called. */
export function isTrusted(entry: string, service: string, namespace: string): string {
  const account = `authorizer.serviceAccount('${namespace}', '${trustedRoleName(service)}')`;
  const lists = (name: string): string =>
    `${account}.group('${GROUP}').resource('${RESOURCE}').namespace('${namespace}').name('${name}').check('${VERB}').allowed()`;
  return awaitsRollout(entry) ? lists(entry) : `${lists(entry)} || !${lists(IS_KEPT)}`;
}

/** The Role has no rules, so that an apply leaves those of the replicas. */
export function trustedRoleObjects(service: string, namespace: string, labels: StringMap): object[] {
  const name = trustedRoleName(service);
  const metadata = { name, namespace, labels };
  return [
    new Role({ metadata }),
    new RoleBinding({
      metadata,
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name },
      subjects: [{ kind: "ServiceAccount", name, namespace }],
    }),
  ];
}
