// Puts a chart's values into the objects of a release.
import type { JsonObject } from "../../../runtime/core/json.js";
import {
  type Container,
  Deployment,
  type EnvVar,
  MutatingWebhookConfiguration,
  PodDisruptionBudget,
  type ValidatingWebhook,
  ValidatingWebhookConfiguration,
} from "../../../runtime/resource/kinds.generated.js";
import { variableFor } from "../../../runtime/operator/settings.js";
import { FOLLOW_NAMESPACES } from "../../../tooling/rbac/controller-permissions.js";
import type { Component } from "../manifests/component.js";
import { AUTOSCALED, DEFAULT_REPLICAS, SECURE_METRICS } from "../manifests/deployment.js";
import { SYSTEM_NAMESPACE } from "../manifests/webhook-manifests.js";
import { withAdditions } from "./crd-templates.js";
import { includeHelper } from "./helpers.js";
import { codeOf, Expression, OnlyIf, standIn, templateOf, when, WATCHED } from "./template.js";
import { AUTO, type BuiltImage } from "./values.js";

export interface ChartComponent extends Component {
  readonly builtImage: BuiltImage;
}

export const SCALES_OUT = ".Values.scaleOut.enabled";

const value = (name: string): Expression => new Expression(`.Values.${name}`);
const included = (template: string, argument: unknown): Expression => new Expression(includeHelper(template, argument));

/** An item of `theirs` replaces the one of ours that has the same `key`. */
function mergedList(ours: unknown, theirs: string, key: string): Expression {
  return new Expression(`${included("mergeList", [ours, value(theirs), key]).code} | fromJsonArray`);
}

function andIf(condition: string, always: readonly unknown[] | Expression, more: readonly unknown[]): Expression {
  return new Expression(`concat ${codeOf(always)} (ternary ${codeOf(more)} (list) ${condition}) | default (list)`);
}

export function sharedAccountOr(name: string): string {
  return standIn(`(.Values.serviceAccount.name | default ${codeOf(name)})`);
}

export function accountName({ account }: Component): string {
  return sharedAccountOr(account.name);
}

/** What a pod's image is chosen from: the values, and what this chart was built with. */
function imageArguments({ unit, builtImage }: ChartComponent): unknown[] {
  return [new Expression(".Values"), unit, builtImage];
}

const VARIABLES = new Map([
  [variableFor("namespace-selector"), value("namespaceSelector")],
  [variableFor("scale-out-buckets"), new Expression(`ternary .Values.scaleOut.buckets 0 ${SCALES_OUT} | toString`)],
]);

function variableWithValue(variable: EnvVar): object {
  const given = VARIABLES.get(variable.name);
  return given ? { name: variable.name, value: given } : variable;
}

export function permissionsWithValues({ runs, permissions }: Component): object {
  if (runs === "webhooks") return permissions;
  const cluster = andIf("(not (empty .Values.namespaceSelector))", permissions.cluster, [FOLLOW_NAMESPACES]);
  return { ...permissions, cluster };
}

function containerWithValues(container: Container, component: ChartComponent): JsonObject {
  const secure = Object.entries(SECURE_METRICS.variables).map(([name, text]) => ({ name, value: text }));
  return {
    ...container,
    image: included("image", imageArguments(component)),
    imagePullPolicy: included("pullPolicy", imageArguments(component)),
    env: mergedList(
      andIf(".Values.metrics.secure", container.env?.map(variableWithValue) ?? [], secure),
      "env",
      "name",
    ),
    ports: andIf(".Values.metrics.secure", container.ports ?? [], [SECURE_METRICS.port]),
    resources: value("resources"),
    volumeMounts: mergedList(container.volumeMounts, "volumeMounts", "mountPath"),
  };
}

