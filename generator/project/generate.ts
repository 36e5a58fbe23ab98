import { join, resolve } from "node:path";
import { InputError } from "../../runtime/manifest/input-error.js";
import { formatObjects } from "../../runtime/manifest/parse.js";
import type { Config } from "../../runtime/operator/config.js";
import { fileSources, readCrds, type Reporter, type Source, STDIN } from "../crd/read-crds.js";
import { GeneratedTree } from "../emit/generated-tree.js";
import { CONFIG_FILE, GENERATED_DIR, GENERATED_MARK } from "../emit/layout.js";
import type { StubModel } from "../emit/scaffold.js";
import { configPaths } from "./config-paths.js";
import { portablePath } from "./own-package.js";
import { exists, findStale } from "./stale.js";
import { applyChanges } from "./write-files.js";

/** Where a project keeps CRDs that came from standard input or a cluster. */
const SAVED_CRDS_DIR = "crds";

export interface GenerateOptions {
  readonly root: string;
  /** They take the place of the config's `crds`. */
  readonly inputs: readonly string[];
  readonly cluster?: Source | undefined;
  readonly typesOnly?: boolean | undefined;
  /** Finds what is stale, and writes nothing. */
  readonly check?: boolean | undefined;
  readonly reporter: Reporter;
}

export interface GenerateResult {
  readonly crdCount: number;
  /** Generated files that were missing or out of date. */
  readonly written: readonly string[];
  readonly removed: readonly string[];
  /** Files that are the user's from now on. */
  readonly created: readonly string[];
}

export async function generate(options: GenerateOptions): Promise<GenerateResult> {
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
  const controlled = [
    ...(await fileSources(given ? inputs : configPaths(root, config?.crds), reporter)),
    ...(cluster ? [cluster] : []),
  ];
  const saved = new Map<string, Buffer>();
  const incoming = new Set<string>();
  // CRDs from standard input or a cluster are added to the project's, and replace their own saved copies.
  const adding = given && config !== undefined && controlled.every(({ onDisk }) => !onDisk);
  for (const source of adding ? await fileSources(configPaths(root, config.crds), reporter) : []) {
    controlled.push({
      ...source,
      read: async () => (incoming.has(portablePath(root, resolve(source.name))) ? [] : source.read()),
    });
  }
  const onlyRead = await fileSources(configPaths(root, config?.readCrds), reporter);
  const scaffolding = options.typesOnly || options.check ? undefined : await import("./new-files.js");

  const tree = new GeneratedTree();
  const stubs: StubModel[] = [];
  let crdCount = 0;
  // A CRD in both lists is met first as one that is only read.
  for await (const { crd, source } of readCrds([...onlyRead, ...controlled], reporter)) {
    crdCount++;
    tree.add(crd);
    const savedPath = `${SAVED_CRDS_DIR}/${crd.name}.yaml`;
    if (!source.onDisk) incoming.add(savedPath);
    if (!scaffolding || onlyRead.includes(source)) continue;
    const stub = scaffolding.stubModel(crd);
    if (stub) stubs.push(stub);
    if (!source.onDisk) {
      const text = `# ${GENERATED_MARK} from ${source.name}. Do not edit.\n${formatObjects([crd.manifest])}`;
      saved.set(savedPath, Buffer.from(text));
    }
  }
  if (crdCount === 0 && (given || config?.crds?.length)) {
    const names = controlled.length <= 3 ? controlled.map(({ name }) => name).join(", ") : "";
    const where = names || (given ? inputs : (config?.crds ?? [])).join(", ");
    throw new InputError(
      `No CustomResourceDefinition in ${where}. Give the CRDs themselves, not resources of their kinds.`,
    );
  }

  const paths = inputs.filter((input) => input !== STDIN).map((input) => portablePath(root, resolve(input)));
  if (adding) paths.push(...(config.crds ?? []).map((path) => portablePath(root, resolve(root, path))));
  if (saved.size > 0 && !paths.includes(SAVED_CRDS_DIR)) paths.push(SAVED_CRDS_DIR);
  const listed = (config?.crds ?? []).map((path) => portablePath(root, resolve(root, path)));
  if (config && given && scaffolding && paths.toSorted().join() !== listed.toSorted().join()) {
    reporter.warn(
      `Other commands take the CRDs from ${CONFIG_FILE}. To keep these inputs, set crds: ${JSON.stringify(paths)}`,
    );
  }

  const { write, remove } = findStale(root, new Map([...tree.files(), ...saved]), [GENERATED_DIR]);
  const created = scaffolding?.newUserFiles(root, stubs, tree, paths, reporter) ?? new Map<string, string>();
  if (!options.check) applyChanges(root, { write: new Map<string, Buffer | string>([...write, ...created]), remove });
  return { crdCount, written: [...write.keys()], removed: remove, created: [...created.keys()] };
}
