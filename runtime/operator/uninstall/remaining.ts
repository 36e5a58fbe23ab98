// What still needs an operator, and so must not be left without it.
import { type Client, unlessNotFound } from "../../client/client.js";
import { listAllPages } from "../../client/list-watch.js";
import { decodeRecord, isOwed, recordSelector } from "../../controller/records/format.js";
import { MARKER, markerLabel, releaseCommand } from "../../controller/records/marker.js";
import { isForbidden } from "../../core/predicates.js";
import { groupOf, type Kind, type Stored } from "../../resource/kind.js";
import { ConfigMap, ControllerRevision } from "../../resource/kinds.generated.js";
import { describe, keyOf, type StoredMeta } from "../../resource/metadata.js";
import type { KindName, PlannedController, UninstallPlan } from "./plan.js";

const MAX_NAMED = 10;

/** Objects that need the operator for one reason. */
export interface Remaining {
  readonly reason: string;
  readonly names: readonly string[];
}

async function servedApiVersions(client: Client, kind: KindName): Promise<string[]> {
  if (groupOf(kind) === "") return [];
  const group = await client.request({ path: `/apis/${groupOf(kind)}` }).catch(unlessNotFound);
  return (group as { versions: { groupVersion: string }[] } | undefined)?.versions.map((it) => it.groupVersion) ?? [];
}

/** The kind at a version that the cluster serves, which may not be the one that we know. Undefined if there is none. */
export async function servedKind(client: Client, known: KindName, namespace?: string): Promise<Kind | undefined> {
  for (const apiVersion of [known.apiVersion, ...(await servedApiVersions(client, known))]) {
    const kind = { kind: known.kind, plural: known.plural, scope: known.scope, apiVersion } as Kind;
    const probe = { namespace, metadataOnly: true, fieldSelector: "metadata.name=none" };
    if (await listAllPages(client, kind, probe, () => undefined).catch(unlessNotFound)) return kind;
  }
  return undefined;
}

/** The metadata of a kind's objects in these namespaces, or in all if there are none. */
export async function objectsOf(client: Client, known: KindName, watched: readonly string[]): Promise<StoredMeta[]> {
  const namespaces = known.scope === "Namespaced" && watched.length > 0 ? watched : [undefined];
  const kind = await servedKind(client, known, namespaces[0]);
  if (!kind) return [];
  const lists = namespaces.map((namespace) =>
    listAllPages(client, kind, { namespace, metadataOnly: true }, ({ metadata }) => ({
      ...metadata,
      annotations: undefined,
      managedFields: undefined,
    })),
  );
  return (await Promise.all(lists)).flatMap(({ items }) => items);
}

async function withFinalizers(client: Client, controller: PlannedController, plan: UninstallPlan): Promise<Remaining> {
  const { kind, finalizers } = controller;
  const objects = finalizers.length > 0 ? await objectsOf(client, kind, plan.watched) : [];
  return {
    reason: `Only the operator removes the finalizer ${finalizers.join(" or ")}. Delete these, or ship a release that lists it in retiredFinalizers`,
    names: objects
      .filter((it) => it.finalizers?.some((name) => finalizers.includes(name)))
      .map((it) => describe(kind, it)),
  };
}

async function withConversion(client: Client, kind: KindName): Promise<Remaining> {
  return {
    reason: "Only the operator converts these. Delete them, or ship releases until their CRD has one version",
    names: (await objectsOf(client, kind, [])).map((it) => describe(kind, it)),
  };
}

async function withWorkOwed(client: Client, controller: PlannedController, plan: UninstallPlan): Promise<Remaining> {
  const owner = { name: controller.name, kind: controller.kind as Kind };
  const source = { namespace: plan.namespace, labelSelector: recordSelector(owner) };
  const nameIfOwed = (item: object): string[] => {
    const record = decodeRecord(owner, client.parts.fieldManager, item as Stored<typeof ConfigMap>);
    if (!record || !isOwed(record.entries)) return [];
    return [`${describe(owner.kind, record.resource)} (ConfigMap ${keyOf(record.configMap)})`];
  };
  return {
    reason: "The operator has recorded work that it has yet to finish for these. Wait for it, and see its log",
    names: controller.keepsRecords ? (await listAllPages(client, ConfigMap, source, nameIfOwed)).items.flat() : [],
  };
}

/** For a controller none of whose resources has its finalizer. Markers that the caller may not list are passed over. */
async function heldMarkers(client: Client, controller: PlannedController, plan: UninstallPlan): Promise<Remaining> {
  const watched = plan.watched.length > 0 ? plan.watched : [undefined];
  const namespaces = controller.kind.scope === "Cluster" ? [plan.namespace] : watched;
  const lists = (controller.finalizers.length > 0 ? namespaces : []).map(async (namespace) => {
    const source = { namespace, labelSelector: `${MARKER}=${markerLabel(controller)}`, metadataOnly: true };
    const list = await listAllPages(client, ControllerRevision, source, ({ metadata }) =>
      metadata.finalizers?.includes(MARKER) ? [releaseCommand(metadata)] : [],
    ).catch((error: unknown) => (isForbidden(error) ? undefined : Promise.reject(error)));
    return list?.items.flat() ?? [];
  });
  return {
    reason: "These markers would hold up the deletion of their namespaces. If the operator does not release them, run",
    names: (await Promise.all(lists)).flat(),
  };
}

/** Empty if the operator can go. It throws if it cannot tell. */
export async function findRemaining(client: Client, plan: UninstallPlan): Promise<Remaining[]> {
  const found = async (checks: readonly Promise<Remaining>[]): Promise<Remaining[]> =>
    (await Promise.all(checks)).filter(({ names }) => names.length > 0);
  const resources = await found([
    ...plan.controllers.map((controller) => withFinalizers(client, controller, plan)),
    ...plan.converted.map((kind) => withConversion(client, kind)),
  ]);
  if (resources.length > 0) return resources;
  return found(plan.controllers.flatMap((it) => [withWorkOwed(client, it, plan), heldMarkers(client, it, plan)]));
}

export function describeRemaining(remaining: readonly Remaining[]): string {
  const lines = remaining.flatMap(({ reason, names }) => [
    `${reason}:`,
    ...names.slice(0, MAX_NAMED).map((name) => `  ${name}`),
    ...(names.length > MAX_NAMED ? [`  and ${names.length - MAX_NAMED} more`] : []),
  ]);
  return lines.join("\n");
}
