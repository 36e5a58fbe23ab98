// Refuses a replacement that the server would accept, and that could never roll out.
import type { Client } from "../../../client/client.js";
import { TerminalError } from "../../../core/errors.js";
import { jsonEqual } from "../../../core/json.js";
import { type Kind, sameKind } from "../../../resource/kind.js";
import { Job, StatefulSet } from "../../../resource/kinds.generated.js";
import { describe, type StoredObject } from "../../../resource/metadata.js";
import { dryRunCreate } from "../../../workloads/strategies/replace-steps.js";
import type { ChildOptions } from "../../define/context-types.js";
import { specOf } from "../immutable-spec.js";
import { refuseReplacement } from "../apply-errors.js";
import { podsOf, type StoredSet } from "./stateful-set.js";
import { bodyOf, type Successor } from "./successor.js";

export function assertRecreatable(kind: Kind, { recreate }: ChildOptions): void {
  if (!recreate || sameKind(kind, recreate === "orphan" ? StatefulSet : Job)) return;
  throw new TerminalError('recreate is only for a Job, as true, and for a StatefulSet, as "orphan".');
}

/** A StatefulSet with another selector would not take over the pods, and they would hold its pods' names for ever. */
export function keepsSelector(body: object, old: StoredObject): boolean {
  return !sameKind(old, StatefulSet) || jsonEqual(specOf(body)?.selector, specOf(old)?.selector);
}

export async function assertCanReplace(
  client: Client,
  kind: Kind,
  successor: Successor,
  old: StoredObject,
): Promise<void> {
  const ref = successor.metadata;
  const problem = sameKind(kind, StatefulSet) && (await rolloutProblem(client, successor as unknown as StoredSet, old));
  if (problem) throw new TerminalError(`Cannot make ${describe(kind, ref)} again: ${problem}`);
  await dryRunCreate(client, kind, bodyOf(successor)).catch((error) =>
    Promise.reject(refuseReplacement(kind, ref, error)),
  );
}

async function rolloutProblem(client: Client, set: StoredSet, old: StoredObject): Promise<string | undefined> {
  if (!keepsSelector(set, old)) {
    return "spec.selector cannot be changed. Keep the old selector, by which it takes over its running pods.";
  }
  const claims = (set.spec.volumeClaimTemplates ?? []).map(({ metadata }) => metadata?.name);
  const { volumes = [], containers = [], initContainers = [] } = set.spec.template?.spec ?? {};
  const unbacked = [...containers, ...initContainers]
    .flatMap(({ volumeMounts = [], volumeDevices = [] }) => [...volumeMounts, ...volumeDevices])
    .find(({ name }) => !claims.includes(name) && !volumes.some((volume) => volume.name === name));
  if (unbacked) {
    return `a container mounts "${unbacked.name}", which is in neither spec.volumeClaimTemplates nor the pod's volumes.`;
  }
  const pods = await podsOf(client, set);
  const { serviceName, template } = set.spec;
  const renamesOnly = jsonEqual(template, specOf(old)?.template) && serviceName !== specOf(old)?.serviceName;
  // Only a new template makes its controller replace a pod.
  const misnamed = renamesOnly && pods.find(({ spec }) => (spec.subdomain ?? "") !== (serviceName ?? ""));
  if (misnamed) {
    const fix = "Change the pod template too, so that the pods are replaced, or scale it to 0 first.";
    return `spec.serviceName changes, and the running pod ${misnamed.metadata.name} would keep its old DNS name. ${fix}`;
  }
  // Its controller would try for ever to add the claim to the running pod, which the server refuses.
  for (const { metadata, spec } of pods) {
    const claimNames = spec.volumes?.map(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName) ?? [];
    const added = claims.find((claim) => !claimNames.includes(`${claim}-${metadata.name}`));
    if (added === undefined) continue;
    const fix = "Keep the old claims, or scale it to 0 first and then add this one.";
    return `spec.volumeClaimTemplates gains "${added}", and the running pod ${metadata.name} cannot get a new volume. ${fix}`;
  }
  return undefined;
}
