// A release as a Helm chart. Its objects are those of the plain manifests, with values in the place of settings.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { InputError, show } from "../../../tooling/manifest/input-error.js";
import { formatObjects } from "../../../tooling/manifest/parse.js";
import { ServiceAccount } from "../../../runtime/resource/kinds.generated.js";
import type { Reporter } from "../../../generator/crd/read-crds.js";
import { GENERATED_MARK } from "../../../generator/emit/layout.js";
import { PACKAGE_ROOT, readJson } from "../../../generator/project/own-package.js";
import type { Project } from "../../../generator/project/project.js";
import type { Component } from "../manifests/component.js";
import { metricsService, secureMetricsBinding, secureMetricsRoles, serviceMonitor } from "../manifests/metrics.js";
import { releaseOf } from "../manifests/release.js";
import { roleProtection } from "../manifests/role-protection.js";
import { dashboard, prometheusRule } from "./monitoring.js";
import { accountName, crdWithValues, RELEASE_NAMESPACE, sharedAccountOr, WATCHED, withValues } from "./overlays.js";
import { codeOf, Expression, templateOf, when } from "./template.js";
import { valuesOf, valuesSchema, valuesYaml } from "./values.js";

const NOTICE = `${GENERATED_MARK} manifests. Do not edit.`;
/** Only here can a file of ours go stale. One elsewhere that has our notice is a copy that the user made. */
export const VARYING_PATHS = ["templates/crds", "templates/operators", "templates/user-roles.yaml"];

function componentTemplate(component: Component, isFirst: boolean): string {
  const { account, permissions, objects } = component;
  const { name, namespace, labels } = account;
  const serviceAccount = {
    ...new ServiceAccount({}),
    metadata: {
      name: accountName(component),
      namespace,
      labels,
      annotations: new Expression(".Values.serviceAccount.annotations"),
    },
  };
  const rights = {
    name,
    namespace,
    labels,
    permissions,
    account: accountName(component),
    watched: new Expression(".Values.watchNamespaces"),
  };
  // An account that all share is made once.
  const isMade = isFirst
    ? ".Values.serviceAccount.create"
    : "and .Values.serviceAccount.create (not .Values.serviceAccount.name)";
  const protection = roleProtection(component, new Expression(".Values.watchNamespaces"));
  return [
    when(isMade, templateOf([serviceAccount])),
    `{{ include "kubewright.rbac" ${codeOf(rights)} }}\n`,
    templateOf(objects.map((object) => withValues(object, component))),
    protection.length > 0 ? when("and .Values.protectRoles .Values.watchNamespaces", templateOf(protection)) : "",
  ].join("");
}

function metricsTemplate(project: string, components: readonly Component[]): string {
  const place = { project, namespace: RELEASE_NAMESPACE };
  const branch = (isSecure: boolean): string =>
    when(".Values.metrics.serviceMonitor", templateOf([serviceMonitor(place, isSecure)]));
  const secure = templateOf([
    ...secureMetricsRoles(place),
    ...components.map((it) => secureMetricsBinding(place, it, accountName(it))),
    metricsService(place, true),
  ]);
  const open = when(".Values.metrics.serviceMonitor", templateOf([metricsService(place, false)]));
  return when(".Values.metrics.secure", secure + branch(true), open + branch(false));
}

function monitoringTemplate({ config, controllers }: Project): string {
  const place = { project: config.name, namespace: RELEASE_NAMESPACE };
  return (
    when(".Values.metrics.alerts", templateOf([prometheusRule(place, controllers.length > 0)])) +
    when(".Values.metrics.dashboard", templateOf([dashboard(place)]))
  );
}

function chartYaml({ root, config }: Project): string {
  const { version = "0.1.0", description } =
    readJson<{ version?: string; description?: string }>(join(root, "package.json")) ?? {};
  if (typeof version !== "string" || !/^\d+\.\d+\.\d+([-+][\w.+-]+)?$/.test(version)) {
    throw new InputError(`package.json: version is ${show(version)}. A chart needs one such as "1.2.3".`);
  }
  return formatObjects([
    { apiVersion: "v2", name: config.name, description, type: "application", version, appVersion: version },
  ]);
}

/** The plain manifests heed these settings, but in a chart a value takes their place. */
function warnOfOverridden({ config }: Project, reporter: Reporter): void {
  const pod = config.deployment?.podTemplate?.spec;
  const warn = (setting: string, value: string): void =>
    reporter.warn(`The chart ignores ${setting} in deployment.podTemplate. Set the value ${value} instead.`);
  if (pod?.serviceAccountName) warn("serviceAccountName", "serviceAccount.name");
  if (pod?.containers?.some(({ name, image }) => name === "operator" && image)) warn("the operator's image", "image");
}

/** By path in the chart. The same project gives the same bytes. */
export async function chartOf(
  project: Project,
  combined: boolean | undefined,
  reporter: Reporter,
): Promise<Map<string, Buffer>> {
  const { config } = project;
  const { podTemplate } = config.deployment ?? {};
  // The webhooks know the operator's pods by how the name of their account starts.
  const spec = { ...podTemplate?.spec, serviceAccountName: sharedAccountOr(config.name) };
  const deployment = { ...config.deployment, podTemplate: { ...podTemplate, spec } };
  const open = { ...config, namespaces: [WATCHED], metrics: {}, deployment };
  const release = await releaseOf({ ...project, config: open }, RELEASE_NAMESPACE, combined, reporter);
  const { crds, components, userRoles } = release;
  warnOfOverridden(project, reporter);
  const values = valuesOf(config, release, project.webhooks.length > 0, reporter);
  const texts: (readonly [string, string])[] = [
    ["Chart.yaml", chartYaml(project)],
    ["values.yaml", valuesYaml(values)],
    ["templates/_kubewright.tpl", readFileSync(join(PACKAGE_ROOT, "templates/helm/helpers.tpl"), "utf8")],
    // Helm never upgrades what is in a chart's own crds folder.
    ...[...crds].map(
      ([name, crd]) =>
        [`templates/crds/${name}.yaml`, when(".Values.crds.install", templateOf([crdWithValues(crd)]))] as const,
    ),
    ...components.map(
      (it, index) => [`templates/operators/${it.name}.yaml`, componentTemplate(it, index === 0)] as const,
    ),
    ["templates/monitoring.yaml", monitoringTemplate(project)],
    ["templates/metrics.yaml", metricsTemplate(config.name, components)],
    ...(userRoles.length > 0 ? [["templates/user-roles.yaml", templateOf(userRoles)] as const] : []),
  ];
  const schema = `${JSON.stringify({ $comment: NOTICE, ...valuesSchema(values) }, undefined, 2)}\n`;
  const files = [
    ...texts.map(([path, text]) => [path, `# ${NOTICE}\n${text}`] as const),
    ["values.schema.json", schema] as const,
  ];
  return new Map(files.map(([path, text]) => [path, Buffer.from(text)]));
}
