import { finalizersOf } from "../../../runtime/controller/define/finalizer-names.js";
import { keepsRecords } from "../../../runtime/controller/records/resource-record.js";
import type { KindName, UninstallPlan } from "../../../runtime/operator/uninstall/plan.js";
import { Deployment } from "../../../runtime/resource/kinds.generated.js";
import { definitionsOf } from "../../../runtime/webhooks/definitions.js";
import type { Project } from "../../../generator/project/project.js";
import type { Release } from "./release.js";

const nameOf = ({ apiVersion, kind, plural, scope }: KindName): KindName => ({ apiVersion, kind, plural, scope });

export function uninstallPlanOf(project: Project, { components }: Release, namespace: string): UninstallPlan {
  return {
    namespace,
    watched: project.config.namespaces ?? [],
    controllers: project.controllers.map(({ controller: { definition } }) => ({
      name: definition.name,
      kind: nameOf(definition.kind),
      finalizers: finalizersOf(definition),
      keepsRecords: keepsRecords(definition),
    })),
    converted: definitionsOf(project.allWebhooks).conversions.map(({ kind }) => nameOf(kind)),
    deployments: components
      .filter(({ runs }) => runs === "controllers")
      .flatMap(({ objects }) => objects.filter((it) => it instanceof Deployment))
      .flatMap(({ metadata }) => metadata?.name ?? []),
  };
}
