import type { JsonObject } from "../../runtime/core/json.js";
import { formatObjects } from "../../runtime/manifest/parse.js";
import type { Config } from "../../runtime/operator/config.js";
import { shardSelector } from "../../runtime/operator/main.js";
import { leaseName } from "../../runtime/operator/options.js";
import { permissionsOf } from "../../runtime/operator/permissions.js";
import { rbacObjects } from "../../runtime/operator/rbac.js";
import { Namespace } from "../../runtime/resource/kinds.generated.js";
import { type ObjectMeta, withoutServerFields } from "../../runtime/resource/metadata.js";
import { fileSources, readCrds, type Reporter } from "../crd/read-crds.js";
import { warnOfDataLoss } from "../diff/version-gaps.js";
import { GENERATED_MARK } from "../emit/layout.js";
import { configPaths } from "../project/config-paths.js";
import type { Project } from "../project/project.js";
import { operatorDeployment } from "./deployment.js";
import { pinnedImage, readPushedImages } from "./pushed-images.js";
import { taggedImage, type Unit, unitsOf } from "./units.js";

/** Objects by the file that holds them in a kustomize base, in the order to apply them. */
export type Manifests = ReadonlyMap<string, readonly object[]>;

function unitObjects(config: Config, namespace: string, unit: Unit, image: string): object[] {
  const name = unit.name === config.name ? unit.name : `${config.name}-${unit.name}`;
  const labels = { "app.kubernetes.io/name": unit.name, "app.kubernetes.io/part-of": config.name };
  const controllers = unit.controllers.map(({ controller }) => controller.name);
  const shards = Object.keys(config.shards ?? {});
  const scopes = (shards.length > 0 ? shards : [undefined]).map((shard) => ({
    shard,
    labelSelector: shardSelector(config, shard),
  }));
  const leases = scopes.flatMap((scope) => controllers.map((controller) => leaseName(controller, scope)));
  const account = { name, namespace, labels };
  const permissions = permissionsOf(
    unit.controllers.map(({ controller }) => controller.definition),
    leases,
  );
  const deployments = scopes.map(({ shard, labelSelector }) => {
    const identity = shard
      ? { name: `${name}-${shard}`, labels: { ...labels, "kubewright.dev/shard": shard } }
      : { name, labels };
    return operatorDeployment({ ...identity, account, image, controllers, shard, labelSelector }, config);
  });
  return [...rbacObjects(account, permissions, config.namespaces), ...deployments];
}

/** A CRD saved with `kubectl get -o yaml` could not be applied as it is. */
function withoutExportedFields(manifest: JsonObject): JsonObject {
  const metadata = manifest.metadata as ObjectMeta;
  const exported = metadata.uid ?? metadata.resourceVersion ?? metadata.managedFields;
  return exported ? { ...manifest, metadata: withoutServerFields(metadata), status: undefined } : manifest;
}

export async function manifestsOf(
  project: Project,
  combined: boolean | undefined,
  reporter: Reporter,
): Promise<Manifests> {
  const { root, config } = project;
  const files = new Map<string, readonly object[]>();
  const onlyRead = await fileSources(configPaths(root, config.readCrds), reporter);
  const sources = [...onlyRead, ...(await fileSources(configPaths(root, config.crds), reporter))];
  for await (const { crd, source } of readCrds(sources, reporter)) {
    if (onlyRead.includes(source)) continue;
    warnOfDataLoss(crd, reporter);
    files.set(`crds/${crd.name}.yaml`, [withoutExportedFields(crd.manifest)]);
  }
  const namespace = config.deployment?.namespace ?? `${config.name}-system`;
  files.set("namespace.yaml", [new Namespace({ metadata: { name: namespace } })]);
  const pushed = readPushedImages(root);
  for (const unit of unitsOf(project, combined)) {
    const image = pinnedImage(pushed, config, unit) ?? taggedImage(config, unit);
    if (!image.includes("@")) {
      reporter.warn(`${unit.name} has not been pushed, so its image is the tag ${image}. build --push pins a digest.`);
    }
    files.set(`operators/${unit.name}.yaml`, unitObjects(config, namespace, unit, image));
  }
  return files;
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
