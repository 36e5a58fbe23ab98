// What the Dockerfile adds to the project's own files: a bundle, and the user's packages.
// Those stay as installed, since nothing tells which of them load an addon or read files of their own.
import { cpSync, existsSync, readdirSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, join, parse, resolve, sep } from "node:path";
import { build, type Plugin } from "esbuild";
import { getOrCreate } from "../../../runtime/core/collections.js";
import { InputError } from "../../../tooling/manifest/input-error.js";
import { explainBuildFailure } from "../../../generator/project/load-module.js";
import { PACKAGE_ROOT, portablePath } from "../../../generator/project/own-package.js";
import type { Project } from "../../../generator/project/project.js";
import { applyChanges } from "../../../generator/project/write-files.js";
import { bundleOptions, entryOf, PART } from "./bundle.js";
import { needsKubewright, packageOf, withDependencies } from "./installed.js";
import { assertBundlingIsSafe } from "./own-files.js";
import { BUNDLE_FILE, START_FILE, startFile } from "./start-file.js";
import { withoutUnreachable } from "./unreachable.js";

/** Leaves what the user's code imports to Node. A package that needs kubewright must share the bundle's runtime. */
function leaveInstalled(root: string, onLeft: (folder: string) => void): Plugin {
  const answers = new Map<string, boolean>();
  const sharesRuntime = (folder: string): boolean => getOrCreate(answers, folder, () => needsKubewright(folder));
  const isUsersCode = (file: string): boolean => {
    if (file.startsWith(join(PACKAGE_ROOT, "dist") + sep)) return false;
    const found = packageOf(file);
    return !found || sharesRuntime(found.folder);
  };
  return {
    name: "leave-installed",
    setup(context) {
      context.onResolve({ filter: /^[^./#]/ }, async ({ path, kind, resolveDir, importer, namespace, pluginData }) => {
        if (pluginData || isBuiltin(path) || namespace === PART || !isUsersCode(importer)) return undefined;
        const { path: file } = await context.resolve(path, { kind, resolveDir, importer, pluginData: true });
        const found = packageOf(file);
        if (!found || sharesRuntime(found.folder)) return undefined;
        onLeft(found.folder);
        return { path: `./${portablePath(root, file)}`, external: true };
      });
    },
  };
}

/** Each keeps its path from the root, so that they find each other as before. */
function copyPackages(root: string, folders: readonly string[], out: string): void {
  for (const folder of folders) {
    const path = portablePath(root, folder);
    if (path.startsWith("../")) {
      throw new InputError(`${folder} lies outside the project. Install the project's dependencies in ${root}.`);
    }
    const filter = (source: string): boolean => source !== join(folder, "node_modules");
    cpSync(folder, join(out, path), { recursive: true, verbatimSymlinks: true, filter });
  }
}

export async function writeAppFolder(project: Project, folder: string): Promise<void> {
  const { root } = project;
  const out = resolve(folder);
  if (existsSync(out) && readdirSync(out).length > 0) {
    throw new InputError(`${folder} is not empty. Give a new folder, or empty it.`);
  }
  const imported = new Set<string>();
  const packages = leaveInstalled(root, (left) => imported.add(left));
  const { outputFiles, metafile } = await build({
    ...bundleOptions(root, entryOf(project, project, "runProjectImage"), withoutUnreachable(project), packages),
    // As in `kubewright run`, which picks the files of a package that Node would.
    conditions: [],
    // client-node gets a file of its own, which is read only for a kubeconfig.
    splitting: true,
    outdir: root,
    entryNames: parse(BUNDLE_FILE).name,
    chunkNames: "operator-[hash]",
    outExtension: { ".js": ".mjs" },
    metafile: true,
  }).catch((error) => Promise.reject(explainBuildFailure(error)));
  await assertBundlingIsSafe(Object.keys(metafile.inputs).map((path) => resolve(root, path)));

  const needed = [...withDependencies([root, ...imported])].filter((it) => packageOf(portablePath(root, it)));
  copyPackages(root, needed, out);
  const write = new Map<string, Buffer>(
    outputFiles.map(({ path, contents }) => [basename(path), Buffer.from(contents)]),
  );
  applyChanges(out, { write: write.set(START_FILE, startFile()), remove: [] });
}
