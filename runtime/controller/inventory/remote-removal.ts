// Deletes the listed children in second clusters, for `prune` and after `finalize`.
// Promise: a cluster that cannot be reached keeps its entries, and holds up no other.
import { coveringCause, explainError, findCause } from "../../core/errors.js";
import { digest } from "../../core/json.js";
import { Waiting } from "../define/early-exits.js";
import { asksToForget, forgetCommand } from "../records/annotations.js";
import { describeChildKey, type ListedChild } from "../records/inventory.js";
import type { InventoryRun } from "./contract.js";
import type { RunRemote } from "./remote-contract.js";
import { type Occasion, Removal } from "./remove-children.js";
import { errorFor, isInterruption, sideBySide } from "./side-by-side.js";

export async function removeRemoteChildren(
  run: InventoryRun,
  remote: RunRemote,
  occasion: Occasion,
  mayGo: (key: string, child: ListedChild) => boolean,
): Promise<void> {
  const listedIn = (id: string): Record<string, ListedChild> =>
    run.record.known().inventory?.clusters[id]?.children ?? {};

  const giveUpOrThrow = async (id: string, keys: readonly string[], cause: unknown): Promise<void> => {
    if (isInterruption(cause) || occasion.is === "finalize") throw cause;
    const token = digest([id, keys], 8);
    if (asksToForget(run.object, token)) {
      run.log.warn("The children in an earlier cluster are abandoned", {
        children: keys.map(describeChildKey).join(", "),
      });
      return remote.drop(id);
    }
    const message = `Cannot delete ${describeChildKey(keys[0] ?? "")}: ${explainError(cause)}. To abandon the children there, run: ${forgetCommand(run, token)}`;
    const waiting = findCause<Waiting>(cause, "Waiting");
    throw waiting ? new Waiting(waiting.reason, message) : coveringCause(new Error(message, { cause }));
  };

  const removeIn = async (id: string): Promise<void> => {
    const used = remote.used(id);
    const listed = listedIn(id);
    const keys = (used?.unwanted() ?? Object.keys(listed)).filter((key) => mayGo(key, listed[key] as ListedChild));
    if (keys.length > 0) {
      const children = used ?? (await remote.reach(id).catch((error: unknown) => giveUpOrThrow(id, keys, error)));
      if (!children) return;
      await new Removal(children, occasion).remove(keys);
      // This run depends on the cluster, and so keeps its connection open. The next one does not.
      if (!used && occasion.is === "prune" && keys.every((key) => !listedIn(id)[key])) run.runAgainAfter(0);
    }
    if (!used && Object.keys(listedIn(id)).length === 0) await remote.drop(id);
  };

  const clusters = Object.entries(run.record.known().inventory?.clusters ?? {});
  const ids = clusters.flatMap(([id, cluster]) => (cluster.remote ? id : []));
  const failures = await sideBySide(ids, removeIn);
  if (failures.length > 0) throw errorFor(failures);
}
