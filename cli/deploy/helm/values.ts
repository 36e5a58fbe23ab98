// A chart's values: their defaults, which come from the config, and their schema.
import { formatObjects } from "../../../tooling/manifest/parse.js";
import { valueAt } from "../../../runtime/core/json.js";
import type { Config } from "../../../runtime/operator/config.js";
import { DEFAULT_BUCKETS } from "../../../runtime/operator/options.js";
import { SLOTS } from "../../../runtime/resource/buckets.js";
import { formatSelector } from "../../../runtime/resource/selector.js";
import { Deployment } from "../../../runtime/resource/kinds.generated.js";
import type { Reporter } from "../../../generator/crd/read-crds.js";
import { AUTOSCALED } from "../manifests/deployment.js";
import type { Release } from "../manifests/release.js";
import { LIBRARY } from "./crd-templates.js";
import { codeOf, when } from "./template.js";

export interface Value {
  readonly help: string;
  readonly default: unknown;
  readonly schema: object;
}

/** Paths of the values that reused ones may lack. The templates put the defaults there. */
const ADDED_LATER = [
  ["webhooks"],
  ["protectRoles"],
  ["protectFinalizers"],
  ["metrics", "labels"],
  ["namespaceSelector"],
  ["scaleOut"],
  ["scaleOut", "enabled"],
  ["scaleOut", "buckets"],
] as const;
/** As `replicaCount`: the default number, or with `scaleOut` the one that the Deployment has. */
export const AUTO = "auto";
/** In values without it, `image.digests` and `image.defaultTag` are an older chart's own. */
const VALUES_VERSION = "valuesVersion";

const text = { type: "string" };
const flag = { type: "boolean" };
const map = { type: "object" };
const texts = { type: "object", additionalProperties: text };
const count = (minimum: number): object => ({ type: "integer", minimum });
const listBy = (key: string): object => ({ type: "array", items: { type: "object", required: [key] } });
const some = (properties: object, required: readonly string[] = []): object => ({
  type: "object",
  properties,
  required,
  additionalProperties: false,
});
const only = (properties: object): object => some(properties, Object.keys(properties));
const variables = { type: "array", items: some({ name: text, value: text, valueFrom: map }, ["name"]) };
const resources = some({ requests: map, limits: map, claims: listBy("name") });
const metricsFlags = { serviceMonitor: flag, secure: flag, alerts: flag, dashboard: flag };
const tag = { type: "string", pattern: "^([A-Za-z0-9_][A-Za-z0-9_.-]{0,127}(@sha256:[0-9a-f]{64})?)?$" };
const namespaceName = { type: "string", pattern: "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$" };
const [KEY, LABEL] = [String.raw`[A-Za-z0-9][-\w./]*`, String.raw` *[-\w.]* *`];
const REQUIREMENT = String.raw` *(!? *${KEY}|${KEY} *(==?|!=)${LABEL}|${KEY} +(in|notin) *\(${LABEL}(,${LABEL})*\)) *`;
const selector = { type: "string", pattern: `^(${REQUIREMENT}(,${REQUIREMENT})*)?$` };

/** The image that a chart was made for. It is not among the values, which `--reuse-values` takes from an older chart. */
export interface BuiltImage {
  /** Empty if it has not been pushed. */
  readonly digest: string;
  readonly tag: string;
}

export interface ChartImages {
  /** One serves all images, so that a mirror is one setting. */
  readonly repository: string | undefined;
  of(unit: string): BuiltImage;
}

export function chartImages(config: Config, { images }: Release, reporter: Reporter): ChartImages {
  const parsed = [...images].map(([unit, image]) => ({
    unit,
    repository: image.slice(0, image.lastIndexOf("/")),
    digest: image.split("@")[1],
  }));
  const { repository } = parsed.find(({ digest }) => digest) ?? parsed[0] ?? {};
  const here = parsed.filter((it) => it.repository === repository);
  for (const { unit } of parsed.filter((it) => !here.includes(it))) {
    reporter.warn(`The chart looks for every image in ${repository}, where ${unit} has not been pushed.`);
  }
  const tag = config.image?.tag ?? "latest";
  return { repository, of: (unit) => ({ digest: here.find((it) => it.unit === unit)?.digest ?? "", tag }) };
}