export function podTemplateWithValues(
  deployment: Deployment,
  component: ChartComponent,
): { metadata: object; spec: JsonObject & { containers: JsonObject[] } } {
  const { metadata = {}, spec: pod } = deployment.spec?.template ?? {};
  const passed = ["imagePullSecrets", "nodeSelector", "tolerations", "affinity", "priorityClassName"];
  return {
    metadata: {
      ...metadata,
      // The first map wins: our labels find the pods, while any annotation may be changed.
      labels: new Expression(`merge ${codeOf(metadata.labels)} .Values.podLabels`),
      annotations: new Expression(`merge (dict) .Values.podAnnotations ${codeOf(metadata.annotations)}`),
    },
    spec: {
      ...pod,
      ...Object.fromEntries(passed.map((name) => [name, value(name)])),
      serviceAccountName: accountName(component),
      containers: (pod?.containers ?? []).map((it, index) => (index ? { ...it } : containerWithValues(it, component))),
      volumes: mergedList(pod?.volumes, "volumes", "name"),
    },
  };
}

function scalingOf({ metadata, spec }: Deployment, { runs }: Component): object {
  if (runs === "webhooks") return { replicas: value("webhooks.replicaCount") };
  const is = (word: string): string => `(eq (toString .Values.replicaCount) ${codeOf(word)})`;
  // An upgrade that no longer names the number would reset it to 1, so it names the one that the Deployment has.
  const live = `(lookup "apps/v1" "Deployment" .Release.Namespace ${codeOf(metadata?.name)})`;
  const isKept = `(or ${is(AUTOSCALED)} (and ${is(AUTO)} ${SCALES_OUT}))`;
  const fixed = `(ternary ${DEFAULT_REPLICAS} .Values.replicaCount ${is(AUTO)})`;
  return {
    replicas: new OnlyIf(
      `or (not ${is(AUTOSCALED)}) ${live}`,
      `ternary (dig "spec" "replicas" ${DEFAULT_REPLICAS} ${live}) ${fixed} ${isKept}`,
    ),
    strategy: new OnlyIf(SCALES_OUT, codeOf(spec?.strategy)),
  };
}

function deploymentWithValues(deployment: Deployment, component: ChartComponent): object {
  return {
    ...deployment,
    metadata: { ...deployment.metadata, labels: withAdditions(deployment.metadata?.labels) },
    spec: {
      ...deployment.spec,
      ...scalingOf(deployment, component),
      template: podTemplateWithValues(deployment, component),
    },
  };
}

function entryWithValues(entry: ValidatingWebhook): object {
  const all = entry.namespaceSelector?.matchExpressions ?? [];
  const limit = all.find(({ values }) => values?.includes(WATCHED));
  if (!limit) return entry;
  // The last requirement spares kube-system, unless that is watched by name.
  const spared = all.slice(all.indexOf(limit) + 1);
  const selected = `${includeHelper("requirements", value("namespaceSelector"))} | fromJsonArray`;
  const labelled = new Expression(`concat ${codeOf(all.slice(0, all.indexOf(limit)))} (${selected})`);
  const limited = andIf("(not (empty .Values.watchNamespaces))", labelled, [
    { ...limit, values: value("watchNamespaces") },
  ]);
  const matchExpressions = andIf(`(not (has ${codeOf(SYSTEM_NAMESPACE)} .Values.watchNamespaces))`, limited, spared);
  return { ...entry, namespaceSelector: { matchExpressions } };
}

function withValues(object: object, component: ChartComponent): object {
  if (object instanceof Deployment) return deploymentWithValues(object, component);
  if (object instanceof MutatingWebhookConfiguration || object instanceof ValidatingWebhookConfiguration) {
    return { ...object, webhooks: object.webhooks?.map(entryWithValues) };
  }
  return object;
}

export function objectsTemplate(component: ChartComponent): string {
  const templates = component.objects.map((object) => {
    const template = templateOf([withValues(object, component)]);
    const isForScaleOut = component.runs === "controllers" && object instanceof PodDisruptionBudget;
    return isForScaleOut ? when(SCALES_OUT, template) : template;
  });
  return templates.join("");
}
