// All that installing a project takes. The plain manifests and the Helm chart are both written from it.
import type { JsonObject } from "../../../runtime/core/json.js";
import type { ValidatingWebhookConfiguration } from "../../../runtime/resource/kinds.generated.js";
import type { Crd } from "../../../generator/crd/model.js";
import type { Reporter } from "../../../generator/crd/read-crds.js";
import { configuredCrds } from "../../../generator/project/configured-crds.js";
import type { Project } from "../../../generator/project/project.js";
import { type Component, controllersComponent } from "./component.js";
import { crdGuard } from "./crd-guard.js";
import { releasedCrd } from "./crds.js";
import { projectVersion } from "../project-version.js";
import { imageOf, readPushedImages } from "../pushed-images.js";
import { unitsOf } from "../units.js";
import { userRoles } from "./user-roles.js";
import { assertVersionsAgree } from "./version-checks.js";
import { WebhookManifests } from "./webhook-manifests.js";

export interface Release {
  /** The project's, without a suffix. */
  readonly version: string;
  /** By name. */
  readonly crds: ReadonlyMap<string, JsonObject>;
  /** Undefined if there are no CRDs. */
  readonly crdGuard: ValidatingWebhookConfiguration | undefined;
  readonly components: readonly Component[];
  /** By the unit's name. */
  readonly images: ReadonlyMap<string, string>;
  readonly userRoles: readonly object[];
}

async function ownCrds({ root, config }: Project, reporter: Reporter): Promise<Crd[]> {
  return (await configuredCrds(root, config, reporter)).flatMap(({ crd, isOwn }) => (isOwn ? crd : []));
}

export async function releaseOf(
  project: Project,
  namespace: string,
  combined: boolean | undefined,
  reporter: Reporter,
): Promise<Release> {
  const { root, config } = project;
  const own = await ownCrds(project, reporter);
  const webhooks = new WebhookManifests(project, namespace, own);
  for (const crd of own) assertVersionsAgree(crd, webhooks.converts(crd), config);
  const pushed = readPushedImages(root);
  const units = unitsOf(project, combined).map((unit) => ({ unit, image: imageOf(pushed, config, unit, reporter) }));
  const version = projectVersion(root).numbers;
  const crds = new Map(own.map((crd) => [crd.name, webhooks.withConversion(crd, releasedCrd(crd.manifest, version))]));
  return {
    version,
    crds,
    crdGuard: crds.size > 0 ? crdGuard(config.name, crds) : undefined,
    components: units.flatMap(({ unit, image }) => [
      ...(unit.controllers.length > 0 ? [controllersComponent(config, namespace, unit, image)] : []),
      ...(unit.webhooks.length > 0 ? [webhooks.component(unit.name, image)] : []),
    ]),
    images: new Map(units.map(({ unit, image }) => [unit.name, image])),
    userRoles: config.userRoles ? userRoles(config.name, own) : [],
  };
}
