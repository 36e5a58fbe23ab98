// From a strategy's name to its code.
import { createNewUpdater } from "./create-new.js";
import { patchUpdater } from "./patch.js";
import { recreateUpdater } from "./recreate.js";
import type { Target, Updater } from "./updater.js";

export function updaterFor(target: Target): Updater {
  switch (target.strategy.update) {
    case "recreate":
      return recreateUpdater(target);
    case "create-new":
      return createNewUpdater(target);
    default:
      return patchUpdater(target);
  }
}
