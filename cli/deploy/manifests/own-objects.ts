// What an operator needs in order to start is not sent to its webhooks, which could otherwise never recover.
import { groupOf, type Kind, resourceName } from "../../../runtime/resource/kind.js";
import { trustedRoleName } from "../../../runtime/webhooks/trusted-role.js";
import { PROJECT_LABEL } from "./deployment.js";

export interface Installation {
  readonly project: string;
  readonly namespace: string;
  /** The name of the webhooks' Service, and of all that goes with it. */
  readonly service: string;
  /** How the name of each of the operator's accounts starts. */
  readonly accounts: string;
}

const NAMED_AS_SERVICE = [
  "services",
  "endpoints",
  "serviceaccounts",
  "poddisruptionbudgets.policy",
  "roles.rbac.authorization.k8s.io",
  "rolebindings.rbac.authorization.k8s.io",
  "clusterroles.rbac.authorization.k8s.io",
  "clusterrolebindings.rbac.authorization.k8s.io",
];
const SUBJECT = "(object != null ? object : oldObject)";
const NAME = `${SUBJECT}.metadata.?name.orValue(${SUBJECT}.metadata.?generateName.orValue(''))`;

/** Anyone can copy a label, but whoever may run a pod under our account has our rights already. */
function isOurPod(pod: string, { project, accounts }: Installation): string {
  return (
    `${pod}.?metadata.?labels[?'${PROJECT_LABEL}'].orValue('') == '${project}' && ` +
    `${pod}.?spec.?serviceAccountName.orValue('').startsWith('${accounts}')`
  );
}

function testFor(kind: Kind, installation: Installation): string | undefined {
  const { namespace, service, accounts } = installation;
  const resource = resourceName(kind);
  const isByUs = `request.userInfo.username.startsWith('system:serviceaccount:${namespace}:${accounts}')`;
  const isOurState = `${isByUs} && ${NAME}.startsWith('kubewright-')`;
  if (NAMED_AS_SERVICE.includes(resource)) return `${NAME} in ['${service}', '${trustedRoleName(service)}']`;
  if (groupOf(kind) === "cert-manager.io") return `${NAME}.startsWith('${service}')`;
  switch (resource) {
    case "pods":
      return isOurPod(SUBJECT, installation);
    case "deployments.apps":
    case "replicasets.apps":
      // A Scale has no template.
      return `(${SUBJECT}.kind == 'Scale' ? ${NAME} == '${service}' : ${isOurPod(`${SUBJECT}.?spec.?template`, installation)})`;
    case "secrets":
    case "endpointslices.discovery.k8s.io":
      return `(${NAME} == '${service}' || ${NAME}.startsWith('${service}-'))`;
    case "configmaps":
      return `(${NAME} == 'kube-root-ca.crt' || ${isOurState})`;
    case "leases.coordination.k8s.io":
      return isOurState;
    case "namespaces":
      return `${NAME} == '${namespace}'`;
    case "customresourcedefinitions.apiextensions.k8s.io":
      return `request.userInfo.username == 'system:serviceaccount:${namespace}:${service}'`;
    default:
      return undefined;
  }
}

/** A CEL expression that is false for the operator's own objects of this kind. Undefined if it has none. */
export function isNotOurs(kind: Kind, installation: Installation): string | undefined {
  const test = testFor(kind, installation);
  const isHere = kind.scope === "Namespaced" ? `request.?namespace.orValue('') == '${installation.namespace}' && ` : "";
  return test && `!(${isHere}${test})`;
}
