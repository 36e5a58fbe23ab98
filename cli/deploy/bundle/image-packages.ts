// What becomes of the user's packages in an image of `build`. One that finds files at run time stays as it was
// installed, with all that it depends on. The rest are bundled.
import { isBuiltin } from "node:module";
import { join, sep } from "node:path";
import type { Plugin } from "esbuild";
import { groupBy } from "../../../runtime/core/collections.js";
import { PACKAGE_ROOT, portablePath } from "../../../generator/project/own-package.js";
import { optionalAddons, withoutAddons } from "./addons.js";
import { type Import, importGraphOf } from "./import-graph.js";
import { installedDependencies, isForSomePlatforms, needsKubewright, packageOf } from "./installed.js";
import { assertBundlingIsSafe, findsFilesAtRunTime } from "./own-files.js";
import { type Dependencies, filesOfPackage, placePackages } from "./package-tree.js";

export interface ImagePackages {
  /** Whether the user's code imports any package. */
  readonly isAnyUsed: boolean;
  /** The files of the packages that are not bundled, by their paths from the bundle. */
  readonly files: ReadonlyMap<string, Buffer>;
  /** Keeps those packages, and all addons, out of the bundle. */
  readonly plugin: Plugin;
}

const folderOf = (file: string | undefined): string | undefined => packageOf(file ?? "")?.folder;

function reachedFrom(entries: readonly string[], imports: readonly Import[]): Set<string> {
  const importsIn = groupBy(imports, ({ importer }) => importer);
  const reached = new Set(entries);
  for (const importer of reached) for (const { file } of importsIn.get(importer) ?? []) if (file) reached.add(file);
  return reached;
}

/** A package gets what it declares and what it imports, but nothing that is only there for an addon. */
function dependencyFinder(imports: readonly Import[], optional: readonly Import[]): (folder: string) => Dependencies {
  const importsIn = groupBy(imports, ({ importer }) => folderOf(importer));
  return (folder) => {
    const imported = (importsIn.get(folder) ?? []).flatMap(({ specifier, file }) => {
      const name = /^[./#]/.test(specifier) ? undefined : packageOf(`node_modules/${specifier}`)?.name;
      const target = folderOf(file);
      return name && target ? [[name, target] as const] : [];
    });
    const declared = [...installedDependencies(folder)].filter(
      ([, it]) => !isForSomePlatforms(it) && !optional.some(({ file }) => folderOf(file) === it),
    );
    return new Map([...declared, ...imported]);
  };
}

function leavingOut(placed: ReadonlyMap<string, string>, optional: readonly Import[]): Plugin {
  const paths = new Map([...placed].reverse().map(([path, folder]) => [folder, path]));
  return {
    name: "leaving-out",
    setup(context) {
      void withoutAddons.setup(context);
      if (paths.size + optional.length === 0) return;
      context.onResolve({ filter: /./ }, async ({ path, kind, resolveDir, importer, pluginData }) => {
        if (pluginData || isBuiltin(path)) return undefined;
        if (optional.some((it) => it.importer === importer && it.specifier === path)) return { external: true };
        // The runtime has its own copy of a package that the user's code imports too.
        if (importer.startsWith(join(PACKAGE_ROOT, "dist") + sep) || paths.has(folderOf(importer) ?? "")) {
          return undefined;
        }
        const { path: file } = await context.resolve(path, { kind, resolveDir, importer, pluginData: true });
        const folder = folderOf(file) ?? "";
        const inImage = paths.get(folder);
        return inImage ? { path: `./${inImage}${portablePath(folder, file)}`, external: true } : undefined;
      });
    },
  };
}

/** `entries` are the user's modules, by their paths from `root`. */
export async function imagePackages(root: string, entries: readonly string[]): Promise<ImagePackages> {
  const graph = await importGraphOf(root, entries, withoutAddons);
  const installed = graph.files.filter(folderOf);
  const answers = await Promise.all(installed.map(findsFilesAtRunTime));
  const finders = installed.filter((_, index) => answers[index]);
  const optional = await optionalAddons(graph, finders);

  const imports = graph.imports.filter((it) => !optional.includes(it));
  const reached = reachedFrom(
    graph.files.filter((file) => !folderOf(file)),
    imports,
  );
  const used = finders.filter((file) => reached.has(file));
  await assertBundlingIsSafe(used);
  const placed = placePackages(
    used
      .flatMap((file) => packageOf(file) ?? [])
      .filter(({ folder }) => !needsKubewright(folder))
      .map(({ name, folder }) => [name, folder]),
    dependencyFinder(imports, optional),
  );
  return {
    isAnyUsed: installed.length > 0,
    files: new Map(
      [...placed].flatMap(([path, folder]) => [...filesOfPackage(folder)].map(([name, bytes]) => [path + name, bytes])),
    ),
    plugin: leavingOut(placed, optional),
  };
}
