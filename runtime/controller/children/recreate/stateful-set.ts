// What belongs to a StatefulSet, by the names that its controller gives.
import type { Client } from "../../../client/client.js";
import { messageOf } from "../../../core/errors.js";
import { isForbidden } from "../../../core/predicates.js";
import type { Kind, Stored } from "../../../resource/kind.js";
import { Pod, type StatefulSet } from "../../../resource/kinds.generated.js";
import { controllerOf, type StoredObject } from "../../../resource/metadata.js";
import type { Selector } from "../../../resource/selector.js";

export type StoredSet = Stored<typeof StatefulSet>;

/** The number in `<prefix>-<number>`. */
export function ordinalOf({ metadata: { name } }: StoredObject, prefix: string): number | undefined {
  const digits = name.startsWith(`${prefix}-`) ? name.slice(prefix.length + 1) : "";
  return /^\d+$/.test(digits) ? Number(digits) : undefined;
}

/** Pods and revisions match the whole selector, and claims only its `matchLabels`. */
export async function listFor<K extends Kind>(client: Client, kind: K, set: StoredSet): Promise<Stored<K>[]> {
  const { matchLabels = {} } = set.spec.selector ?? {};
  const labelSelector: Selector = kind.kind === "PersistentVolumeClaim" ? { matchLabels } : (set.spec.selector ?? {});
  const { items } = await client.list(kind, { namespace: set.metadata.namespace, labelSelector }).catch(explainRights);
  return items;
}

/** The pods that it controls, or would adopt. */
export async function podsOf(client: Client, set: StoredSet): Promise<Stored<typeof Pod>[]> {
  const { name } = set.metadata;
  return (await listFor(client, Pod, set)).filter((pod) => {
    const controller = controllerOf(pod);
    const isFree = !controller || (controller.kind === "StatefulSet" && controller.name === name);
    return isFree && ordinalOf(pod, name) !== undefined && !pod.metadata.deletionTimestamp;
  });
}

export function explainRights(error: unknown): never {
  if (!isForbidden(error)) throw error;
  const fix = /persistentvolumeclaims "/.test(messageOf(error))
    ? 'With whenDeleted: Delete, add to rbac: { apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: ["patch", "delete"] }'
    : "Apply the RBAC that kubewright manifests writes";
  throw new Error(`recreate: "orphan" needs more rights. ${fix}`, { cause: error });
}
