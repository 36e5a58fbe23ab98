import { join } from "node:path";
import { chartOf } from "../../cli/deploy/helm/chart.js";
import { quiet } from "./compile.js";
import { exec, scratch, writeFiles } from "./files.js";

export async function writeChart(project, folder = scratch()) {
  writeFiles(folder, Object.fromEntries(await chartOf(project, undefined, quiet)));
  return folder;
}

/** Values go in as standard input. Helm's own folders are the test's. */
export function helm(args, values = undefined) {
  const home = scratch();
  const env = { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home, KUBECACHEDIR: join(home, "kube") };
  return exec("helm", values ? [...args, "--values", "-"] : args, { env, input: JSON.stringify(values) });
}
