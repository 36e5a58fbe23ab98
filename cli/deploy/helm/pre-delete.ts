// The Job that Helm runs before an uninstall. It stops the controllers, or fails and names what still needs them.
import { PLAN_VARIABLE, type KindName, type UninstallPlan } from "../../../runtime/operator/uninstall/plan.js";
import { groupOf } from "../../../runtime/resource/kind.js";
import {
  ControllerRevision,
  Deployment,
  Job,
  type PolicyRule,
  ServiceAccount,
} from "../../../runtime/resource/kinds.generated.js";
import type { Permissions } from "../../../tooling/rbac/controller-permissions.js";
import { projectLabel } from "../manifests/deployment.js";
import { includeHelper } from "./helpers.js";
import { type ChartComponent, podTemplateWithValues, sharedAccountOr } from "./overlays.js";
import { codeOf, Expression, templateOf, when } from "./template.js";

/** Enough to pull the image, and for the pods to stop. It is below Helm's own limit of five minutes. */
const DEADLINE_SECONDS = 180;
const KEEP_LOG_SECONDS = 3600;

const HOOK = { "helm.sh/hook": "pre-delete", "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded" };

function permissionsFor({ controllers, converted, deployments }: UninstallPlan): Permissions {
  const list = (kinds: readonly KindName[]): PolicyRule[] =>
    kinds.map((kind) => ({ apiGroups: [groupOf(kind)], resources: [kind.plural], verbs: ["list"] }));
  const finalized = controllers.filter(({ finalizers }) => finalizers.length > 0).map(({ kind }) => kind);
  const toStop = [
    { apiGroups: ["apps"], resources: ["deployments"], resourceNames: deployments, verbs: ["get", "patch"] },
    { apiGroups: ["apps"], resources: ["deployments/scale"], resourceNames: deployments, verbs: ["patch"] },
    { apiGroups: [""], resources: ["pods"], verbs: ["list"] },
  ];
  const records = [{ apiGroups: [""], resources: ["configmaps"], verbs: ["list"] }];
  // A marker lies beside its resource, or beside the record of a cluster-scoped one.
  const markersOf = (scope: KindName["scope"]): PolicyRule[] =>
    list(finalized.some((kind) => kind.scope === scope) ? [ControllerRevision] : []);
  return {
    watched: [...list(finalized.filter(({ scope }) => scope === "Namespaced")), ...markersOf("Namespaced")],
    cluster: list([...finalized.filter(({ scope }) => scope === "Cluster"), ...converted]),
    own: [
      ...(deployments.length > 0 ? toStop : []),
      ...(controllers.some((it) => it.keepsRecords) ? records : []),
      ...markersOf("Cluster"),
    ],
    fallback: [],
  };
}

/** The pod is like those of `component`, so it runs wherever they do. */
function podOf(component: ChartComponent, plan: UninstallPlan, account: string, labels: object): object {
  const deployment = component.objects.find((it) => it instanceof Deployment) as Deployment;
  const { metadata, spec } = podTemplateWithValues(deployment, component);
  const [operator] = spec.containers;
  const planJson = new Expression(`toJson ${codeOf({ ...plan, watched: new Expression(".Values.watchNamespaces") })}`);
  const container = {
    ...operator,
    env: new Expression(`append ${codeOf(operator?.env)} ${codeOf({ name: PLAN_VARIABLE, value: planJson })}`),
    ports: undefined,
    livenessProbe: undefined,
    readinessProbe: undefined,
    startupProbe: undefined,
    terminationMessagePolicy: "FallbackToLogsOnError",
  };
  return {
    metadata: { ...metadata, labels: new Expression(`merge ${codeOf(labels)} .Values.podLabels`) },
    spec: { ...spec, serviceAccountName: account, restartPolicy: "Never", containers: [container] },
  };
}

export function preDeleteTemplate(
  project: string,
  plan: UninstallPlan,
  component: ChartComponent,
  hasCrds: boolean,
): string {
  const { namespace } = plan;
  const name = `${project}-pre-delete`;
  // The webhooks know the operator's pods by how the name of their account starts.
  const account = `${sharedAccountOr(project)}-pre-delete`;
  const labels = { "app.kubernetes.io/name": "pre-delete", "app.kubernetes.io/part-of": project };
  // No Role can be made in a watched namespace that has been deleted. Whoever installs CRDs has rights in the whole cluster.
  const watched = new Expression(`ternary (list) .Values.watchNamespaces (and ${hasCrds} .Values.crds.install)`);
  const rights = { name, namespace, labels, annotations: HOOK, permissions: permissionsFor(plan), account, watched };
  const annotations = { ...HOOK, "helm.sh/hook-weight": "1", "helm.sh/hook-output-log-policy": "hook-failed" };
  const job = {
    ...new Job({ metadata: { name, namespace, labels, annotations } }),
    spec: {
      backoffLimit: 0,
      activeDeadlineSeconds: DEADLINE_SECONDS,
      ttlSecondsAfterFinished: KEEP_LOG_SECONDS,
      template: podOf(component, plan, account, { ...labels, ...projectLabel(project) }),
    },
  };
  const template = [
    templateOf([new ServiceAccount({ metadata: { name: account, namespace, labels, annotations: HOOK } })]),
    `{{ ${includeHelper("rbac", rights)} }}\n`,
    templateOf([job]),
  ].join("");
  const canStrand = plan.converted.length > 0 || plan.controllers.some(({ finalizers }) => finalizers.length > 0);
  if (canStrand) return template;
  return plan.controllers.length > 0 ? when(".Values.replicaCount", template) : "";
}
