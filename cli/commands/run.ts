import { setFlagsFromString } from "node:v8";
import type { Settings } from "../../runtime/operator/settings.js";
import { startUnlessStopped } from "../deploy/bundle/early-signals.js";

export function runCommand(only: readonly string[] | undefined, settings: Settings): Promise<void> {
  return startUnlessStopped(async () => {
    // These load only once signals are handled.
    const [{ partsToRun, runProcess }, { loadProject }] = await Promise.all([
      import("../../runtime/operator/main.js"),
      import("../../generator/project/project.js"),
    ]);
    process.setSourceMapsEnabled(true);
    // The image's flags size the heap before it exists. This one still keeps it small once Node has started.
    setFlagsFromString("--optimize-for-size");
    const project = await loadProject(".", only);
    const all = {
      controllers: project.controllers.map(({ controller }) => controller),
      webhooks: project.webhooks.map(({ webhook }) => webhook),
    };
    const tracing = project.config.tracing ? await import("../../runtime/tracing/start.js") : {};
    return () => runProcess(project.config, () => ({ ...partsToRun(all, only ?? []), ...tracing, flags: settings }));
  });
}
