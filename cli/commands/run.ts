import { setFlagsFromString } from "node:v8";
import { type Parts, partsToRun, runProcess } from "../../runtime/operator/main.js";
import type { Settings } from "../../runtime/operator/settings.js";
import { PLAN_VARIABLE } from "../../runtime/operator/uninstall/plan.js";
import type { ProjectApi } from "../../runtime/tracing/api-copies.js";
import { importEntry } from "../../generator/project/load-module.js";
import { loadProject } from "../../generator/project/project.js";
import { startUnlessStopped } from "../deploy/bundle/early-signals.js";
import { projectApiSource } from "../deploy/bundle/project-api.js";

async function loadTracing(root: string): Promise<Parts["startTracing"]> {
  const { startTracing } = await import("../../runtime/tracing/start.js");
  const entry = `${projectApiSource(root)}\nexport { projectApi };`;
  const { projectApi } = await importEntry<{ projectApi?: ProjectApi }>(root, entry, "@opentelemetry/api");
  return (name, logger) => startTracing(name, logger, projectApi);
}

/** Gives the function that starts the operator. */
async function load(only: readonly string[] | undefined, settings: Settings): Promise<() => Promise<never>> {
  process.setSourceMapsEnabled(true);
  // The image's flags size the heap before it exists. This one still keeps it small once Node has started.
  setFlagsFromString("--optimize-for-size");
  const project = await loadProject(".", only);
  const all = {
    controllers: project.controllers.map(({ controller }) => controller),
    webhooks: project.webhooks.map(({ webhook }) => webhook),
  };
  const startTracing = project.config.tracing ? await loadTracing(project.root) : undefined;
  return () => runProcess(project.config, () => ({ ...partsToRun(all, only ?? []), startTracing, flags: settings }));
}

export function runCommand(only: readonly string[] | undefined, settings: Settings): Promise<void> {
  return startUnlessStopped(PLAN_VARIABLE, () => load(only, settings));
}
