import type { Config } from "../../runtime/operator/config.js";
import type { Crd } from "../crd/model.js";
import { fileSources, readCrds, type Reporter } from "../crd/read-crds.js";
import { configPaths } from "./config-paths.js";

export interface ConfiguredCrd {
  readonly crd: Crd;
  /** False for one of `readCrds`. */
  readonly isOwn: boolean;
}

/** The CRDs of the config's `readCrds` and `crds`. */
export async function configuredCrds(root: string, config: Config, reporter: Reporter): Promise<ConfiguredCrd[]> {
  const onlyRead = await fileSources(configPaths(root, config.readCrds), reporter);
  const sources = [...onlyRead, ...(await fileSources(configPaths(root, config.crds), reporter))];
  const found: ConfiguredCrd[] = [];
  for await (const { crd, source } of readCrds(sources, reporter)) {
    found.push({ crd, isOwn: !onlyRead.includes(source) });
  }
  return found;
}
