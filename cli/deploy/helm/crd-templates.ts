// A chart's CRDs, and what keeps a rollback from taking fields out of them.
// `helm rollback` runs no template, and goes on after a refused update. It stops only at a refused create. So each
// revision has a ConfigMap named after the oldest revision that has all its fields, and an older one cannot be created.
import { gzipSync } from "node:zlib";
import { InputError } from "../../../tooling/manifest/input-error.js";
import type { JsonObject } from "../../../runtime/core/json.js";
import { ConfigMap, type ValidatingWebhookConfiguration } from "../../../runtime/resource/kinds.generated.js";
import type { ObjectMeta } from "../../../runtime/resource/metadata.js";
import { refusingEntry } from "../manifests/crd-guard.js";
import { annotationsOf, neverPruned, RELEASE } from "../manifests/crds.js";
import type { Release } from "../manifests/release.js";
import { codeOf, Expression, RELEASE_NAMESPACE, standIn, templateOf, when, yamlTemplateOf } from "./template.js";

/** Helm stores a chart's templates beside their output in one Secret, but not those of a chart that it depends on. */
export const LIBRARY = "crd-specs";

const OLDEST_REVISION = "kubewright.dev/oldest-revision";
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

/** It sets `.kubewright`, as templates/helm/crds.tpl says. */
export function compareCrds({ crds, version }: Release): string {
  return `{{- include "kubewright.compareCrds" ${codeOf([new Expression("$"), [...crds.keys()], version])} }}\n`;
}

const OLDEST = standIn("(toString $.kubewright.oldestRevision)");

/** For an object that a rollback must not change. Until the CRDs have gained a field, every revision will do. */
export function withOldestRevision(labels: object | undefined): Expression {
  const added = `ternary ${codeOf({ [OLDEST_REVISION]: OLDEST })} (dict) (gt $.kubewright.oldestRevision 0)`;
  return new Expression(`merge (${added}) ${codeOf(labels ?? {})}`);
}

function crdTemplate(name: string, crd: JsonObject): string {
  const { spec: _spec, ...head } = crd;
  const metadata = crd.metadata as ObjectMeta;
  const chosen = `(get $.kubewright.crds ${codeOf(name)})`;
  const always = { ...annotationsOf(crd), [RELEASE]: standIn(`${chosen}.release`) };
  const kept = { ...neverPruned(always), "helm.sh/resource-policy": "keep" };
  const annotations = new Expression(`ternary ${codeOf(kept)} ${codeOf(always)} .Values.crds.keep`);
  const labels = withOldestRevision(metadata.labels);
  return `${templateOf([{ ...head, metadata: { ...metadata, labels, annotations } }])}spec: {{- ${chosen}.spec | trim | nindent 2 }}\n`;
}

function guardTemplate(project: string, guard: ValidatingWebhookConfiguration): string {
  const entry = {
    ...refusingEntry(
      "keep-revision",
      `int(object.metadata.?labels[?'${OLDEST_REVISION}'].orValue('0')) < ${OLDEST}`,
      `Revision ${OLDEST} added to the CRDs, so a rollback past it would erase stored data. ` +
        "To go back, run helm upgrade with the older chart, which keeps the installed CRDs.",
    ),
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": RELEASE_NAMESPACE } },
    objectSelector: {
      matchLabels: { "app.kubernetes.io/part-of": project },
      matchExpressions: [{ key: OLDEST_REVISION, operator: "Exists" }],
    },
    rules: [
      { apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"], operations: ["CREATE"] },
      // A revision from kubewright 0.2.0 has no such ConfigMap.
      { apiGroups: ["apps"], apiVersions: ["v1"], resources: ["deployments"], operations: ["UPDATE"] },
    ],
  };
  const labels = { ...guard.metadata?.labels, [OLDEST_REVISION]: OLDEST };
  const marker = new ConfigMap({
    metadata: { name: `${project}-crds-since-${OLDEST}`, namespace: RELEASE_NAMESPACE, labels },
  });
  const withEntry = { ...guard, webhooks: [...(guard.webhooks ?? []), entry] };
  return templateOf([marker]) + when("$.kubewright.oldestRevision", templateOf([withEntry]), templateOf([guard]));
}

/** By path in the chart. Helm never upgrades what is in a chart's own crds folder, so these are templates. */
export function crdTemplates(project: string, release: Release): (readonly [string, string])[] {
  const { crds, crdGuard } = release;
  if (!crdGuard) return [];
  const ifInstalled = (template: string): string => compareCrds(release) + when(".Values.crds.install", template);
  return [
    ...[...crds].flatMap(([name, crd]) => [
      [`templates/crds/${name}.yaml`, ifInstalled(crdTemplate(name, crd))] as const,
      [
        `charts/${LIBRARY}/templates/_${name}.yaml`,
        `{{- define ${codeOf(`kubewright.spec.${name}`)} }}\n${yamlTemplateOf(crd.spec as object)}{{- end }}\n`,
      ] as const,
    ]),
    ["templates/crds/guard.yaml", ifInstalled(guardTemplate(project, crdGuard))],
  ];
}
