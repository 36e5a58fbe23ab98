// A release as a Helm chart. Its objects are those of the plain manifests, with values in the place of settings.
import { join } from "node:path";
import { formatObjects } from "../../../tooling/manifest/parse.js";
import { ServiceAccount } from "../../../runtime/resource/kinds.generated.js";
import type { Reporter } from "../../../generator/crd/read-crds.js";
import { GENERATED_MARK } from "../../../generator/emit/layout.js";
import { readJson } from "../../../generator/project/own-package.js";
import type { Project } from "../../../generator/project/project.js";
import type { Component } from "../manifests/component.js";
import {
  metricsService,
  monitorObjects,
  secureMetricsBinding,
  secureMetricsRoles,
  type WithLabels,
} from "../manifests/metrics.js";
import { releaseOf } from "../manifests/release.js";
import { roleProtection } from "../manifests/role-protection.js";
import { uninstallPlanOf } from "../manifests/uninstall-plan.js";
import { projectVersion } from "../project-version.js";
import { assertCrdsFit, compareCrds, crdTemplates, LIBRARY } from "./crd-templates.js";
import { HELPERS, includeHelper } from "./helpers.js";
import { dashboard, prometheusRule } from "./monitoring.js";
import {
  accountName,
  type ChartComponent,
  objectsTemplate,
  permissionsWithValues,
  SCALES_OUT,
  sharedAccountOr,
} from "./overlays.js";
import { preDeleteTemplate } from "./pre-delete.js";
import { codeOf, Expression, RELEASE_NAMESPACE, templateOf, WATCHED, when } from "./template.js";
import { chartImages, fillValues, valuesOf, valuesSchema, valuesYaml } from "./values.js";

const NOTICE = `${GENERATED_MARK} manifests. Do not edit.`;
/** Only here can a file of ours go stale. One elsewhere that has our notice is a copy that the user made. */
export const VARYING_PATHS = [
  "templates/crds",
  "templates/operators",
  "templates/user-roles.yaml",
  `charts/${LIBRARY}`,
];

/** The suffix admits versions such as 1.29.0-eks. */
const KUBE_VERSION = ">=1.29.0-0";

const NEEDS_POLICIES = when(
  'semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version',
  '{{- fail "protectRoles needs Kubernetes 1.30. Set it to false, and delete the resources in a watched namespace before that namespace." }}\n',
);
const ONE_WAY_TO_WATCH = when(
  "and .Values.watchNamespaces .Values.namespaceSelector",
  '{{- fail "Both watchNamespaces and namespaceSelector are set. Make one of them empty." }}\n',
);
const LIBRARY_VERSION = "1.0.0";

export interface ChartOptions {
  readonly combined?: boolean | undefined;
  readonly withCrds?: boolean | undefined;
}

const withMetricsLabels: WithLabels = (ours) => new Expression(`merge (dict) .Values.metrics.labels ${codeOf(ours)}`);

function componentTemplate(component: ChartComponent, isFirst: boolean): string {
  const { account } = component;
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
    permissions: permissionsWithValues(component),
    account: accountName(component),
    watched: new Expression(".Values.watchNamespaces"),
  };
  // An account that all share is made once.
  const isMade = isFirst
    ? ".Values.serviceAccount.create"
    : "and .Values.serviceAccount.create (not .Values.serviceAccount.name)";
  const protection = roleProtection(component, new Expression(".Values.watchNamespaces"));
  return [
    ONE_WAY_TO_WATCH,
    when(isMade, templateOf([serviceAccount])),
    `{{ ${includeHelper("rbac", rights)} }}\n`,
    objectsTemplate(component),
    protection.length > 0
      ? when("and .Values.protectRoles .Values.watchNamespaces", NEEDS_POLICIES + templateOf(protection))
      : "",
  ].join("");
}

