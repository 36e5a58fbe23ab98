// What an image does as its chart's `pre-delete` hook. Helm prints the output, and removes nothing if it fails.
import { createClient } from "../../client/create-client.js";
import { messageOf } from "../../core/errors.js";
import type { UninstallPlan } from "./plan.js";
import { describeRemaining } from "./remaining.js";
import { stopControllers } from "./stop-controllers.js";

async function refusalOf(plan: UninstallPlan, signal: AbortSignal): Promise<string> {
  const client = await createClient({ fieldManager: "kubewright-uninstall" });
  return describeRemaining(await stopControllers(client, plan, signal).finally(() => client.close()));
}

/** Gives the exit code. */
export async function runPreDeleteHook(planJson: string, signal: AbortSignal): Promise<number> {
  const refusal = await refusalOf(JSON.parse(planJson) as UninstallPlan, signal).catch(
    (error: unknown) => `It is not known whether anything still needs it: ${messageOf(error)}`,
  );
  if (!refusal) return 0;
  const next = "Then uninstall again. To keep the operator instead, run helm rollback with the present revision.";
  process.stderr.write(`The operator stays.\n${refusal}\n${next}\n`);
  return 1;
}
