import { setFlagsFromString } from "node:v8";
import { runProcess } from "../../runtime/operator/main.js";
import type { Settings } from "../../runtime/operator/settings.js";
import { loadProject } from "../project/project.js";

export async function runCommand(only: readonly string[] | undefined, settings: Settings): Promise<void> {
  process.setSourceMapsEnabled(true);
  // The image's flags size the heap before it exists. This one still keeps it small once Node has started.
  setFlagsFromString("--optimize-for-size");
  const { config, controllers } = await loadProject(".", only);
  await runProcess(config, () => ({ controllers: controllers.map(({ controller }) => controller), flags: settings }));
}
