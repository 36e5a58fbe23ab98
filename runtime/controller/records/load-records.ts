// Lists a controller's records as it begins to lead, so that what the last leader left is finished.
import { type Clock, pause } from "../../core/clock.js";
import { findCause } from "../../core/errors.js";
import type { Logger } from "../../core/logger.js";

const FAILURE_RETRY_MS = 2000;
const UNAVAILABLE_RETRY_MS = 60_000;

/**
 * Resolves once `load` has succeeded, or `signal` aborts. Without the right to list, it resolves at once and tries again
 * in the background: whatever needs a record asks the server for it, and says what is missing.
 */
export async function loadRecords(
  load: () => Promise<void>,
  { logger, clock, signal }: { readonly logger: Logger; readonly clock: Clock; readonly signal: AbortSignal },
): Promise<void> {
  const attempt = (): Promise<"loaded" | "unavailable" | "failed"> =>
    load().then(
      () => "loaded",
      (error: unknown) => {
        if (findCause(error, "RecordsUnavailable")) return "unavailable";
        if (!signal.aborted) logger.warn("The records cannot be listed yet", { error });
        return "failed";
      },
    );
  let outcome = await attempt();
  const retryWhile = async (goesOn: () => boolean, delayMs: number): Promise<void> => {
    while (goesOn() && !signal.aborted) {
      await pause(delayMs, signal, clock);
      if (!signal.aborted) outcome = await attempt();
    }
  };
  await retryWhile(() => outcome === "failed", FAILURE_RETRY_MS);
  if (outcome !== "unavailable") return;
  logger.info("The operator has no right to its records yet. Apply the RBAC that kubewright manifests writes");
  void retryWhile(() => outcome !== "loaded", UNAVAILABLE_RETRY_MS);
}
