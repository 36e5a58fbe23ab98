import { resolve } from "node:path";
import type { Config } from "../../runtime/operator/config.js";
import { CONTROLLERS_DIR } from "../emit/layout.js";
import { loadConfig } from "./config.js";
import { type ControllerFile, controllersEntry, pickControllers } from "./controllers.js";
import { importEntry } from "./load-module.js";

export interface Project {
  readonly root: string;
  readonly config: Config;
  readonly controllers: readonly ControllerFile[];
}

export async function loadProject(folder: string, only?: readonly string[]): Promise<Project> {
  const root = resolve(folder);
  const config = await loadConfig(root);
  const modules = await importEntry<{ default: Parameters<typeof pickControllers>[0] }>(
    root,
    controllersEntry(root),
    CONTROLLERS_DIR,
  );
  return { root, config, controllers: pickControllers(modules.default, only) };
}