export function valuesOf(config: Config, release: Release, { repository }: ChartImages): Record<string, Value> {
  const pod = release.components.flatMap(({ objects }) => objects).find((it) => it instanceof Deployment)?.spec
    ?.template.spec;
  const { secure = false, serviceMonitor = false, labels = {} } = config.metrics ?? {};
  const value = (help: string, fallback: unknown, schema: object): Value => ({ help, default: fallback, schema });
  const pullPolicy = config.deployment?.podTemplate?.spec?.containers?.find(
    ({ name }) => name === "operator",
  )?.imagePullPolicy;
  return {
    image: value(
      "Each image is <repository>/<its name>. The chart pins what was pushed for it, unless digests has that name. A tag overrides both, and defaultTag is for an image with no digest. An empty pullPolicy pulls tags anew, and digests once.",
      { repository, tag: "", defaultTag: "", digests: {}, pullPolicy: pullPolicy ?? "" },
      only({
        repository: { type: "string", minLength: 1 },
        tag,
        defaultTag: text,
        digests: texts,
        pullPolicy: { enum: ["", "Always", "IfNotPresent", "Never"] },
      }),
    ),
    imagePullSecrets: value("Such as [{ name: registry }].", pod?.imagePullSecrets ?? [], listBy("name")),
    replicaCount: value(
      `For each controller. ${AUTO} is a leader and a standby, or with scaleOut whatever kubectl scale has set. ${AUTOSCALED} also keeps that number under helm template, by naming none.`,
      config.deployment?.replicas ?? AUTO,
      { anyOf: [count(0), { enum: [AUTO, AUTOSCALED] }] },
    ),
    scaleOut: value(
      "Every replica works, each on its share of the buckets.",
      { enabled: config.scaleOut !== undefined, buckets: config.scaleOut?.buckets ?? DEFAULT_BUCKETS },
      some({ enabled: flag, buckets: { ...count(1), maximum: SLOTS } }),
    ),
    webhooks: value(
      "If there are any. Every replica serves.",
      { replicaCount: config.webhooks?.replicas ?? 2 },
      only({ replicaCount: count(1) }),
    ),
    watchNamespaces: value("Empty for all, with a ClusterRole. Otherwise each gets a Role.", config.namespaces ?? [], {
      type: "array",
      items: namespaceName,
    }),
    namespaceSelector: value(
      "Such as team=a. Watches the namespaces whose labels match, with a ClusterRole. watchNamespaces must be empty.",
      formatSelector(config.namespaceSelector),
      selector,
    ),
    protectRoles: value(
      "Keeps the Roles in a deleted namespace until its resources are finalized, by a ValidatingAdmissionPolicy.",
      config.deployment?.protectRoles ?? true,
      flag,
    ),
    protectFinalizers: value(
      "Where the chart installs no CRD: refuses an upgrade or a rollback that would strand a finalizer or a conversion, by a ValidatingWebhookConfiguration. With CRDs, their guard does that.",
      true,
      flag,
    ),
    crds: value(
      "CRDs are upgraded with the release. Without keep, Helm deletes one with all its objects at an uninstall, or when an upgrade drops it.",
      { install: true, keep: true },
      only({ install: flag, keep: flag }),
    ),
    metrics: value(
      "secure asks for TLS and a token that may get /metrics. alerts and dashboard read what serviceMonitor scrapes. labels are for a Prometheus that selects monitors and rules by them.",
      { serviceMonitor, secure, alerts: false, dashboard: false, labels },
      some({ ...metricsFlags, labels: texts }, Object.keys(metricsFlags)),
    ),
    serviceAccount: value(
      "Each controller has an account of its own. With a name, all share that one.",
      { create: true, name: "", annotations: {} },
      only({ create: flag, name: text, annotations: texts }),
    ),
    resources: value("Of the operator's container.", pod?.containers[0]?.resources ?? {}, resources),
    env: value("Added to ours. One of the same name replaces ours.", [], variables),
    volumes: value("Added to ours.", [], listBy("name")),
    volumeMounts: value("Added to ours.", [], listBy("mountPath")),
    podAnnotations: value("Added to ours.", {}, texts),
    podLabels: value("Added to ours, which cannot be changed.", {}, texts),
    nodeSelector: value("As in a pod.", pod?.nodeSelector ?? {}, texts),
    tolerations: value("As in a pod.", pod?.tolerations ?? [], { type: "array", items: map }),
    affinity: value("As in a pod.", pod?.affinity ?? {}, map),
    priorityClassName: value("As in a pod.", pod?.priorityClassName ?? "", text),
    [VALUES_VERSION]: value("The format of these values. Leave it as it is.", 3, count(3)),
  };
}

export function valuesYaml(values: Readonly<Record<string, Value>>): string {
  return Object.entries(values)
    .map(([name, it]) => `\n# ${it.help}\n${formatObjects([{ [name]: it.default }])}`)
    .join("");
}

/** Goes first in a template that reads one of the values that were added later. */
export function fillValues(values: Readonly<Record<string, Value>>): string {
  const fill = ([name, key]: readonly [string, string?]): string => {
    const [map, last] = key ? [`.Values.${name}`, codeOf(key)] : [".Values", codeOf(name)];
    const fallback = valueAt(values[name]?.default, key ? [key] : []);
    return when(`not (hasKey ${map} ${last})`, `{{- $_ := set ${map} ${last} ${codeOf(fallback)} }}\n`);
  };
  return ADDED_LATER.map(fill).join("");
}

/** A misspelt value is an error. A parent chart passes `global`, and may use `enabled` as its condition. */
export function valuesSchema(values: Readonly<Record<string, Value>>): object {
  const properties = Object.fromEntries(
    Object.entries(values).map(([name, { help, schema }]) => [name, { description: help, ...schema }]),
  );
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    type: "object",
    properties: { ...properties, global: map, enabled: flag, [LIBRARY]: map },
    // Helm removes a value that is set to null, and a template would then fail obscurely.
    required: Object.keys(values).filter(
      (name) => name !== VALUES_VERSION && !ADDED_LATER.some((path) => path.join() === name),
    ),
    additionalProperties: false,
  };
}