function metricsTemplate(project: string, components: readonly Component[]): string {
  const place = { project, namespace: RELEASE_NAMESPACE };
  const branch = (isSecure: boolean): string =>
    when(".Values.metrics.serviceMonitor", templateOf(monitorObjects(place, isSecure, withMetricsLabels)));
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
  const names = controllers.map(({ controller }) => controller.name);
  const shards = Object.keys(config.shards ?? {});
  const alerts = (scalesOut: boolean): string =>
    templateOf([prometheusRule(place, { controllers: names, shards, scalesOut }, withMetricsLabels)]);
  return (
    when(".Values.metrics.alerts", when(SCALES_OUT, alerts(true), alerts(false))) +
    when(".Values.metrics.dashboard", templateOf([dashboard(place)]))
  );
}

function chartYaml({ root, config }: Project): string {
  const { description } = readJson<{ description?: string }>(join(root, "package.json")) ?? {};
  const version = projectVersion(root).whole;
  return formatObjects([
    {
      apiVersion: "v2",
      name: config.name,
      description,
      type: "application",
      version,
      appVersion: version,
      kubeVersion: KUBE_VERSION,
      dependencies: [{ name: LIBRARY, version: LIBRARY_VERSION }],
    },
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
  { combined, withCrds = true }: ChartOptions = {},
  reporter: Reporter,
): Promise<Map<string, Buffer>> {
  const { config } = project;
  const { podTemplate } = config.deployment ?? {};
  // The webhooks know the operator's pods by how the name of their account starts.
  const spec = { ...podTemplate?.spec, serviceAccountName: sharedAccountOr(config.name) };
  const deployment = { ...config.deployment, podTemplate: { ...podTemplate, spec } };
  const open = {
    ...config,
    namespaces: [WATCHED],
    namespaceSelector: undefined,
    scaleOut: {},
    metrics: {},
    deployment,
  };
  const whole = await releaseOf({ ...project, config: open }, RELEASE_NAMESPACE, combined, reporter);
  const release = withCrds ? whole : { ...whole, crds: new Map(), crdGuard: undefined };
  assertCrdsFit(release.crds);
  warnOfOverridden(project, reporter);
  const { userRoles } = release;
  const images = chartImages(config, release, reporter);
  const components = release.components.map((it) => ({ ...it, builtImage: images.of(it.unit) }));
  const values = valuesOf(config, release, images);
  const fill = fillValues(values);
  const plan = uninstallPlanOf(project, release, RELEASE_NAMESPACE);
  const texts: (readonly [string, string])[] = [
    ["Chart.yaml", chartYaml(project)],
    ["values.yaml", valuesYaml(values)],
    [
      `charts/${LIBRARY}/Chart.yaml`,
      formatObjects([{ apiVersion: "v2", name: LIBRARY, type: "library", version: LIBRARY_VERSION }]),
    ],
    ["templates/_kubewright.tpl", HELPERS],
    ...crdTemplates(config.name, release, plan, fill),
    ...components.map(
      (it, index) =>
        [
          `templates/operators/${it.name}.yaml`,
          fill + compareCrds(config.name, release, plan) + componentTemplate(it, index === 0),
        ] as const,
    ),
    ["templates/monitoring.yaml", fill + monitoringTemplate(project)],
    ["templates/metrics.yaml", fill + metricsTemplate(config.name, components)],
    [
      "templates/pre-delete.yaml",
      components[0] ? fill + preDeleteTemplate(config.name, plan, components[0], release.crds.size > 0) : "",
    ],
    ...(userRoles.length > 0 ? [["templates/user-roles.yaml", templateOf(userRoles)] as const] : []),
  ];
  const schema = `${JSON.stringify({ $comment: NOTICE, ...valuesSchema(values) }, undefined, 2)}\n`;
  const files = [
    ...texts.map(([path, text]) => [path, `# ${NOTICE}\n${text}`] as const),
    ["values.schema.json", schema] as const,
  ];
  return new Map(files.map(([path, text]) => [path, Buffer.from(text)]));
}
