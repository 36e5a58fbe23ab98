// A resource's children, and theirs, each with how it is doing.
import { valueAt } from "../../runtime/core/json.js";
import { type Kind, kindId } from "../../runtime/resource/kind.js";
import {
  CronJob,
  DaemonSet,
  Deployment,
  Job,
  Pod,
  ReplicaSet,
  StatefulSet,
} from "../../runtime/resource/kinds.generated.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";
import { rolloutStatus, type RolloutWorkload } from "../../runtime/workloads/rollout-status.js";
import type { Snapshot } from "../../tooling/simulation/snapshot.js";
import { conditionsOf } from "./conditions.js";

export interface Member {
  readonly object: StoredObject;
  /** For a child in a second cluster, `<namespace>/<name>` of the Secret that leads there. */
  readonly cluster?: string;
  /** Undefined if it is well, or has no readiness. */
  readonly trouble: string | undefined;
  readonly hasReadiness: boolean;
  readonly children: readonly Member[];
}

/** The objects of a kind that `owner` controls. */
export type FindChildren = (kind: Kind, owner: StoredObject) => Promise<readonly StoredObject[]>;

const ROLLS_OUT = [Deployment, StatefulSet, DaemonSet, Job].map(kindId);
const MAKES = new Map<string, Kind>([
  [kindId(Deployment), ReplicaSet],
  [kindId(CronJob), Job],
  ...[ReplicaSet, StatefulSet, DaemonSet, Job].map((kind) => [kindId(kind), Pod] as const),
]);

function podTrouble({ status }: Pod): string | undefined {
  if (status?.phase === "Succeeded" || status?.conditions?.some((it) => it.type === "Ready" && it.status === "True")) {
    return undefined;
  }
  const states = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].map(
    ({ state }) => state,
  );
  const [stuck] = states.flatMap((state) => state?.waiting ?? (state?.terminated?.exitCode ? state.terminated : []));
  const { reason, message } = stuck ?? status?.conditions?.find((it) => it.status === "False" && it.message) ?? {};
  return [reason, message].filter(Boolean).join(": ") || `${status?.phase ?? "Pending"}, and not ready`;
}

function healthOf(object: StoredObject): Pick<Member, "trouble" | "hasReadiness"> {
  if (object.metadata.deletionTimestamp) return { trouble: "it is being deleted", hasReadiness: true };
  if (kindId(object) === kindId(Pod)) return { trouble: podTrouble(object as Pod), hasReadiness: true };
  if (ROLLS_OUT.includes(kindId(object))) {
    const { state, message } = rolloutStatus(object as RolloutWorkload);
    return { trouble: state === "complete" ? undefined : message, hasReadiness: true };
  }
  const ready = conditionsOf(object).find(({ type }) => type === "Ready");
  const trouble = ready && ready.status !== "True" ? ready.message || ready.reason || "not ready" : undefined;
  return { trouble, hasReadiness: ready !== undefined };
}

export async function familyOf(owner: StoredObject, kinds: readonly Kind[], find: FindChildren): Promise<Member[]> {
  const children = (await Promise.all(kinds.map((kind) => find(kind, owner)))).flat();
  const isHistory = (object: StoredObject): boolean =>
    kindId(object) === kindId(ReplicaSet) && valueAt(object, ["spec", "replicas"]) === 0;
  return Promise.all(children.filter((object) => !isHistory(object)).map((object) => memberFor(object, find)));
}

export async function memberFor(object: StoredObject, find: FindChildren): Promise<Member> {
  const made = MAKES.get(kindId(object));
  return { object, ...healthOf(object), children: made ? await familyOf(object, [made], find) : [] };
}

export function childFinder(snapshot: Snapshot, unread: (kind: Kind, error: unknown) => void): FindChildren {
  return async (kind, { metadata }) => {
    const listing = await snapshot.load(kind, metadata.namespace);
    if (listing.is === "failed") unread(kind, listing.error);
    return listing.is === "listed" ? (listing.byController.get(metadata.uid) ?? []) : [];
  };
}
