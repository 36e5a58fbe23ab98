// The `patch` strategy. The others fall back on it for a change that needs no new Job.
import { timestamp } from "../../core/clock.js";
import { valueAt } from "../../core/json.js";
import { type Draft, resourceName, type Stored } from "../../resource/kind.js";
import type { Deployment } from "../../resource/kinds.generated.js";
import type { StoredObject } from "../../resource/metadata.js";
import { ROLLOUT_STRATEGY } from "../annotations.js";
import { patchDifference } from "./difference.js";
import { pauseIfAsked } from "./pause.js";
import { changesPods, type Edit, type Target, type Updater, type WriteOutcome } from "./updater.js";

export function patchUpdater(target: Target): Updater {
  const {
    client,
    kind,
    ref,
    options: { signal },
  } = target;
  return {
    read: () => client.get(kind, ref, { signal }),
    write: (edit) => patchInPlace(target, edit),
  };
}

export async function patchInPlace(target: Target, edit: Edit): Promise<WriteOutcome> {
  const { client, kind, options } = target;
  if (changesPods(target, edit)) prepareRollout(target, edit.draft);
  return (await patchDifference(client, kind, edit.current, edit.draft, options.signal)) ? "changed" : "unchanged";
}

function prepareRollout({ client, kind }: Target, draft: StoredObject): void {
  if (resourceName(kind) === "deployments.apps") pauseIfAsked(client, draft as Draft<Stored<typeof Deployment>>);
  if (resourceName(kind) === "rollouts.argoproj.io" && draft.metadata.annotations?.[ROLLOUT_STRATEGY] === "restart") {
    Object.assign(valueAt(draft, ["spec"]) as object, { restartAt: timestamp(client.clock.now()) });
  }
}
