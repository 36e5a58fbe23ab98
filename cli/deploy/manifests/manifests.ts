// A release as plain objects, for one namespace and one set of settings.
import { formatObjects } from "../../../tooling/manifest/parse.js";
import type { Config } from "../../../runtime/operator/config.js";
import { Namespace } from "../../../runtime/resource/kinds.generated.js";
import type { Reporter } from "../../../generator/crd/read-crds.js";
import { GENERATED_MARK } from "../../../generator/emit/layout.js";
import type { Project } from "../../../generator/project/project.js";
import { type Component, objectsOf } from "./component.js";
import { annotationsOf, neverPruned, withAnnotations } from "./crds.js";
import { metricsService, monitorObjects, secureMetricsBinding, secureMetricsRoles } from "./metrics.js";
import { roleProtection } from "./role-protection.js";
import { type Release, releaseOf } from "./release.js";

/** Objects by the file that holds them in a kustomize base, in the order to apply them. */
export type Manifests = ReadonlyMap<string, readonly object[]>;

export interface ManifestOptions {
  readonly combined?: boolean | undefined;
  /** Takes the place of the config's. */
  readonly namespace?: string | undefined;
  readonly withNamespace?: boolean | undefined;
  readonly withCrds?: boolean | undefined;
}

function metricsObjects({ name, metrics = {} }: Config, namespace: string): object[] {
  const place = { project: name, namespace };
  const { secure = false } = metrics;
  return [
    ...(secure ? secureMetricsRoles(place) : []),
    ...(secure || metrics.serviceMonitor ? [metricsService(place, secure)] : []),
    ...(metrics.serviceMonitor ? monitorObjects(place, secure, (ours) => ({ ...ours, ...metrics.labels })) : []),
  ];
}

function crdFiles({ crds, crdGuard }: Release): (readonly [string, readonly object[]])[] {
  const kept = [...crds].map(
    ([name, crd]) => [`crds/${name}.yaml`, [withAnnotations(crd, neverPruned(annotationsOf(crd)))]] as const,
  );
  return [...kept, ["crds/guard.yaml", crdGuard ? [crdGuard] : []]];
}

export async function manifestsOf(project: Project, options: ManifestOptions, reporter: Reporter): Promise<Manifests> {
  const { config } = project;
  const ownNamespace = `${config.name}-system`;
  const { namespace = config.deployment?.namespace ?? ownNamespace, withNamespace = true } = options;
  const release = await releaseOf(project, namespace, options.combined, reporter);
  // An operator of all namespaces watches its own too, but the one named after it holds nothing else.
  const isWatched = config.namespaces?.length ? config.namespaces.includes(namespace) : namespace !== ownNamespace;
  if (withNamespace && isWatched) {
    reporter.warn(
      `These manifests include the Namespace ${namespace}, which the operator also watches. ` +
        "Deleting them would delete it, with all that it holds. To leave it out, add --no-namespace.",
    );
  }
  return filesOf(release, config, namespace, options);
}

export function filesOf(
  release: Release,
  config: Config,
  namespace: string,
  { withNamespace = true, withCrds = true }: ManifestOptions = {},
): Manifests {
  const bindingsOf = (component: Component): object[] =>
    config.metrics?.secure
      ? [secureMetricsBinding({ project: config.name, namespace }, component, component.account.name)]
      : [];
  const { namespaces = [], deployment: { protectRoles = true } = {} } = config;
  const protectionOf = (component: Component): object[] =>
    protectRoles && namespaces.length > 0 ? roleProtection(component, namespaces) : [];
  const files: (readonly [string, readonly object[]])[] = [
    ...(withCrds ? crdFiles(release) : []),
    ["namespace.yaml", withNamespace ? [new Namespace({ metadata: { name: namespace } })] : []],
    ["user-roles.yaml", release.userRoles],
    ["metrics.yaml", metricsObjects(config, namespace)],
    ...release.components.map(
      (it) =>
        [
          `operators/${it.name}.yaml`,
          [...objectsOf(it, config.namespaces), ...bindingsOf(it), ...protectionOf(it)],
        ] as const,
    ),
  ];
  return new Map(files.filter(([, objects]) => objects.length > 0));
}

/** `kept` are files of an earlier run that stay in the base. */
export function kustomizeBase(manifests: Manifests, kept: readonly string[]): Map<string, Buffer> {
  const kustomization = {
    apiVersion: "kustomize.config.k8s.io/v1beta1",
    kind: "Kustomization",
    resources: [...new Set([...manifests.keys(), ...kept])].sort(),
  };
  const all: [string, readonly object[]][] = [...manifests, ["kustomization.yaml", [kustomization]]];
  return new Map(
    all.map(([path, objects]) => [
      path,
      Buffer.from(`# ${GENERATED_MARK} manifests. Do not edit.\n${formatObjects(objects)}`),
    ]),
  );
}
