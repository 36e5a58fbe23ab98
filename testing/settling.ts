import type { WatchView } from "../runtime/cache/namespace-cache.js";
import { type Client, unlessNotFound } from "../runtime/client/client.js";
import { listAllPages } from "../runtime/client/list-watch.js";
import type { Operator } from "../runtime/operator/operator.js";
import { findCondition } from "../runtime/resource/conditions.js";
import type { CustomResourceDefinition, Deployment, Job } from "../runtime/resource/kinds.generated.js";
import { describe, keyOf, type StoredObject } from "../runtime/resource/metadata.js";
import { SAVED_WORKLOAD } from "../runtime/workloads/annotations.js";
import { hasRollout, rolloutStatus, type RolloutWorkload } from "../runtime/workloads/rollout-status.js";

/** The objects at these paths. One in a namespace that is going counts as gone, as that takes seconds. */
export async function readAll(admin: Client, paths: Iterable<string>): Promise<Map<string, StoredObject>> {
  const read = async (path: string): Promise<[string, StoredObject][]> => {
    const object = await admin.fetch({ method: "GET", path, headers: {} }).catch(unlessNotFound);
    return object ? [[path, object as StoredObject]] : [];
  };
  const found = (await Promise.all([...paths].map(read))).flat();
  const isGoing = ({ kind, metadata }: StoredObject): boolean =>
    kind === "Namespace" && metadata.deletionTimestamp !== undefined;
  const going = new Set(found.flatMap(([, object]) => (isGoing(object) ? object.metadata.name : [])));
  return new Map(found.filter(([, object]) => !isGoing(object) && !going.has(object.metadata.namespace ?? "")));
}

function versionsOf(objects: readonly StoredObject[]): Map<string, string> {
  return new Map(objects.map(({ metadata }) => [keyOf(metadata), metadata.resourceVersion]));
}

/** What the operator's watches have yet to deliver in any cluster, among the objects that `matters` picks. */
export async function undelivered(
  admin: Client,
  operator: Operator,
  matters: (object: StoredObject) => boolean,
): Promise<string[]> {
  const { watches, controllers } = operator.inspect();
  const remote = controllers
    .flatMap(({ connections }) => connections.flatMap((it) => it ?? []))
    .map(({ client, watches: its }) =>
      // These reads go round the injected faults.
      undeliveredBy(client.derive({}, { send: client.parts.connections.send }), its, matters).catch(() => [
        "a second cluster has stopped answering",
      ]),
    );
  return (await Promise.all([undeliveredBy(admin, watches, matters), ...remote])).flat();
}

async function undeliveredBy(
  admin: Client,
  watches: readonly WatchView[],
  matters: (object: StoredObject) => boolean,
): Promise<string[]> {
  const checks = watches.map(async ({ spec, namespace, isServed, objects }) => {
    const source = { ...spec, namespace, metadataOnly: true };
    const list = await listAllPages(admin, spec.kind, source, (item) => item).catch(unlessNotFound);
    if (isServed !== (list !== undefined)) return [`CRD of ${spec.kind.kind}`];
    const items = list?.items ?? [];
    const [live, delivered] = [versionsOf(items), versionsOf(objects)];
    const isBehind = ({ metadata }: StoredObject): boolean =>
      live.get(keyOf(metadata)) !== delivered.get(keyOf(metadata));
    return [...items, ...objects]
      .filter((object) => matters(object) && isBehind(object))
      .map((object) => describe(object, object.metadata));
  });
  return [...new Set((await Promise.all(checks)).flat())].map(
    (name) => `the watch has not delivered the latest ${name}`,
  );
}

/** A Job that a crash left saved has no run in any queue, though an operator is about to create it. */
export function unfinishedReplacements(objects: readonly StoredObject[]): string[] {
  return objects
    .filter(({ metadata }) => metadata.labels?.[SAVED_WORKLOAD] !== undefined)
    .map((copy) => `${describe(copy, copy.metadata)} holds a workload that has yet to be created again`);
}

/** The API server establishes a CRD a moment after its write, and a run may be waiting for that. */
export function unestablishedCrds(objects: readonly StoredObject[]): string[] {
  return objects.flatMap((object) => {
    if (object.apiVersion !== "apiextensions.k8s.io/v1" || object.kind !== "CustomResourceDefinition") return [];
    const statusOf = (type: string): string | undefined =>
      findCondition(object as unknown as CustomResourceDefinition, type)?.status;
    const isDecided = statusOf("Established") === "True" || statusOf("NamesAccepted") === "False";
    return isDecided ? [] : `${describe(object, object.metadata)} is being established`;
  });
}

/** A StatefulSet counts a deleted pod for as long as a finalizer holds it. `objects` has only the pods that were written. */
function mayHaveHeldPod(workload: StoredObject, objects: readonly StoredObject[]): boolean {
  const isHeld = ({ kind, metadata }: StoredObject): boolean =>
    kind === "Pod" &&
    Boolean(metadata.deletionTimestamp && metadata.finalizers?.length) &&
    (metadata.ownerReferences ?? []).some(({ uid }) => uid === workload.metadata.uid);
  const ofEveryPod = (workload as unknown as Deployment).spec?.template?.metadata?.finalizers ?? [];
  return workload.kind === "StatefulSet" && (ofEveryPod.length > 0 || objects.some(isHeld));
}

function rollingOut(object: StoredObject, objects: readonly StoredObject[], podsStart: boolean): string | undefined {
  const isJob = object.apiVersion === "batch/v1" && object.kind === "Job";
  if (!hasRollout(object)) return undefined;
  const { spec, status } = object as unknown as Deployment;
  if (!isJob && status?.observedGeneration !== object.metadata.generation) {
    return "its controller has not seen the latest change";
  }
  if (!podsStart || spec?.paused || (object as unknown as Job).spec?.suspend || object.metadata.deletionTimestamp) {
    return undefined;
  }
  const { state, message } = rolloutStatus(object as RolloutWorkload);
  if (state !== "complete") return state === "progressing" ? message : undefined;
  // A rollout counts as complete while spare pods remain, but the status has yet to change.
  const hasSparePods = (status?.replicas ?? 0) > (spec?.replicas ?? 1);
  return hasSparePods && !mayHaveHeldPod(object, objects) ? "it is scaling down" : undefined;
}

/** What the cluster's own controllers have yet to do. `knownUids` are all that the test has seen written. */
export function clusterActivity(
  objects: readonly StoredObject[],
  knownUids: ReadonlySet<string>,
  podsStart: boolean,
): string[] {
  const alive = new Set(objects.map(({ metadata }) => metadata.uid));
  return objects.flatMap((object) => {
    const { ownerReferences = [], finalizers = [], deletionTimestamp } = object.metadata;
    const ownerless =
      ownerReferences.length > 0 && ownerReferences.every(({ uid }) => knownUids.has(uid) && !alive.has(uid));
    const held = finalizers.some((name) =>
      ["foregroundDeletion", "orphan", "kubernetes.io/pvc-protection"].includes(name),
    );
    const why = (deletionTimestamp ? held : ownerless)
      ? "it awaits the garbage collector"
      : rollingOut(object, objects, podsStart);
    return why ? `${describe(object, object.metadata)}: ${why}` : [];
  });
}
