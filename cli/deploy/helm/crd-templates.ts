// A chart's CRDs, and what keeps a rollback from taking fields out of them.
// `helm rollback` runs no template, and goes on after a refused update. It stops only at a refused create. So each
// revision has a ConfigMap named after how often a rollback became unsafe, and one with a lower count cannot be created.
import { gzipSync } from "node:zlib";
import { InputError } from "../../../tooling/manifest/input-error.js";
import { type JsonObject, valueAt } from "../../../runtime/core/json.js";
import type { UninstallPlan } from "../../../runtime/operator/uninstall/plan.js";
import { groupOf } from "../../../runtime/resource/kind.js";
import { ConfigMap, Deployment, ValidatingWebhookConfiguration } from "../../../runtime/resource/kinds.generated.js";
import type { ObjectMeta, StringMap } from "../../../runtime/resource/metadata.js";
import { crdGuardName, refusingEntry } from "../manifests/crd-guard.js";
import { annotationsOf, neverPruned, RELEASE } from "../manifests/crds.js";
import type { Release } from "../manifests/release.js";
import { includeHelper } from "./helpers.js";
import {
  codeOf,
  Expression,
  RELEASE_NAMESPACE,
  standIn,
  templateOf,
  WATCHED,
  when,
  yamlTemplateOf,
} from "./template.js";

/** Helm stores a chart's templates beside their output in one Secret, but not those of a chart that it depends on. */
export const LIBRARY = "crd-specs";

/** On the guard, where the next chart finds it whatever its controllers are. */
const FINALIZERS = "kubewright.dev/finalizers";
const CONVERTED = "kubewright.dev/converted";
const NAMESPACES = "kubewright.dev/watched";
const ADDITIONS = "kubewright.dev/additions";
/** A Secret holds 1 MiB, of which Helm's base64 takes a quarter. The rest of a chart gets 64 KiB. */
const MAX_COMPRESSED_BYTES = (768 - 64) * 1024;

/** It throws if Helm could not store these CRDs. */
export function assertCrdsFit(crds: Release["crds"]): void {
  const { length } = gzipSync(JSON.stringify(yamlTemplateOf([...crds.values()])), { level: 9 });
  if (length <= MAX_COMPRESSED_BYTES) return;
  const kib = (bytes: number): string => `${Math.ceil(bytes / 1024)} KiB`;
  throw new InputError(
    `The CRDs take ${kib(length)} when compressed, and Helm's 1 MiB for a release has room for ${kib(MAX_COMPRESSED_BYTES)}. ` +
      "Add --no-crds, and apply them from the plain manifests.",
  );
}

/** Two charts under one parent may hold the same CRD. */
function specTemplateName(project: string, crd: string): string {
  return `${project}.spec.${crd}`;
}

/** Those that the release removes, each with its kind. The keys hold no version of the kind. */
function finalizersOf({ controllers }: UninstallPlan): JsonObject {
  const entries = controllers.flatMap(({ kind: { apiVersion, kind }, finalizers }) =>
    finalizers.map((finalizer) => [`${groupOf({ apiVersion })}/${kind} ${finalizer}`, { apiVersion, kind, finalizer }]),
  );
  return Object.fromEntries(entries) as JsonObject;
}

/** The names of the CRDs that need the release's conversion webhook, whoever installs them. */
function convertedOf(crds: Release["crds"], { converted }: UninstallPlan): string[] {
  const installed = [...crds].flatMap(([name, crd]) =>
    valueAt(crd, ["spec", "conversion", "strategy"]) === "Webhook" ? name : [],
  );
  return [...new Set([...installed, ...converted.map((kind) => `${kind.plural}.${groupOf(kind)}`)])];
}

/**
 * It stands in for the CRDs' guard where the chart installs no CRD. Whoever does install them owns that guard's name.
 * Such a chart can be installed in several namespaces, and each installation has its own.
 */
function finalizerGuardName(project: string): string {
  return `${project}-finalizers.${RELEASE_NAMESPACE}`;
}

/** It sets `.kubewright`, as templates/helm/crds.tpl says. */
export function compareCrds(project: string, { crds, version, components }: Release, plan: UninstallPlan): string {
  const deployments = components.flatMap(({ objects }) => objects.filter((it) => it instanceof Deployment));
  const chart = {
    release: version,
    specs: Object.fromEntries([...crds.keys()].map((name) => [name, specTemplateName(project, name)])),
    guard: crdGuardName(project),
    finalizerGuard: finalizerGuardName(project),
    finalizers: finalizersOf(plan),
    converted: convertedOf(crds, plan),
    deployments: deployments.map(({ metadata }) => metadata?.name),
  };
  return `{{- ${includeHelper("compareCrds", [new Expression("$"), chart])} }}\n`;
}

const COUNT = standIn("(toString $.kubewright.additions)");

/** For an object that a rollback must not change. Until something is added, every revision will do. */
export function withAdditions(labels: object | undefined): Expression {
  const added = `ternary ${codeOf({ [ADDITIONS]: COUNT })} (dict) (gt $.kubewright.additions 0)`;
  return new Expression(`merge (${added}) ${codeOf(labels ?? {})}`);
}

