// The resources of a project's own kinds, which must go before their CRDs.
import type { Client } from "../../runtime/client/client.js";
import { objectsOf, type Remaining } from "../../runtime/operator/uninstall/remaining.js";
import { groupOf } from "../../runtime/resource/kind.js";
import { describe, type StoredMeta } from "../../runtime/resource/metadata.js";
import { selectorMatcher } from "../../runtime/resource/selector.js";
import type { Config } from "../../runtime/operator/config.js";
import type { Project } from "../../generator/project/project.js";
import { type InstalledCrd, targetOf } from "../migrate/target.js";
import { isWatched } from "../deploy/watched-namespaces.js";
import type { Installed } from "./installation.js";

export function namesOf(objects: readonly Installed[]): string[] {
  return objects.map(({ kind, metadata }) => describe(kind, metadata));
}

/** In all namespaces, as deleting a CRD reaches them all. */
export async function resourcesOf(client: Client, crds: readonly InstalledCrd[]): Promise<Installed[]> {
  const lists = crds.map(async (crd) => {
    const { kind } = targetOf(crd);
    return (await objectsOf(client, kind, [])).map((metadata) => ({ kind, metadata }));
  });
  return (await Promise.all(lists)).flat();
}

/** Those that another installation may be looking after. */
export function outOfScope(
  resources: readonly Installed[],
  { labelSelector }: Config,
  watched: readonly string[] | undefined,
): Installed[] {
  const matches = selectorMatcher(labelSelector);
  return resources.filter(({ metadata }) => !isWatched(metadata.namespace, watched) || !matches(metadata.labels));
}

/** The garbage collector cannot tell that an owner has gone once its CRD has, and would leave these for ever. */
export async function uncollectedChildren(
  client: Client,
  { controllers, config }: Project,
  crds: readonly InstalledCrd[],
): Promise<Remaining> {
  const isOfOurs = ({ ownerReferences = [] }: StoredMeta): boolean =>
    ownerReferences.some((owner) =>
      crds.some(({ spec }) => spec.group === groupOf(owner) && spec.names.kind === owner.kind),
    );
  const lists = [...new Set(controllers.flatMap(({ controller }) => controller.definition.owns))].map(async (kind) =>
    (await objectsOf(client, kind, config.namespaces ?? []))
      .filter((metadata) => !metadata.deletionTimestamp && isOfOurs(metadata))
      .map((metadata) => describe(kind, metadata)),
  );
  return { reason: "The garbage collector has yet to delete these children", names: (await Promise.all(lists)).flat() };
}
