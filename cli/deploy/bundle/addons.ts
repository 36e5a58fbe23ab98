// Which native addons a program can do without. An image of `build` serves several processors, so it holds none.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { build, type Plugin } from "esbuild";
import { groupBy } from "../../../runtime/core/collections.js";
import { InputError } from "../../../tooling/manifest/input-error.js";
import type { Import, ImportGraph } from "./import-graph.js";
import { installedDependencies, isForSomePlatforms, packageOf } from "./installed.js";

export const USE_DOCKERFILE = "Build with the project's Dockerfile instead, or use a package that is plain JavaScript.";
/** An addon's file, or a package that exists to find one at run time. */
const ADDON = /\.node$|^(bindings|node-gyp-build(-optional-packages)?|(@mapbox\/)?node-pre-gyp|prebuild-install)$/;

/** Leaves each import of an addon to Node, where it throws. */
export const withoutAddons: Plugin = {
  name: "without-addons",
  setup(context) {
    context.onResolve({ filter: ADDON }, ({ path, resolveDir }) =>
      [".js", ".ts"].some((ending) => existsSync(resolve(resolveDir, path + ending))) ? undefined : { external: true },
    );
  },
};

/** esbuild accepts an import that it cannot resolve only where the code catches the failure. */
function isCaught({ importer, specifier }: Import): Promise<boolean> {
  const allOthers: Plugin = {
    name: "all-others",
    setup(context) {
      context.onResolve({ filter: /./ }, ({ path }) => (path === specifier ? undefined : { external: true }));
    },
  };
  return build({
    stdin: { contents: readFileSync(importer), loader: /\.[cm]?ts$/.test(importer) ? "ts" : "js" },
    bundle: true,
    format: "esm",
    platform: "node",
    write: false,
    logLevel: "silent",
    plugins: [allOthers],
  }).then(
    () => true,
    () => false,
  );
}

/** A package that finds files at run time may load an addon that no import names. */
function isNative(folder: string, findsFiles: boolean): boolean {
  if (existsSync(join(folder, "binding.gyp"))) return true;
  if (!findsFiles) return false;
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" });
  return (
    paths.some((path) => path.endsWith(".node") && !path.includes("node_modules")) ||
    [...installedDependencies(folder).values()].some(isForSomePlatforms)
  );
}

/**
 * The imports that lead to an addon, and whose failure the importer catches.
 * It throws if the user's code leads to an addon with no such import on the way.
 */
export async function optionalAddons(
  { files, imports }: ImportGraph,
  fileFinders: readonly string[],
): Promise<Import[]> {
  const importsOf = groupBy(imports, ({ file }) => file);
  const optional = new Set<Import>();
  const failing = new Set<string>();
  const fail = async (edge: Import, culprit: string): Promise<void> => {
    if (await isCaught(edge)) return void optional.add(edge);
    if (!packageOf(edge.importer)) {
      throw new InputError(`${culprit} uses a native addon. It cannot be bundled. ${USE_DOCKERFILE}`);
    }
    await failImportsOf(edge.importer, culprit);
  };
  const failImportsOf = async (file: string, culprit: string): Promise<void> => {
    if (failing.has(file)) return;
    failing.add(file);
    for (const edge of importsOf.get(file) ?? []) await fail(edge, culprit);
  };

  for (const edge of importsOf.get(undefined) ?? []) {
    if (ADDON.test(edge.specifier)) await fail(edge, packageOf(edge.importer)?.name ?? edge.importer);
  }
  for (const [folder, own] of groupBy(files, (file) => packageOf(file)?.folder)) {
    const hasFallback = [...optional].some(({ importer }) => own.includes(importer));
    const findsFiles = own.some((file) => fileFinders.includes(file));
    if (!folder || hasFallback || !isNative(folder, findsFiles)) continue;
    for (const file of own) await failImportsOf(file, packageOf(file)?.name ?? folder);
  }
  return [...optional];
}
