// `workloads`: `ctx.updateWorkload` and `ctx.reloadWorkload`. Only a controller that has some loads the strategies.
import { type Kind, kindId } from "../../resource/kind.js";
import type { WorkloadStrategy } from "../../workloads/strategies/strategy.js";
import { hidingOurLabel } from "../children/desired-child.js";
import type { Definition } from "../define/definition.js";
import type { Ability, Permission } from "./ability.js";

const JOBS = { apiVersion: "batch/v1", plural: "jobs", scope: "Namespaced" } as const;
const CONFIG_MAPS = { apiVersion: "v1", plural: "configmaps", scope: "Namespaced" } as const;

function permissionsFor(kind: Kind, { update }: WorkloadStrategy): Permission[] {
  const always = { kind, verbs: ["get", "list", "watch", "patch"] };
  if (update === "patch") return [always];
  if (update === "recreate") {
    const savedCopies = { kind: CONFIG_MAPS, verbs: ["get", "list", "watch", "create", "patch", "delete"] };
    return [always, { kind, verbs: ["create", "delete"] }, { ...savedCopies, inOwnNamespace: true }];
  }
  return [
    always,
    { kind: JOBS, verbs: ["get", "create"] },
    { kind, subresource: "status", verbs: ["patch"] },
    { kind, subresource: "finalizers", verbs: ["update"] },
  ];
}

function strategyOf(definition: Definition, kind: Kind): WorkloadStrategy | undefined {
  return definition.workloads.find((entry) => kindId(entry.kind) === kindId(kind))?.strategy;
}

export const workloads: Ability = {
  permissions: (definition) => definition.workloads.flatMap(({ kind, strategy }) => permissionsFor(kind, strategy)),

  async start({ definition, client, ...rest }) {
    const kinds = definition.workloads.map(({ kind }) => kind);
    if (kinds.length === 0) return;
    const { superviseWorkloads } = await import("../../workloads/supervise.js");
    await superviseWorkloads(client, { ...rest, kinds, strategyOf: (kind) => strategyOf(definition, kind) });
  },

  methods: (run) => ({
    updateWorkload: (kind, given, change, options) =>
      run.scope.writing(async () => {
        const { updateWorkload } = await import("../../workloads/update.js");
        const workload = strategyOf(run.definition, kind);
        return run.writeDeclared("workloads", kind, given, (ref) =>
          updateWorkload<Kind>(run.cluster.client, kind, ref, hidingOurLabel(change as never), {
            ...options,
            workload,
          }),
        );
      }),

    reloadWorkload: (kind, given, options) =>
      run.scope.writing(async () => {
        const { reloadWorkload } = await import("../../workloads/reload/reload.js");
        const workload = strategyOf(run.definition, kind);
        return run.writeDeclared("workloads", kind, given, (ref) => {
          const known = run.cluster.cache(kind).peek(ref);
          // A change that waits for a CronJob's running Job is made by the run that the Job's end starts.
          const onJobRunning = (): void => run.dependOn(kind, ref, known);
          return reloadWorkload(run.cluster.client, kind, ref, { ...options, workload, onJobRunning });
        });
      }),
  }),
};
