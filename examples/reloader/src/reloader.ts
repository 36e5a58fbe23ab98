import { type Controller, defineController, type Stored } from "kubewright";
import {
  ConfigMap,
  type CronJob,
  type DaemonSet,
  type Deployment,
  type Job,
  Secret,
  type StatefulSet,
} from "kubewright/kinds";
import { configHash, findPodTemplate, podUses, recordedHash, type SourceRef, trackSources } from "kubewright/workloads";
import type { Rollout } from "./generated/argoproj.io/v1alpha1/index.js";
import { isTrue, matcherFor, mayReload, type Subject } from "./rules.js";

type WorkloadKind =
  typeof Deployment | typeof StatefulSet | typeof DaemonSet | typeof Job | typeof CronJob | typeof Rollout;

const reloadAll = isTrue(process.env.RELOADER_RELOAD_ALL);
const strategy = process.env.RELOADER_STRATEGY === "annotations" ? "annotations" : "env-vars";

/**
 * Compares the hash that each workload runs with to the hash that its sources have now. That needs no event, so a
 * change made while the operator was down is noticed, and starting it restarts nothing that is up to date.
 */
export function reloaderFor(kind: WorkloadKind): Controller {
  const subjectOf = (workload: Stored<WorkloadKind>, type: Subject["type"]): Subject => ({
    type,
    workload: workload.metadata.annotations,
    podTemplate: findPodTemplate(kind, workload)?.metadata?.annotations,
    reloadAll,
  });

  return defineController(kind, {
    name: `reload-${kind.plural}`,
    reads: [ConfigMap, Secret],
    workloads: [kind],
    filter: (workload) =>
      !workload.metadata.ownerReferences?.some((owner) => owner.controller && owner.kind === "CronJob") &&
      (mayReload(subjectOf(workload, "configmap")) || mayReload(subjectOf(workload, "secret"))),

    async reconcile(workload, ctx) {
      const pod = findPodTemplate(kind, workload)?.spec;
      const matchers = {
        ConfigMap: matcherFor(subjectOf(workload, "configmap")),
        Secret: matcherFor(subjectOf(workload, "secret")),
      };
      const matchOf = (source: SourceRef) => matchers[source.kind](source.metadata, podUses(pod, source));
      // Only the Secrets that match are fetched, and their data is dropped when the run ends.
      const sources = [
        ...(await ctx.list(ConfigMap, { filter: (it) => matchOf(it) !== undefined })),
        ...(await ctx.list(Secret, { filter: (it) => matchOf(it) !== undefined })),
      ];
      await ctx.updateWorkload(kind, workload.metadata, (draft) => trackSources(kind, draft, sources));

      const failures: unknown[] = [];
      for (const source of sources) {
        const known = recordedHash(kind, workload, source);
        if (known === undefined || known === configHash(source)) continue;
        const cause = `due to ${source.kind} ${source.metadata.name} change`;
        try {
          const container = matchOf(source) === "named" ? "first" : "using";
          if (await ctx.reloadWorkload(kind, workload.metadata, { source, strategy, container })) {
            ctx.event("Normal", "Reloaded", `Reloaded ${cause}`);
          }
        } catch (error) {
          ctx.event(
            "Warning",
            "ReloadFailed",
            `Failed to reload ${cause}: ${error instanceof Error ? error.message : error}`,
          );
          failures.push(error);
        }
      }
      if (failures.length > 0) throw failures[0];
    },
  });
}
