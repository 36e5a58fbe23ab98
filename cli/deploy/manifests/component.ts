import { finalizersOf } from "../../../runtime/controller/define/finalizer-names.js";
import type { Config } from "../../../runtime/operator/config.js";
import { leaseTiming } from "../../../runtime/operator/election/options.js";
import { shardSelector } from "../../../runtime/operator/main.js";
import { bucketsOf } from "../../../runtime/operator/options.js";
import { formatSelector } from "../../../runtime/resource/selector.js";
import { followingNamespaces, type Permissions, permissionsOf } from "../../../tooling/rbac/controller-permissions.js";
import { type Account, rbacObjects } from "../../../tooling/rbac/rbac-objects.js";
import { variableFor } from "../../../runtime/operator/settings.js";
import { AUTOSCALED, DEFAULT_REPLICAS, disruptionBudget, operatorDeployment } from "./deployment.js";
import type { Unit } from "../units.js";

/** One account, and what runs under it. */
export interface Component {
  /** Of its file. */
  readonly name: string;
  /** The name of the unit whose image it runs. */
  readonly unit: string;
  readonly runs: "controllers" | "webhooks";
  readonly account: Account;
  readonly permissions: Permissions;
  /** Those that it removes from namespaced resources, for which it needs its Roles. */
  readonly finalizers?: readonly string[];
  /** Deployments and what goes with them, in the order to apply them. */
  readonly objects: readonly object[];
}

export function objectsOf(
  { account, permissions, objects }: Component,
  namespaces: readonly string[] | undefined,
): object[] {
  return [...rbacObjects(account, permissions, namespaces), ...objects];
}

/** A replica that stops leaves its buckets to the others, who then need more memory. So its successor comes first. */
const SURGE_FIRST = { rollingUpdate: { maxUnavailable: 0, maxSurge: "25%" } };

function timingVariables({ leaderElection }: Config): Record<string, string> {
  if (!leaderElection) return {};
  const { leaseDurationMs, renewDeadlineMs, retryPeriodMs } = leaseTiming(leaderElection);
  return {
    [variableFor("lease-duration-ms")]: String(leaseDurationMs),
    [variableFor("renew-deadline-ms")]: String(renewDeadlineMs),
    [variableFor("retry-period-ms")]: String(retryPeriodMs),
  };
}

/** A unit's controllers, in a Deployment for each shard. */
export function controllersComponent(config: Config, namespace: string, unit: Unit, image: string): Component {
  const name = unit.name === config.name ? unit.name : `${config.name}-${unit.name}`;
  const labels = { "app.kubernetes.io/name": unit.name, "app.kubernetes.io/part-of": config.name };
  const controllers = unit.controllers.map(({ controller }) => controller.name);
  const shards = Object.keys(config.shards ?? {});
  const scopes = (shards.length > 0 ? shards : [undefined]).map((shard) => ({
    shard,
    labelSelector: shardSelector(config, shard) ?? "",
  }));
  const account = { name, namespace, labels };
  const declared = permissionsOf(
    unit.controllers.map(({ controller }) => controller.definition),
    { isElected: true },
  );
  const permissions = config.namespaceSelector === undefined ? declared : followingNamespaces(declared);
  const buckets = bucketsOf({ scaleOut: config.scaleOut });
  // An apply that stops naming the number resets it to 1, so no other setting leaves it out.
  const given = config.deployment?.replicas ?? DEFAULT_REPLICAS;
  const replicas = given === AUTOSCALED ? undefined : given;
  const objects = scopes.flatMap(({ shard, labelSelector }): object[] => {
    const identity = shard
      ? { name: `${name}-${shard}`, labels: { ...labels, "kubewright.dev/shard": shard } }
      : { name, labels };
    // The scope is stated here too, so that it always agrees with the RBAC, whichever config the image was built from.
    const variables = {
      KUBEWRIGHT_ONLY: controllers.join(","),
      [variableFor("namespaces")]: (config.namespaces ?? []).join(","),
      [variableFor("namespace-selector")]: formatSelector(config.namespaceSelector),
      [variableFor("scale-out-buckets")]: String(buckets ?? 0),
      [variableFor("label-selector")]: labelSelector,
      ...(shard && { [variableFor("shard")]: shard }),
      ...timingVariables(config),
    };
    const model = { ...identity, account, image, replicas, variables };
    if (!buckets) return [operatorDeployment(model, config)];
    return [
      operatorDeployment({ ...model, strategy: SURGE_FIRST }, config),
      disruptionBudget({ ...identity, namespace }),
    ];
  });
  const finalizers = unit.controllers
    .map(({ controller }) => controller.definition)
    .filter(({ kind }) => kind.scope === "Namespaced")
    .flatMap(finalizersOf);
  return { name: unit.name, unit: unit.name, runs: "controllers", account, permissions, finalizers, objects };
}
