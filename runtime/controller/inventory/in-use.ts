// Whether the deletion of a Namespace or a CRD would take anything with it.
// Promise: a list that fails never counts as empty.
import type { Client } from "../../client/client.js";
import { discoverKinds, discoverVersions } from "../../client/discovery.js";
import { listAllPages } from "../../client/list-watch.js";
import { valueAt } from "../../core/json.js";
import { isForbidden } from "../../core/predicates.js";
import { groupOf, type Kind } from "../../resource/kind.js";
import { CustomResourceDefinition } from "../../resource/kinds.generated.js";
import type { StoredObject } from "../../resource/metadata.js";
import type { Target } from "./contract.js";
import { errorFor, sideBySide } from "./side-by-side.js";

/** `unknown`: the rights to find out are lacking. */
export type Use = "unused" | "used" | "unknown";

/** What Kubernetes itself puts in a namespace, with no owner reference, and what only tells of other objects. */
const INCIDENTAL = new Set([
  "/Event",
  "events.k8s.io/Event",
  "/Endpoints",
  "metrics.k8s.io/PodMetrics",
  "/ServiceAccount default",
  "/ConfigMap kube-root-ca.crt",
]);

const groupKind = (kind: Pick<Kind, "apiVersion" | "kind">): string => `${groupOf(kind)}/${kind.kind}`;

class Found extends Error {}

async function useBy(
  client: Client,
  kinds: readonly Kind[],
  namespace: string | undefined,
  counts: (object: StoredObject) => boolean,
): Promise<Use> {
  const stopAtFirst = (object: StoredObject): void => {
    if (!object.metadata.deletionTimestamp && counts(object)) throw new Found();
  };
  const failures = await sideBySide(kinds, (kind) =>
    listAllPages(client, kind, { namespace, metadataOnly: true }, stopAtFirst),
  );
  if (failures.some(({ error }) => error instanceof Found)) return "used";
  if (failures.some(({ error }) => isForbidden(error))) return "unknown";
  if (failures.length > 0) throw errorFor(failures);
  return "unused";
}

export async function useOfCrd(target: Target, crd: StoredObject): Promise<Use> {
  const at = (...path: string[]): string => String(valueAt(crd, ["spec", ...path]));
  const kind = await target.findAnyVersion(at("group"), at("names", "kind"));
  // Instances can be stored though no version is served.
  return kind ? useBy(target.client, [kind], undefined, () => true) : "unknown";
}

/** For a kind that is not served: the name of a CRD that may still store its objects. Undefined without the right to see it. */
export async function findUnservedCrd({ client }: Target, group: string, kind: string): Promise<string | undefined> {
  try {
    const names = await listAllPages(
      client,
      CustomResourceDefinition,
      { metadataOnly: true },
      (it) => it.metadata.name,
    );
    for (const name of names.items.filter((it) => it.slice(it.indexOf(".") + 1) === group)) {
      const crd = await client.get(CustomResourceDefinition, { name });
      if (crd?.status?.acceptedNames?.kind === kind && !crd.metadata.deletionTimestamp) return name;
    }
  } catch (error) {
    if (!isForbidden(error)) throw error;
  }
  return undefined;
}

export async function useOfNamespace({ client }: Target, { metadata }: StoredObject): Promise<Use> {
  const served = await Promise.all((await discoverVersions(client)).map((version) => discoverKinds(client, version)));
  const stored = served
    .flat()
    .filter(({ scope, verbs }) => scope === "Namespaced" && verbs.includes("list") && verbs.includes("delete"));
  const kinds = new Map(stored.toReversed().map((kind) => [groupKind(kind), kind]));
  // A dependent of an object in the namespace goes with that one, which is found itself if it is still there.
  const counts = (object: StoredObject): boolean =>
    !INCIDENTAL.has(`${groupKind(object)} ${object.metadata.name}`) &&
    !object.metadata.ownerReferences?.some((owner) => kinds.has(groupKind(owner)));
  const listed = [...kinds].filter(([id]) => !INCIDENTAL.has(id)).map(([, kind]) => kind);
  return useBy(client, listed, metadata.name, counts);
}
