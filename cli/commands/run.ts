import { setFlagsFromString } from "node:v8";
import { partsToRun, runProcess } from "../../runtime/operator/main.js";
import type { Settings } from "../../runtime/operator/settings.js";
import { loadProject } from "../../generator/project/project.js";

export async function runCommand(only: readonly string[] | undefined, settings: Settings): Promise<void> {
  process.setSourceMapsEnabled(true);
  // The image's flags size the heap before it exists. This one still keeps it small once Node has started.
  setFlagsFromString("--optimize-for-size");
  const project = await loadProject(".", only);
  const all = {
    controllers: project.controllers.map(({ controller }) => controller),
    webhooks: project.webhooks.map(({ webhook }) => webhook),
  };
  const tracing = project.config.tracing ? await import("../../runtime/tracing/start.js") : {};
  await runProcess(project.config, () => ({ ...partsToRun(all, only ?? []), ...tracing, flags: settings }));
}