/** For the CRDs, and for their guard, which must stay for as long as they do. */
function keptMetadata(metadata: ObjectMeta | undefined, always: StringMap): object {
  const kept = { ...neverPruned(always), "helm.sh/resource-policy": "keep" };
  const annotations = new Expression(`ternary ${codeOf(kept)} ${codeOf(always)} .Values.crds.keep`);
  return { ...metadata, labels: withAdditions(metadata?.labels), annotations };
}

function crdTemplate(name: string, crd: JsonObject): string {
  const { spec: _spec, ...head } = crd;
  const metadata = crd.metadata as ObjectMeta;
  const chosen = `(get $.kubewright.crds ${codeOf(name)})`;
  const always = { ...annotationsOf(crd), [RELEASE]: standIn(`${chosen}.release`) };
  return `${templateOf([{ ...head, metadata: keptMetadata(metadata, always) }])}spec: {{- ${chosen}.spec | trim | nindent 2 }}\n`;
}

/**
 * After a refused rollback, Helm 3 forgets the last count's ConfigMap, and a later rollback would not have to create it.
 * Helm deletes what has a hook's name.
 */
function removingLastMarker(project: string): string {
  const name = `${project}-crds-${standIn("(toString (sub $.kubewright.additions 1))")}`;
  const annotations = {
    "helm.sh/hook": "post-upgrade",
    "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded",
  };
  const hook = new ConfigMap({ metadata: { name, namespace: RELEASE_NAMESPACE, annotations } });
  return when(`lookup "v1" "ConfigMap" .Release.Namespace ${codeOf(name)}`, templateOf([hook]));
}

function guardTemplate(project: string, guard: ValidatingWebhookConfiguration, metadata: object): string {
  const entry = {
    ...refusingEntry(
      "keep-revision",
      `int(object.metadata.?labels[?'${ADDITIONS}'].orValue('0')) < ${COUNT}`,
      "A field or a version was added since that revision, or the finalizers or converted kinds have changed. So a rollback could erase stored data or leave resources that cannot be deleted. " +
        "To go back, run helm upgrade with the older chart, which keeps the installed CRDs.",
    ),
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": RELEASE_NAMESPACE } },
    objectSelector: {
      matchLabels: { "app.kubernetes.io/part-of": project },
      matchExpressions: [{ key: ADDITIONS, operator: "Exists" }],
    },
    rules: [
      { apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"], operations: ["CREATE"] },
      // A revision from kubewright 0.2.0 has no such ConfigMap.
      { apiGroups: ["apps"], apiVersions: ["v1"], resources: ["deployments"], operations: ["UPDATE"] },
    ],
  };
  const labels = { ...guard.metadata?.labels, [ADDITIONS]: COUNT };
  const marker = new ConfigMap({
    metadata: { name: `${project}-crds-${COUNT}`, namespace: RELEASE_NAMESPACE, labels },
  });
  const withEntry = { ...guard, metadata, webhooks: [...(guard.webhooks ?? []), entry] };
  const onceAdded = templateOf([withEntry]) + removingLastMarker(project);
  return templateOf([marker]) + when("$.kubewright.additions", onceAdded, templateOf([{ ...guard, metadata }]));
}

/** By path in the chart. Helm never upgrades what is in a chart's own crds folder, so these are templates. `fill` goes first in each. */
export function crdTemplates(
  project: string,
  release: Release,
  plan: UninstallPlan,
  fill: string,
): (readonly [string, string])[] {
  const { crds, crdGuard } = release;
  const annotations = {
    [FINALIZERS]: JSON.stringify(finalizersOf(plan)),
    [CONVERTED]: JSON.stringify(convertedOf(crds, plan)),
    [NAMESPACES]: WATCHED,
  };
  const compare = compareCrds(project, release, plan);
  const labels = { "app.kubernetes.io/name": "finalizers", "app.kubernetes.io/part-of": project };
  const metadata = { name: finalizerGuardName(project), labels, annotations };
  const withoutCrds = when(
    ".Values.protectFinalizers",
    guardTemplate(project, new ValidatingWebhookConfiguration({ metadata }), {
      ...metadata,
      labels: withAdditions(labels),
    }),
  );
  const guard = crdGuard
    ? when(
        ".Values.crds.install",
        guardTemplate(project, crdGuard, keptMetadata(crdGuard.metadata, annotations)),
        withoutCrds,
      )
    : withoutCrds;
  return [
    ...[...crds].flatMap(([name, crd]) => [
      [`templates/crds/${name}.yaml`, fill + compare + when(".Values.crds.install", crdTemplate(name, crd))] as const,
      [
        `charts/${LIBRARY}/templates/_${name}.yaml`,
        `{{- define ${codeOf(specTemplateName(project, name))} }}\n${yamlTemplateOf(crd.spec as object)}{{- end }}\n`,
      ] as const,
    ]),
    ["templates/crds/guard.yaml", fill + compare + guard],
  ];
}
