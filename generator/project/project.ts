import { resolve } from "node:path";
import type { Config } from "../../runtime/operator/config.js";
import type { Webhook } from "../../runtime/operator/webhooks.js";
import { CONTROLLERS_DIR } from "../emit/layout.js";
import { loadConfig } from "./config.js";
import { importEntry } from "./load-module.js";
import { findParts, type Modules, partsEntry, pickParts, type ProjectParts } from "./parts.js";

/** Its `controllers` and `webhooks` are those that were asked for. */
export interface Project extends ProjectParts {
  readonly root: string;
  readonly config: Config;
  /** A CRD names its converter even when only a controller was asked for. */
  readonly allWebhooks: readonly Webhook[];
}

export async function loadProject(folder: string, only?: readonly string[]): Promise<Project> {
  const root = resolve(folder);
  const config = await loadConfig(root);
  const all = findParts((await importEntry<{ default: Modules }>(root, partsEntry(root), CONTROLLERS_DIR)).default);
  return { root, config, ...pickParts(all, only), allWebhooks: all.webhooks.map(({ webhook }) => webhook) };
}
