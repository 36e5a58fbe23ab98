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

/** Gives what still needs the operator. If there is any, or it throws, the controllers run as before. */
export async function stopControllers(client: Client, plan: UninstallPlan, signal?: AbortSignal): Promise<Remaining[]> {
  const before = await findRemaining(client, plan);
  if (before.length > 0) return before;

  const { namespace } = plan;
  const found = await Promise.all(plan.deployments.map((name) => client.get(Deployment, { name, namespace })));
  const deployments = found.filter((it) => it !== undefined);
  const scale = (replicasOf: (deployment: Running) => number): Promise<unknown> =>
    Promise.all(deployments.map((it) => client.scale(Deployment, it.metadata, replicasOf(it))));
  let canGo = false;
  try {
    await scale(() => 0);
    await podsGone(client, deployments, signal);
    const after = await findRemaining(client, plan);
    canGo = after.length === 0;
    return after;
  } finally {
    if (!canGo) await scale(({ spec }) => spec.replicas ?? 1);
  }
}
