// Decides which sources a run of `generate` reads, from its arguments and the project's config.
import { join, resolve } from "node:path";
import { valueAt } from "../../runtime/core/json.js";
import { InputError } from "../../tooling/manifest/input-error.js";
import type { Config } from "../../runtime/operator/config.js";
import { isCrd } from "../crd/read-crd.js";
import { fileSources, type Reporter, type Source, STDIN } from "../crd/read-crds.js";
import { CONFIG_FILE } from "../emit/layout.js";
import { configPaths } from "./config-paths.js";
import { portablePath } from "./own-package.js";
import { exists } from "./stale.js";

/** Where a project keeps CRDs that came from standard input or a cluster. */
export const SAVED_CRDS_DIR = "crds";

export interface InputOptions {
  readonly root: string;
  /** They take the place of the config's `crds`. */
  readonly inputs: readonly string[];
  readonly cluster?: Source | undefined;
  readonly reporter: Reporter;
}

export interface Inputs {
  readonly root: string;
  readonly config: Config | undefined;
  /** Whether the caller named inputs, or left them to the config. */
  readonly given: boolean;
  /** Their CRDs get types and a controller. */
  readonly controlled: readonly Source[];
  /** Their CRDs get only types. */
  readonly onlyRead: readonly Source[];
  /** The config's `crds`, from the root. */
  readonly listedPaths: readonly string[];
  /** What the config must list for a later run to read the given files, from the root. */
  readonly givenPaths: readonly string[];
}

export function savedCrdPath(crdName: string): string {
  return `${SAVED_CRDS_DIR}/${crdName}.yaml`;
}

export async function chooseInputs(options: InputOptions): Promise<Inputs> {
  const { inputs, cluster, reporter } = options;
  const root = resolve(options.root);
  const config: Config | undefined = exists(root, CONFIG_FILE)
    ? await (await import("./config.js")).loadConfig(root)
    : undefined;
  const given = inputs.length > 0 || cluster !== undefined;
  if (!given && !config) {
    throw new InputError(
      `No input, and no ${join(options.root, CONFIG_FILE)}. Name your CRDs: kubewright generate crds/`,
    );
  }
  const named = [
    ...(await fileSources(given ? inputs : configPaths(root, config?.crds), reporter)),
    ...(cluster ? [cluster] : []),
  ];
  // CRDs from standard input or a cluster are added to the project's, and replace their own saved copies.
  const adding = given && config !== undefined && named.every(({ onDisk }) => !onDisk);
  const existing = adding ? await fileSources(configPaths(root, config.crds), reporter) : [];
  const onlyRead = await fileSources(configPaths(root, config?.readCrds), reporter);
  const listedPaths = (config?.crds ?? []).map((path) => portablePath(root, resolve(root, path)));
  const givenPaths = inputs.filter((input) => input !== STDIN).map((input) => portablePath(root, resolve(input)));
  const chosen = { root, config, given, onlyRead, listedPaths };
  if (!adding) return { ...chosen, controlled: named, givenPaths };

  const incoming = await readIntoMemory(named, reporter);
  const replaced = await replacedCopies(root, existing, incoming, onlyRead);
  return {
    ...chosen,
    controlled: [...incoming, ...existing.filter((source) => !replaced.includes(source))],
    givenPaths: [...givenPaths, ...listedPaths],
  };
}

/** The same sources, which can now be read more than once. */
async function readIntoMemory(sources: readonly Source[], reporter: Reporter): Promise<Source[]> {
  const held: Source[] = [];
  for (const source of sources) {
    reporter.progress(`Reading ${source.name}`);
    const objects = await source.read();
    held.push({ ...source, read: () => Promise.resolve(objects) });
  }
  return held;
}

/** The files among `existing` that this run saves anew. A CRD that is also only read is never saved. */
async function replacedCopies(
  root: string,
  existing: readonly Source[],
  incoming: readonly Source[],
  onlyRead: readonly Source[],
): Promise<Source[]> {
  const pathOf = ({ name }: Source): string => portablePath(root, resolve(name));
  const arriving = await savedPathsOf(incoming);
  const copies = existing.filter((source) => arriving.has(pathOf(source)));
  if (copies.length === 0) return [];
  const neverSaved = await savedPathsOf(onlyRead);
  return copies.filter((source) => !neverSaved.has(pathOf(source)));
}

async function savedPathsOf(sources: readonly Source[]): Promise<Set<string>> {
  const paths = new Set<string>();
  for (const source of sources) {
    for (const manifest of (await source.read()).filter(isCrd)) {
      const name = valueAt(manifest, ["metadata", "name"]);
      if (typeof name === "string") paths.add(savedCrdPath(name));
    }
  }
  return paths;
}
