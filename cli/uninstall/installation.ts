// The objects that a project's plain manifests made, as a cluster has them.
// Promise: an object counts only if the manifests name it, and it has the project's label.
import type { Client } from "../../runtime/client/client.js";
import { valueAt } from "../../runtime/core/json.js";
import type { UninstallPlan } from "../../runtime/operator/uninstall/plan.js";
import type { Kind, ObjectInit } from "../../runtime/resource/kind.js";
import { CustomResourceDefinition, Deployment, Namespace, Secret } from "../../runtime/resource/kinds.generated.js";
import { describe, keyOf, type StoredMeta, type StoredObject } from "../../runtime/resource/metadata.js";
import { InputError } from "../../tooling/manifest/input-error.js";
import type { Reporter } from "../../generator/crd/read-crds.js";
import type { Project } from "../../generator/project/project.js";
import { PROJECT_LABEL } from "../deploy/manifests/deployment.js";
import { filesOf } from "../deploy/manifests/manifests.js";
import { releaseOf } from "../deploy/manifests/release.js";
import { uninstallPlanOf } from "../deploy/manifests/uninstall-plan.js";
import type { InstalledCrd } from "../migrate/target.js";

const PART_OF = "app.kubernetes.io/part-of";

export interface Installed {
  readonly kind: Kind;
  readonly metadata: StoredMeta;
}

export interface Installation {
  readonly plan: UninstallPlan;
  readonly crds: readonly InstalledCrd[];
  /** In the order to delete them, without the CRDs and the Namespace. */
  readonly objects: readonly Installed[];
}

/** Every kind in the manifests has a regular plural. */
function kindOf({ apiVersion, kind = "", metadata }: ObjectInit): Kind {
  const plural = `${kind.toLowerCase().replace(/y$/, "ie")}s`;
  return { apiVersion, kind, plural, scope: metadata?.namespace ? "Namespaced" : "Cluster" } as Kind;
}

function assertNotHelms(objects: readonly Installed[]): void {
  for (const { kind, metadata } of objects) {
    const { "meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace } =
      metadata.annotations ?? {};
    // What Helm keeps outlives its release.
    if (name && metadata.annotations?.["helm.sh/resource-policy"] !== "keep") {
      throw new InputError(`Helm installed ${describe(kind, metadata)}. Run: helm uninstall ${name} -n ${namespace}`);
    }
  }
}

/** Another Deployment means other controllers or another namespace, of which these manifests know nothing. */
async function assertNoOtherOperator(client: Client, project: string, objects: readonly Installed[]): Promise<void> {
  const { items } = await client.list(Deployment, { labelSelector: { [PART_OF]: project } });
  const operators = items.filter(({ spec }) => spec.template.metadata?.labels?.[PROJECT_LABEL] === project);
  assertNotHelms(operators.map(({ metadata }) => ({ kind: Deployment, metadata })));
  const other = operators.find(({ metadata }) => !objects.some((it) => it.metadata.uid === metadata.uid));
  if (!other) return;
  throw new InputError(
    `The Deployment ${keyOf(other.metadata)} is of this project, but not in its manifests. ` +
      "Check out the release that is installed, and give the --namespace and --combined that it was installed with.",
  );
}

/** cert-manager leaves the Secret of a deleted Certificate. */
async function issuedSecrets(client: Client, manifests: readonly ObjectInit[]): Promise<Installed[]> {
  const secrets = manifests
    .filter(({ kind }) => kind === "Certificate")
    .map(async (certificate) => {
      const { name, namespace } = certificate.metadata ?? {};
      const secret = await client.get(Secret, {
        name: String(valueAt(certificate, ["spec", "secretName"])),
        namespace,
      });
      const isIssued = secret && secret.metadata.annotations?.["cert-manager.io/certificate-name"] === name;
      return isIssued ? [{ kind: Secret, metadata: secret.metadata }] : [];
    });
  return (await Promise.all(secrets)).flat();
}

export async function findInstallation(
  client: Client,
  project: Project,
  { namespace, combined }: { readonly namespace: string; readonly combined: boolean | undefined },
  reporter: Reporter,
): Promise<Installation> {
  const { name } = project.config;
  const release = await releaseOf(project, namespace, combined, reporter);
  const manifests = [...filesOf(release, project.config, namespace).values()].flat() as ObjectInit[];
  const live = async (manifest: ObjectInit): Promise<Installed[]> => {
    const kind = kindOf(manifest);
    const object: StoredObject | undefined = await client.get(kind, {
      ...manifest.metadata,
      name: manifest.metadata?.name ?? "",
    });
    return object?.metadata.labels?.[PART_OF] === name ? [{ kind, metadata: object.metadata }] : [];
  };
  const others = manifests.filter(({ kind }) => kind !== CustomResourceDefinition.kind && kind !== Namespace.kind);
  const made = (await Promise.all(others.reverse().map(live))).flat();
  const objects = [...made, ...(await issuedSecrets(client, manifests))];
  assertNotHelms(objects);
  await assertNoOtherOperator(client, name, objects);
  const crds = await Promise.all(
    [...release.crds.keys()].map((it) => client.get(CustomResourceDefinition, { name: it })),
  );
  return { plan: uninstallPlanOf(project, release, namespace), crds: crds.filter((it) => it !== undefined), objects };
}
