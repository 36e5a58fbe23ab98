import { setFlagsFromString } from "node:v8";
import { runProcess } from "../../runtime/operator/main.js";
import type { Settings } from "../../runtime/operator/settings.js";
import { loadProject } from "../project/project.js";

export async function runCommand(only: readonly string[] | undefined, settings: Settings): Promise<void> {
  process.setSourceMapsEnabled(true);
  // As in the image, and so for the Dockerfile too.
  setFlagsFromString("--optimize-for-size");
  const { config, controllers } = await loadProject(".", only);
  await runProcess(
    controllers.map(({ controller }) => controller),
    config,
    () => settings,
  );
}
