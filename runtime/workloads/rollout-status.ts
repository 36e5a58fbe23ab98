// Judges from a workload's status how far its rollout has come.
import { findCondition } from "../resource/conditions.js";
import type { DaemonSet, Deployment, Job, StatefulSet } from "../resource/kinds.generated.js";

/** A workload that rolls out. */
export type RolloutWorkload = Deployment | StatefulSet | DaemonSet | Job;

/** How far a rollout has come. */
export interface RolloutStatus {
  /** `failed`: a Deployment is past its progress deadline, or a Job has failed. */
  readonly state: "complete" | "progressing" | "failed";
  readonly message: string;
}

type Verdict = RolloutStatus | undefined;

const progressing = (message: string): RolloutStatus => ({ state: "progressing", message });

function count(have = 0, want: number, what: string): Verdict {
  return have < want ? progressing(`${have} of ${want} pods are ${what}`) : undefined;
}

function deployment(workload: Deployment): Verdict {
  const { replicas = 0, updatedReplicas = 0, availableReplicas } = workload.status ?? {};
  if (findCondition(workload, "Progressing")?.reason === "ProgressDeadlineExceeded") {
    return { state: "failed", message: "it has exceeded its progress deadline" };
  }
  return (
    count(updatedReplicas, workload.spec?.replicas ?? 1, "updated") ??
    (replicas > updatedReplicas
      ? progressing(`${replicas - updatedReplicas} old pods are still running`)
      : undefined) ??
    count(availableReplicas, updatedReplicas, "available")
  );
}

function statefulSet({ spec, status }: StatefulSet): Verdict {
  const wanted = spec?.replicas ?? 1;
  const { type, rollingUpdate } = spec?.updateStrategy ?? {};
  const toUpdate = type === "OnDelete" ? 0 : wanted - (rollingUpdate?.partition ?? 0);
  return count(status?.readyReplicas, wanted, "ready") ?? count(status?.updatedReplicas, toUpdate, "updated");
}

function daemonSet({ spec, status }: DaemonSet): Verdict {
  const wanted = status?.desiredNumberScheduled ?? 0;
  const toUpdate = spec?.updateStrategy?.type === "OnDelete" ? 0 : wanted;
  return (
    count(status?.updatedNumberScheduled, toUpdate, "updated") ?? count(status?.numberAvailable, wanted, "available")
  );
}

function job(workload: Job): Verdict {
  const failed = findCondition(workload, "Failed");
  if (failed?.status === "True") {
    return { state: "failed", message: failed.message ?? failed.reason ?? "it has failed" };
  }
  return findCondition(workload, "Complete")?.status === "True" ? undefined : progressing("it has not completed");
}

function unfinished(workload: RolloutWorkload): Verdict {
  if (workload.metadata.deletionTimestamp) return progressing("it is being deleted");
  if (workload.kind === "Job") return job(workload);
  if ((workload.status?.observedGeneration ?? 0) < (workload.metadata.generation ?? 1)) {
    return progressing("its controller has not seen the latest change");
  }
  if (workload.kind === "Deployment") return deployment(workload);
  return workload.kind === "StatefulSet" ? statefulSet(workload) : daemonSet(workload);
}

export function hasRollout({ apiVersion, kind }: { readonly apiVersion: string; readonly kind: string }): boolean {
  return ["apps/v1 Deployment", "apps/v1 StatefulSet", "apps/v1 DaemonSet", "batch/v1 Job"].includes(
    `${apiVersion} ${kind}`,
  );
}

/** Whether a workload has rolled out, by the rules of `kubectl rollout status`. A Job must have completed. */
export function rolloutStatus(workload: RolloutWorkload): RolloutStatus {
  if (!["Deployment", "StatefulSet", "DaemonSet", "Job"].includes(workload.kind)) {
    throw new TypeError(`A ${workload.kind} has no rollout. Give a Deployment, StatefulSet, DaemonSet or Job.`);
  }
  return unfinished(workload) ?? { state: "complete", message: "it has rolled out" };
}
