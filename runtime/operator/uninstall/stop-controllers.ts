// The first step of an uninstall.
// Promise: the controllers stop while they still have their rights, so they finish their runs and release their Leases.
// Race: a controller can add a finalizer after the first look. So there is a second, once none runs any more.
import type { Client } from "../../client/client.js";
import { sleep } from "../../core/clock.js";
import type { Stored } from "../../resource/kind.js";
import { Deployment, Pod } from "../../resource/kinds.generated.js";
import type { UninstallPlan } from "./plan.js";
import { findRemaining, type Remaining } from "./remaining.js";

/** A pod that takes longer is on a node that is down. */
const STOP_LIMIT_MS = 60_000;
const POLL_MS = 500;
/** On a stopped Deployment, so that an uninstall that was killed can be undone by the next. */
const REPLICAS_BEFORE = "kubewright.dev/replicas-before-uninstall";

type Running = Stored<typeof Deployment>;

async function podsGone(client: Client, deployments: readonly Running[], signal?: AbortSignal): Promise<void> {
  const endMs = client.clock.elapsedMs() + STOP_LIMIT_MS;
  for (const { metadata, spec } of deployments) {
    const selection = { namespace: metadata.namespace, labelSelector: spec.selector, signal };
    const hasPods = async (): Promise<boolean> =>
      (await client.list(Pod, selection)).items.some(
        ({ status }) => !["Succeeded", "Failed"].includes(status?.phase ?? ""),
      );
    while (client.clock.elapsedMs() < endMs && (await hasPods())) await sleep(POLL_MS, signal, client.clock);
  }
}

async function deploymentsOf(client: Client, { deployments, namespace }: UninstallPlan): Promise<Running[]> {
  const found = await Promise.all(deployments.map((name) => client.get(Deployment, { name, namespace })));
  return found.filter((it) => it !== undefined);
}

async function recordReplicas(client: Client, { metadata }: Running, replicas: string | null): Promise<void> {
  const body = { metadata: { annotations: { [REPLICAS_BEFORE]: replicas } } };
  await client.patch(Deployment, metadata, { type: "merge", body });
}

/** Starts the controllers that this uninstall or an earlier one has stopped. */
export async function resumeControllers(client: Client, plan: UninstallPlan): Promise<void> {
  for (const deployment of await deploymentsOf(client, plan)) {
    const replicas = deployment.metadata.annotations?.[REPLICAS_BEFORE];
    if (replicas === undefined) continue;
    if (deployment.spec.replicas === 0) await client.scale(Deployment, deployment.metadata, Number(replicas));
    await recordReplicas(client, deployment, null);
  }
}

async function stopIfUnneeded(client: Client, plan: UninstallPlan, signal?: AbortSignal): Promise<Remaining[]> {
  const before = await findRemaining(client, plan);
  if (before.length > 0) return before;
  const deployments = await deploymentsOf(client, plan);
  for (const deployment of deployments.filter(({ spec }) => spec.replicas !== 0)) {
    await recordReplicas(client, deployment, String(deployment.spec.replicas));
    await client.scale(Deployment, deployment.metadata, 0);
  }
  await podsGone(client, deployments, signal);
  return findRemaining(client, plan);
}

/** Gives what still needs the operator. If there is any, or it throws, the controllers run as before. */
export async function stopControllers(client: Client, plan: UninstallPlan, signal?: AbortSignal): Promise<Remaining[]> {
  let canGo = false;
  try {
    const remaining = await stopIfUnneeded(client, plan, signal);
    canGo = remaining.length === 0;
    return remaining;
  } finally {
    if (!canGo) await resumeControllers(client, plan);
  }
}
